// The speaker's face: a box over the picture, and the mouth as `Example.mouth()` crops it.

const MOUTH_SIDE = 96;

class FaceOverlay {
  #box = element("div", { id: "face-box", hidden: true, title: "The speaker's face" });
  #mouth = element("canvas", { id: "mouth", hidden: true, width: MOUTH_SIDE, height: MOUTH_SIDE, title: "The speaker's mouth" });
  #videos = [byId("media"), byId("picture")];
  #sentence = null;

  constructor() {
    byId("screen").style.position = "relative";
    byId("screen").append(this.#box, this.#mouth);
    const floating = "position: absolute; pointer-events: none; box-sizing: border-box; border: 2px solid #ffd60a; border-radius: 4px;";
    this.#box.style.cssText = floating;
    this.#mouth.style.cssText = `${floating} width: min(${MOUTH_SIDE}px, 22%); filter: grayscale(1);`;
    const resizing = new ResizeObserver(() => this.#draw());
    for (const video of this.#videos) {
      const everyFrame = () => {
        this.#draw();
        video.requestVideoFrameCallback(everyFrame);
      };
      video.requestVideoFrameCallback?.(everyFrame);
      for (const event of ["seeked", "loadeddata", "timeupdate", "emptied"]) video.addEventListener(event, () => this.#draw());
      resizing.observe(video);
    }
  }

  show(sentence) {
    this.#sentence = sentence;
    this.#draw();
  }

  #draw() {
    const video = this.#videos.find((each) => !each.hidden && each.videoWidth);
    const sighting = video && this.#sentence?.face && this.#sightingIn(video);
    this.#box.hidden = this.#mouth.hidden = !sighting;
    if (!sighting) return;
    const [, x, y, width, height, scaleX, scaleY, centreX, centreY] = sighting;
    const [sourceWidth, sourceHeight] = this.#sentence.face.picture;
    // The picture is centred in its element, between black bars.
    const zoom = Math.min(video.offsetWidth / sourceWidth, video.offsetHeight / sourceHeight);
    const left = video.offsetLeft + (video.offsetWidth - zoom * sourceWidth) / 2;
    const top = video.offsetTop + (video.offsetHeight - zoom * sourceHeight) / 2;
    Object.assign(this.#box.style, { left: `${left + zoom * x}px`, top: `${top + zoom * y}px`, width: `${zoom * width}px`, height: `${zoom * height}px` });
    // The mouth goes in the corner that is further from the face.
    const side = x + width / 2 < sourceWidth / 2 ? video.offsetWidth - this.#mouth.offsetWidth : 0;
    Object.assign(this.#mouth.style, { left: `${video.offsetLeft + side}px`, top: `${video.offsetTop}px` });

    const context = this.#mouth.getContext("2d");
    const toSource = new DOMMatrix([scaleX, scaleY, -scaleY, scaleX, centreX, centreY]).translate(-MOUTH_SIDE / 2, -MOUTH_SIDE / 2);
    context.resetTransform();
    context.fillRect(0, 0, MOUTH_SIDE, MOUTH_SIDE);
    context.setTransform(toSource.inverse());
    context.drawImage(video, 0, 0, sourceWidth, sourceHeight);
  }

  /** The sighting that is nearest to the frame on show, if the face is in that frame. */
  #sightingIn(video) {
    const { face } = this.#sentence;
    const time = Math.min(Math.max(video.currentTime + Number(video.dataset.offset), face.ends[0]), face.ends[1]);
    const nearest = face.sightings.reduce((best, each) => (Math.abs(each[0] - time) < Math.abs(best[0] - time) ? each : best));
    return Math.abs(nearest[0] - time) <= face.step ? nearest : null;
  }
}
