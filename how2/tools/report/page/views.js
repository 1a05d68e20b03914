// The lists of sentences on offer. Each view gives its rows, and words that describe them.

function makeViews(corpus, marks, onProgress) {
  const { scores, outcomes, losses } = corpus.index;
  const usable = (row) => !isSetAside(corpus.lossOf(row));
  return {
    sample: (seed = 1) => ({ rows: shuffled(corpus.rows(usable), seed), label: "in random order" }),
    worst: () => ({
      rows: corpus.rows((row) => usable(row) && scores[row] !== null).sort((a, b) => scores[a] - scores[b]),
      label: "kept, lowest score first",
    }),
    lost: () => ({
      rows: corpus.rows((row) => !usable(row)).sort((a, b) => (scores[b] ?? -1) - (scores[a] ?? -1)),
      label: "set aside, highest score first",
    }),
    loss: (outcome) => ({ rows: corpus.rows((row) => outcomes[row] === outcome), label: `under “${losses[outcome].label}”` }),
    topic: (topic) => ({
      rows: shuffled(corpus.rows((row) => usable(row) && corpus.videoOf[row].topic === topic), 1),
      label: `on ${setup.topics[topic]}`,
    }),
    video: (id) => ({ rows: corpus.rowsOf(id), label: `of ${id}` }),
    marked: () => {
      const rows = new Set(marks.current.flatMap((mark) => mark.row ?? corpus.rowsOf(mark.video)));
      return { rows: corpus.rows((row) => rows.has(row)), label: "marked bad" };
    },
    search: async (query) => ({ rows: await corpus.search(query, onProgress), label: `with “${query}”` }),
  };
}

/** The same order for the same seed, so that a check can go on after a reload. */
function shuffled(rows, seed) {
  let state = seed;
  for (let last = rows.length - 1; last > 0; last--) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    const chosen = Math.floor((state / 2 ** 32) * (last + 1));
    [rows[last], rows[chosen]] = [rows[chosen], rows[last]];
  }
  return rows;
}
