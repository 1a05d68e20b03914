// The sentences and videos marked bad, which the browser keeps for each work folder.
//
// A mark is {id, video}, and for a sentence also {text, row}. Segmenting again gives ids to other words,
// so a mark follows its text. One whose text is gone has no row, and waits in case the text comes back.

class Marks {
  #key = `how2-marks:${setup.corpus}`;
  #marks = [];
  #report = null;

  constructor(onChange) {
    this.onChange = onChange;
    this.#read();
    addEventListener("storage", ({ key }) => {
      if (key !== this.#key) return;
      this.#read();
      onChange();
    });
  }

  get current() {
    return this.#marks.filter((mark) => mark.row !== null);
  }

  get stale() {
    return this.#marks.filter((mark) => mark.row === null);
  }

  hasSentence({ id }) {
    return this.current.some((mark) => "text" in mark && mark.id === id);
  }

  hasVideo({ id }) {
    return this.#marks.some((mark) => !("text" in mark) && mark.id === id);
  }

  toggleSentence({ id, video, text, row }) {
    this.#toggle({ id, video: video.id, text, row });
  }

  toggleVideo({ id }) {
    this.#toggle({ id, video: id });
  }

  /** After a new report, find each mark's sentence again, and take in what is already excluded. */
  async carryOver(corpus) {
    if (this.#report === setup.index) return;
    const moved = await Promise.all([...this.#marks, ...corpus.index.excluded].map((mark) => locate(mark, corpus)));
    this.#marks = [...new Map(moved.map((mark) => [identity(mark), mark])).values()];
    this.#report = setup.index;
    this.#write();
  }

  /** The file that `how2 assemble --exclude` reads. */
  list() {
    const comment = (text) => `# ${text.replace(/[\s\p{Cc}]+/gu, " ")}`;
    const byName = (a, b) => a.id.localeCompare(b.id, "en", { numeric: true });
    const lines = [
      "# Marked bad in a how2 report. Apply with: how2 assemble --exclude exclude.txt",
      ...this.current.sort(byName).flatMap((mark) => (mark.text ? [comment(mark.text), mark.id] : [mark.id])),
      ...this.stale.map((mark) => comment(`No longer in the corpus: ${mark.id} ${mark.text ?? ""}`)),
    ];
    return `${lines.join("\n")}\n`;
  }

  #toggle(mark) {
    const others = this.#marks.filter((each) => identity(each) !== identity(mark));
    this.#marks = others.length < this.#marks.length ? others : [...others, mark];
    // A tab of an older report may share the storage, and its rows are not this one's.
    if (this.#report !== setup.index) this.#report = null;
    this.#write();
    this.onChange();
  }

  #read() {
    try {
      const saved = JSON.parse(localStorage.getItem(this.#key));
      if (saved) [this.#marks, this.#report] = [saved.marks, saved.report];
    } catch {
      // Saving will fail too, and say so.
    }
  }

  #write() {
    try {
      localStorage.setItem(this.#key, JSON.stringify({ marks: this.#marks, report: this.#report }));
    } catch {
      warn("This browser cannot keep your marks. Download them before you close the page.");
    }
  }
}

function identity(mark) {
  return JSON.stringify([mark.id, mark.text, "text" in mark]);
}

async function locate(mark, corpus) {
  if (!("text" in mark)) return mark;
  const alike = (await corpus.sentences(corpus.rowsOf(mark.video))).filter(({ text }) => text === mark.text);
  const found = alike.find(({ id }) => id === mark.id) ?? (alike.length === 1 ? alike[0] : null);
  return { ...mark, id: found?.id ?? mark.id, row: found?.row ?? null };
}
