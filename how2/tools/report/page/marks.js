// The sentences and videos marked bad. Besides what saved.js says, a mark may be:
//   listed     on an exclusion list, or in a download that may since have become one;
//   inherited  taken from the work folder's exclusions, and not made here;
//   lifted     unmarked after it was listed, which the next download has to say.

class Marks extends SavedNotes {
  constructor(onChange) {
    super("marks", onChange);
  }

  get current() {
    return this.notes.filter((mark) => !mark.lifted && isLocated(mark));
  }

  get stale() {
    return this.notes.filter((mark) => !mark.lifted && !isLocated(mark));
  }

  hasSentence(sentence) {
    return this.#has(aboutSentence(sentence));
  }

  hasVideo(video) {
    return this.#has(aboutVideo(video));
  }

  toggleSentence(sentence) {
    this.#toggle(aboutSentence(sentence));
  }

  toggleVideo(video) {
    this.#toggle(aboutVideo(video));
  }

  async reconcile(saved, corpus) {
    const marks = new Map(saved.filter((mark) => !mark.inherited).map((mark) => [identity(mark), mark]));
    for (const excluded of await locateAll(corpus.index.excluded, corpus)) {
      const own = marks.get(identity(excluded));
      marks.set(identity(excluded), { ...(own ?? { ...excluded, inherited: true }), listed: true });
    }
    return [...marks.values()];
  }

  /** The file that `how2 assemble --exclude` reads. docs/report.md gives its form. */
  list() {
    this.save(this.notes.map((mark) => ({ ...mark, listed: true })));
    const named = ({ id, text }) => (text ? `${id} ${oneLine(text)}` : id);
    const lifted = this.notes.filter((mark) => mark.lifted && isLocated(mark));
    const lines = [
      "# Marked bad in a how2 report. Apply with: how2 assemble --exclude exclude.txt",
      `## Saved ${new Date().toISOString()}`,
      ...this.current.sort(byName).flatMap(({ id, text }) => (text ? [`# ${oneLine(text)}`, id] : [id])),
      ...lifted.sort(byName).map((mark) => `## Keep ${named(mark)}`),
      ...this.stale.map((mark) => `## No longer in the corpus: ${named(mark)}`),
    ];
    return `${lines.join("\n")}\n`;
  }

  #has(subject) {
    const mark = this.find(subject);
    return Boolean(mark) && !mark.lifted;
  }

  #toggle(subject) {
    const old = this.find(subject);
    if (old?.listed) this.set(subject, { ...subject, listed: true, lifted: !old.lifted });
    else this.set(subject, old ? null : subject);
  }
}
