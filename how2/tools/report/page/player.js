// Plays a sentence, or a word of it. All times here are on the whole video's clock.

// Seconds by which rounding may put a word outside its own clip.
const SLACK = 0.02;

class Player {
  #media = byId("media");
  // The video's own file, muted. It shows beside a WAV, since a browser may not play that file's sound.
  #picture = byId("picture");
  #pictureAddress = null;
  // What is left to try: {address, folder, whole, offset}, where offset is the time at which the file begins.
  #sources = [];
  #span = [0, 0];
  // The stretch that is playing, or that will once the file has loaded.
  #playing = null;

  constructor(onTime) {
    this.onTime = onTime;
    const media = this.#media;
    media.onloadedmetadata = () => {
      media.hidden = media.videoWidth === 0;
      if (this.#playing) this.play(...this.#playing);
      else this.#seek(this.#span[0]);
    };
    media.onerror = () => {
      this.#sources.shift();
      this.#open("The media is missing, or is of a kind that this browser cannot play.");
    };
    this.#picture.onloadedmetadata = () => {
      this.#picture.hidden = this.#picture.videoWidth === 0;
      this.#movePicture();
    };
    media.onseeked = media.onplaying = media.onpause = () => this.#movePicture();
    media.onended = () => this.#stop();
    // Animation frames are finer, but they stop in a hidden tab.
    media.ontimeupdate = () => this.#follow();
    media.onclick = this.#picture.onclick = byId("play").onclick = () => this.toggle();
  }

  get #time() {
    return this.#media.currentTime + this.#sources[0].offset;
  }

  /** Its own clip if it has one, or else its stretch of the whole video. */
  load({ span, clips, video }) {
    this.#stop();
    const sources = (addresses, whole) => addresses.map((address) => ({ address, whole, offset: whole ? 0 : span[0] }));
    const own = video?.sound ? [{ address: video.sound, folder: setup.pieces, whole: true, offset: 0 }] : [];
    this.#sources = span ? [...sources(clips, false), ...own, ...sources(video.whole, true)] : [];
    this.#span = span ?? [0, 0];
    this.#pictureAddress = video?.picture;
    byId("position").value = 0;
    this.#open("There is no media for this sentence.");
  }

  play(start = this.#span[0], end = this.#span[1]) {
    if (!this.#sources.length) return;
    this.#playing = [start, end];
    byId("play").textContent = "Stop";
    if (start < this.#span[0] - SLACK || end > this.#span[1] + SLACK) this.#leaveClip();
    if (this.#media.readyState < HTMLMediaElement.HAVE_METADATA) return;
    this.#seek(start);
    // It is refused when another sentence is chosen first; a file that cannot play raises `error`.
    this.#media.play().catch(() => {});
    const stretch = this.#playing;
    const everyFrame = () => {
      this.#follow();
      if (this.#playing === stretch) requestAnimationFrame(everyFrame);
    };
    requestAnimationFrame(everyFrame);
  }

  toggle() {
    if (this.#playing) this.#stop();
    else this.play();
  }

  #open(whyNot) {
    const [source] = this.#sources;
    byId("screen").hidden = !source;
    byId("media-note").textContent = source ? "" : whyNot;
    const absolute = (address, folder = setup.workdir) => new URL(address, new URL(folder, location.href)).href;
    if (source) this.#media.src = absolute(source.address, source.folder);
    else this.#stop();
    const picture = source?.whole && source.address !== this.#pictureAddress && this.#pictureAddress;
    if (picture && this.#picture.src === absolute(picture)) return;
    this.#picture.hidden = true;
    if (picture) this.#picture.src = absolute(picture);
    else this.#picture.removeAttribute("src");
    this.#picture.load();
  }

  #movePicture() {
    const [picture, media] = [this.#picture, this.#media];
    if (picture.hidden) return;
    picture.currentTime = media.currentTime;
    if (media.paused) picture.pause();
    else picture.play().catch(() => {});
  }

  /** An official clip follows the release's times, so a word may be spoken outside it. */
  #leaveClip() {
    const whole = this.#sources.filter((source) => source.whole);
    if (!whole.length || this.#sources[0].whole) return;
    this.#sources = whole;
    this.#open();
  }

  #seek(time) {
    this.#media.currentTime = Math.max(0, time - this.#sources[0].offset);
  }

  #follow() {
    if (!this.#playing || this.#media.readyState < HTMLMediaElement.HAVE_METADATA) return;
    const [start, end] = this.#playing;
    if (this.#time >= end) return this.#stop();
    byId("position").value = (this.#time - this.#span[0]) / (this.#span[1] - this.#span[0]) || 0;
    this.onTime(Math.max(start, this.#time));
  }

  #stop() {
    this.#playing = null;
    this.#media.pause();
    byId("play").textContent = "Play";
    this.onTime(null);
  }
}
