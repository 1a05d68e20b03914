// The corrections that the work folder does not have yet. Each is a note (see saved.js) with the `right` text.

// As in common/tables.py.
const FORMULA = /^'*\s*[=+\-@＝＋－＠]/;

class Corrections extends SavedNotes {
  constructor(corpus, onChange) {
    super("corrections", onChange);
    this.applied = corpus.index.corrected;
  }

  get stale() {
    return this.notes.filter((note) => !isLocated(note));
  }

  /** The corrected sentences, whether the work folder has the correction yet or not. */
  get rows() {
    return new Set([...this.applied, ...this.notes.filter(isLocated)].map(({ row }) => row));
  }

  rightText(sentence) {
    return this.find(aboutSentence(sentence))?.right ?? null;
  }

  correct(sentence, typed) {
    const [subject, right] = [aboutSentence(sentence), oneLine(typed)];
    this.set(subject, right === oneLine(sentence.text) ? null : { ...subject, right });
  }

  reconcile(saved) {
    return saved.filter(({ text, right }) => oneLine(text) !== right);
  }

  /** The file that `how2 run --corrections` reads. It repeats earlier corrections, so it can replace their file. */
  table() {
    const earlier = this.applied.map(({ id, text, written }) => ({ id, right: text, text: written }));
    const latest = new Map([...earlier, ...this.notes.filter(isLocated)].map((note) => [note.id, note]));
    const rows = [...latest.values()].sort(byName).map(({ id, right, text }) => [id, right, text]);
    const cell = (text) => `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
    return `\ufeff${[["id", "text", "was"], ...rows].map((row) => `${row.map(cell).join(",")}\r\n`).join("")}`;
  }
}
