// Plays a sentence, or a word of it. All times here are on the whole video's clock.

// Seconds by which rounding may put a word outside its own clip.
const SLACK = 0.02;

/** Whether the page's server sends parts of files. A browser cannot seek without that, and `python -m http.server` does not. */
const canSeek =
  location.protocol === "file:" ||
  fetch(setup.pieces + setup.index, { headers: { Range: "bytes=0-0" }, cache: "no-store" }).then(({ status }) => status === 206, () => true);

/** Gives a media element its file. Where it could not seek, that is a copy in the browser's own store. */
class MediaFile {
  address = null;
  #copy = null;
  #request = 0;

  constructor(element) {
    this.element = element;
  }

  /** The element's `dataset.offset` gets the time in the whole video at which the file begins. */
  async open(address, offset = 0) {
    const request = ++this.#request;
    this.address = address;
    this.element.dataset.offset = offset;
    this.element.removeAttribute("src");
    this.element.load();
    const url = address && ((await canSeek) ? address : await this.#copyOf(address));
    if (url && request === this.#request) this.element.src = url;
  }

  /** The last copy is kept, as the next sentence is often of the same video. A failure is the element's to report. */
  #copyOf(address) {
    if (this.#copy?.address !== address) {
      this.#copy?.download.abort();
      this.#copy?.url.then(URL.revokeObjectURL);
      const download = new AbortController();
      const asUrl = async (response) => (response.ok ? URL.createObjectURL(await response.blob()) : address);
      this.#copy = { address, download, url: fetch(address, { signal: download.signal }).then(asUrl).catch(() => address) };
    }
    return this.#copy.url;
  }
}

class Player {
  #media = byId("media");
  // The video's own file, muted. It shows beside a WAV, since a browser may not play that file's sound.
  #picture = byId("picture");
  #pictureAddress = null;
  #mediaFile = new MediaFile(this.#media);
  #pictureFile = new MediaFile(this.#picture);
  // What is left to try: {address, whole, offset}, where offset is the time at which the file begins.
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
    return this.#media.currentTime + Number(this.#media.dataset.offset);
  }

  /** Its own clip if it has one, or else its stretch of the whole video. */
  load({ span, clips, video }) {
    this.#stop();
    const sources = (addresses, whole) => addresses.map((address) => ({ address, whole, offset: whole ? 0 : span[0] }));
    this.#sources = span ? [...sources(clips.map((clip) => setup.workdir + clip), false), ...sources(video.whole, true)] : [];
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
    this.#mediaFile.open(source?.address ?? null, source?.offset);
    if (!source) this.#stop();
    const picture = (source?.whole && source.address !== this.#pictureAddress && this.#pictureAddress) || null;
    if (picture === this.#pictureFile.address) return;
    this.#picture.hidden = true;
    this.#pictureFile.open(picture);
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
    this.#media.currentTime = Math.max(0, time - Number(this.#media.dataset.offset));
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
