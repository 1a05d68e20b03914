// The lists of sentences on offer. Each view gives its rows and words that describe them. It may give words for its
// `ownOrder`, an `order` in which a place is kept, or a column by which to `sort`.

function makeViews({ corpus, marks, corrections }, order, onProgress) {
  const { outcomes, losses } = corpus.index;
  const usable = (row) => !isSetAside(corpus.lossOf(row));
  async function extremes(column, descending) {
    const values = await corpus.column(column);
    return { rows: corpus.rows((row) => usable(row) && values[row] !== null), label: "kept", sort: { column, descending } };
  }
  return {
    sample: () => ({ rows: order.sorted(corpus.rows(usable)), label: "kept", ownOrder: "in random order", order }),
    lowest: (column) => extremes(column, false),
    highest: (column) => extremes(column, true),
    lost: async () => {
      const [rows, marked] = [await corpus.setAside(), marks.rows(corpus)];
      const [others, own] = [false, true].map((isMarked) => rows.filter((row) => marked.has(row) === isMarked));
      return { rows: others.concat(own), label: "set aside", ownOrder: "near misses first" };
    },
    all: () => ({ rows: corpus.rows(() => true), label: "kept or set aside" }),
    loss: (outcome) => ({ rows: corpus.rows((row) => outcomes[row] === Number(outcome)), label: `under “${losses[outcome].label}”` }),
    topic: (topic) => ({
      rows: order.sorted(corpus.rows((row) => usable(row) && corpus.videoOf[row].topic === Number(topic))),
      label: `on ${setup.topics[topic]}`,
    }),
    video: (id) => ({ rows: corpus.rowsOf(id), label: `of ${id}` }),
    marked: () => ({ rows: [...marks.rows(corpus)].sort((a, b) => a - b), label: "marked bad" }),
    corrected: () => ({ rows: [...corrections.rows].sort((a, b) => a - b), label: "corrected" }),
    search: async (query) => ({ rows: await corpus.search(query, corrections.rightTexts, onProgress), label: `with “${query}”` }),
  };
}

/** The random order and the place that the checker has reached in it, which the browser keeps. */
class RandomOrder {
  #storageKey = `how2-order:${setup.corpus}`;
  #saved = recall(this.#storageKey) ?? { seed: 1, reached: 0 };

  constructor(corpus) {
    this.corpus = corpus;
  }

  shuffle() {
    this.#save({ seed: Math.floor(Math.random() * 2 ** 32), reached: 0 });
  }

  reach(row) {
    this.#save({ ...this.#saved, reached: this.#rank(row) });
  }

  /** The row that was reached or, if that has left the list, the next. */
  resume(rows) {
    return rows.find((row) => this.#rank(row) >= this.#saved.reached);
  }

  sorted(rows) {
    const ranks = new Uint32Array(this.corpus.size);
    for (const row of rows) ranks[row] = this.#rank(row);
    return rows.sort((a, b) => ranks[a] - ranks[b]);
  }

  /** A hash of the seed, the video and the sentence's number in it, so no sentence moves when others come or go. */
  #rank(row) {
    const { id, first } = this.corpus.videoOf[row];
    let hash = this.#saved.seed;
    for (let n = 0; n < id.length; n++) hash = mix(hash ^ id.charCodeAt(n));
    return mix(hash ^ mix(row - first));
  }

  #save(saved) {
    this.#saved = saved;
    remember(this.#storageKey, saved);
  }
}

/** MurmurHash3's last step, which spreads every bit of a 32-bit number over all the others. */
function mix(number) {
  number = Math.imul(number ^ (number >>> 16), 0x85ebca6b);
  number = Math.imul(number ^ (number >>> 13), 0xc2b2ae35);
  return (number ^ (number >>> 16)) >>> 0;
}
