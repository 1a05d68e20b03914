// The sentences, loaded piece by piece as listing.py laid them out. A "row" is a sentence's number.

const COLUMNS = new Map(setup.columns.map((column) => [column.name, column]));

globalThis.how2Piece = (content) => (document.currentScript.content = content);

function loadPiece(name) {
  return new Promise((resolve, reject) => {
    const script = element("script", { src: setup.pieces + name });
    script.onload = script.onerror = () => {
      script.remove();
      if (script.content) resolve(script.content);
      else reject(new Error(`${setup.pieces}${name} is missing. Reload the page, or run how2 report again.`));
    };
    document.head.append(script);
  });
}

// Letters and signs that Unicode does not decompose, with what people type in their place.
const TYPED_AS = {
  œ: "oe", æ: "ae", ß: "ss", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ħ: "h", ı: "i", ς: "σ",
  "\u0649": "\u064a", "\u06cc": "\u064a", "\u06a9": "\u0643", "\u0629": "\u0647", "\u0671": "\u0627",
  "’": "'", "‘": "'", "ʼ": "'", "ʻ": "'", "\u05f3": "'", "“": '"', "”": '"', "„": '"', "\u05f4": '"',
  "‐": "-", "–": "-", "—": "-", "\u05be": "-",
};
// Those, and what is not typed at all: accents, vowel points, Arabic's tatweel and invisible marks.
const FOLDED = new RegExp(`[${Object.keys(TYPED_AS).join("")}\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670\\p{Cf}]`, "gu");

/** Text without the differences that a search ignores. */
function fold(text) {
  return text.normalize("NFKD").toLowerCase().replace(FOLDED, (character) => TYPED_AS[character] ?? "");
}

/** A pattern for the text where it is not part of a longer word. */
function asWholeWords(text) {
  const letter = "[\\p{L}\\p{M}\\p{N}_]";
  return new RegExp(`(?<!${letter})${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}(?!${letter})`, "u");
}

/** A sentence that only waits for a stage to run is not in the dataset, but nothing is wrong with it. */
function isSetAside(loss) {
  return Boolean(loss) && loss.reason !== "waiting";
}

class CorpusIndex {
  #details = new Map();
  #texts = new Map();
  #columns = new Map();
  #setAside;

  constructor(index) {
    this.index = index;
    this.size = index.outcomes.length;
    this.videos = new Map();
    this.videoOf = new Array(this.size);
    let first = 0;
    for (const [id, size, topic, title] of index.videos) {
      const video = { id, first, size, topic, title };
      this.videos.set(id, video);
      this.videoOf.fill(video, first, first + size);
      first += size;
    }
  }

  lossOf(row) {
    return this.index.losses[this.index.outcomes[row]];
  }

  /** Every sentence's value in one column, or null. */
  column(name) {
    if (!this.#columns.has(name)) {
      const pieces = this.index.columns[setup.columns.indexOf(COLUMNS.get(name))];
      this.#columns.set(name, Promise.all(pieces.map(loadPiece)).then((parts) => [].concat(...parts)));
    }
    return this.#columns.get(name);
  }

  /** The rows that were set aside, those that came nearest to their thresholds first. */
  setAside() {
    return (this.#setAside ??= loadPiece(this.index.setAside));
  }

  rows(wanted) {
    const rows = [];
    for (let row = 0; row < this.size; row++) if (wanted(row)) rows.push(row);
    return rows;
  }

  rowsOf(videoId) {
    const video = this.videos.get(videoId);
    return Array.from({ length: video?.size ?? 0 }, (_, n) => video.first + n);
  }

  async sentence(row) {
    const { details, detailsPerPiece } = this.index;
    const name = details[Math.floor(row / detailsPerPiece)];
    if (!this.#details.has(name)) this.#details.set(name, loadPiece(name));
    const piece = await this.#details.get(name);
    const video = this.videoOf[row];
    const { values, ...sentence } = piece.sentences[row % detailsPerPiece];
    return {
      ...sentence,
      row,
      columns: Object.fromEntries(setup.columns.map(({ name }, n) => [name, values[n]])),
      loss: this.lossOf(row),
      video: { ...video, ...piece.videos[video.id] },
    };
  }

  sentences(rows) {
    return Promise.all(rows.map((row) => this.sentence(row)));
  }

  /**
   * The rows that hold every word of the query: an exact id, then whole words, then parts of words, each with the exact phrase first.
   *
   * `rightTexts` has, by row, the corrections that take the place of a sentence's text.
   */
  async search(query, rightTexts, onProgress) {
    const phrase = fold(query).trim().replace(/\s+/g, " ");
    const terms = phrase.split(" ");
    const [wholePhrase, ...wholeTerms] = [phrase, ...terms].map(asWholeWords);
    const withoutId = (text) => text.slice(text.indexOf("\n"));
    const ranks = [
      (text) => text.startsWith(`${phrase}\n`),
      (text) => wholePhrase.test(withoutId(text)),
      (text) => wholeTerms.every((term) => term.test(withoutId(text))),
      (text) => text.includes(phrase),
      () => true,
    ];
    const found = ranks.map(() => []);
    for (const [n, name] of this.index.texts.entries()) {
      if (!this.#texts.has(name)) {
        onProgress(n / this.index.texts.length);
        this.#texts.set(name, loadPiece(name).then((texts) => texts.map(fold)));
      }
      (await this.#texts.get(name)).forEach((text, offset) => {
        const row = n * this.index.textsPerPiece + offset;
        if (rightTexts.has(row)) text = text.replace(/\n.*/, () => `\n${fold(rightTexts.get(row))}`);
        if (terms.every((term) => text.includes(term))) found[ranks.findIndex((holds) => holds(text))].push(row);
      });
    }
    return found.flat();
  }
}
