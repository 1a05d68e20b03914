// The sentences and videos marked bad. Each is a note (see saved.js), which is `lifted` once it has been unmarked.

class Marks extends SavedNotes {
  constructor(corpus, onChange) {
    super("marks", corpus, onChange);
  }

  get current() {
    return this.notes.filter(isMarked);
  }

  /** The sentences that are marked, by themselves or with their video. */
  rows(corpus) {
    return new Set(this.current.flatMap((mark) => mark.row ?? corpus.rowsOf(mark.video)));
  }

  get stale() {
    return super.stale.filter(isMarked);
  }

  has(subject) {
    return isMarked(this.find(subject));
  }

  toggle(subject) {
    const lifted = this.has(subject);
    this.decide({ ...subject, lifted }, lifted !== isMarked(this.applied(subject)));
  }

  /** The file that `how2 assemble --exclude` reads. docs/managing.md gives its form. */
  list() {
    const named = (mark) => (mark.text ? `${mark.id} ${oneLine(wording(mark))}` : mark.id);
    const linesOf = (mark) => [
      `## Decided ${timeOf(mark)}${mark.occurrence ? `, occurrence ${mark.occurrence}` : ""}`,
      ...(mark.lifted ? [`## Keep ${named(mark)}`] : mark.text ? [`# ${oneLine(wording(mark))}`, mark.id] : [mark.id]),
    ];
    const lines = [
      `# Marked bad in a how2 report. Apply with: how2 assemble --exclude exclude.txt ${oneLine(WORKDIR_FLAG)}`,
      `## Saved ${new Date().toISOString()}`,
      ...this.forDownload().flatMap(linesOf),
      ...this.stale.map((mark) => `## No longer in the corpus: ${named(mark)}`),
    ];
    return `${lines.join("\n")}\n`;
  }
}

const isMarked = (mark) => Boolean(mark) && !mark.lifted;
