// The corrections. Each is a note (see saved.js) with the `right` text, which is the source's if that was restored.

// As in common/tables.py.
const FORMULA = /^'*\s*[=+\-@＝＋－＠]/;

class Corrections extends SavedNotes {
  constructor(corpus, onChange) {
    super("corrections", corpus, onChange);
  }

  /** The corrected sentences, whether the work folder has the correction yet or not. */
  get rows() {
    return new Set(this.notes.filter((note) => note.written || note.right !== oneLine(note.text)).map(({ row }) => row));
  }

  /** By row, the texts that wait to take the place of sentences'. */
  get rightTexts() {
    return new Map(this.notes.filter((note) => note.right !== oneLine(note.text)).map(({ row, right }) => [row, right]));
  }

  /** The text that waits to take the place of a sentence's, or null. */
  rightText(sentence) {
    const right = this.find(aboutSentence(sentence))?.right;
    return right && right !== oneLine(sentence.text) ? right : null;
  }

  correct(sentence, typed) {
    const [subject, right] = [aboutSentence(sentence), oneLine(typed)];
    this.decide({ ...subject, right }, right === (this.applied(subject)?.right ?? oneLine(sentence.text)));
  }

  /** The file that `how2 run --corrections` reads. It repeats earlier corrections, so it can replace their file. */
  table() {
    const header = ["id", "text", "was", "occurrence", "decided"];
    const rows = this.forDownload().map((note) => [note.id, note.right, wording(note), note.occurrence ?? "", timeOf(note)]);
    const cell = (text) => `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
    return `\ufeff${[header, ...rows].map((row) => `${row.map(cell).join(",")}\r\n`).join("")}`;
  }
}
