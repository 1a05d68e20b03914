// The sentences, loaded piece by piece as listing.py laid them out. A "row" is a sentence's number.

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

/** Text without the differences that a search ignores: case, accents, vowel points and the kind of apostrophe. */
function fold(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]/g, "").replaceAll("’", "'").toLowerCase();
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

class Corpus {
  #details = new Map();
  #texts = new Map();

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

  originOf(row) {
    return this.index.originNames[this.index.origins[row]];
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
    const { details, detailsPerPiece, scores } = this.index;
    const name = details[Math.floor(row / detailsPerPiece)];
    if (!this.#details.has(name)) this.#details.set(name, loadPiece(name));
    const piece = await this.#details.get(name);
    const video = this.videoOf[row];
    return {
      ...piece.sentences[row % detailsPerPiece],
      row,
      score: scores[row],
      loss: this.lossOf(row),
      origin: this.originOf(row),
      video: { ...video, ...piece.videos[video.id] },
    };
  }

  sentences(rows) {
    return Promise.all(rows.map((row) => this.sentence(row)));
  }

  /** The rows that hold every word of the query: an exact id, then whole words, then parts of words, each with the exact phrase first. */
  async search(query, onProgress) {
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
        if (!terms.every((term) => text.includes(term))) return;
        found[ranks.findIndex((holds) => holds(text))].push(n * this.index.textsPerPiece + offset);
      });
    }
    return found.flat();
  }
}
