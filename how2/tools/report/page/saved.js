// Notes on sentences and videos: those that the work folder has, and those that only this browser keeps.
//
// A note is {id, video, decided}, and for a sentence also {text, written, occurrence, row}. `decided` is a time in
// milliseconds, by which how2 tells the latest of two notes. One that has been in a download is `listed`.
// Segmenting again gives ids to other words, so a note follows its text. One whose text is gone has no row, and waits
// in case the text comes back.

class SavedNotes {
  #applied;
  #own = new Map();
  #key;
  #report = null;

  constructor(kind, corpus, onChange) {
    this.#applied = byIdentity(corpus.index[kind]);
    this.#key = `how2-${kind}:${setup.corpus}`;
    this.onChange = onChange;
    this.#adopt(`how2-${kind}:${setup.firstPath}`);
    this.#read();
    addEventListener("storage", ({ key }) => {
      if (key !== this.#key) return;
      this.#read();
      onChange();
    });
  }

  /** The note that counts for each sentence and video. */
  get notes() {
    return [...new Map([...this.#applied, ...this.#own]).values()].filter(isLocated);
  }

  get stale() {
    return [...this.#own.values()].filter((note) => !isLocated(note));
  }

  /** After a new report, find each note's sentence again, and drop those that the work folder has caught up with. */
  async carryOver(corpus) {
    if (this.#report === setup.index) return;
    const own = [...this.#own.values()].filter((note) => !note.inherited);
    // A note without a time comes just after the work folder's notes without one.
    const located = await Promise.all(own.map((note) => locate({ decided: 1, ...note }, corpus)));
    this.#own = byIdentity(located.filter((note) => note.decided > (this.#applied.get(identity(note))?.decided ?? 0)));
    this.#report = setup.index;
    this.#write();
  }

  /** The note on the same sentence or video as `subject`, which is itself a note. */
  find(subject) {
    return this.#own.get(identity(subject)) ?? this.applied(subject);
  }

  applied(subject) {
    return this.#applied.get(identity(subject));
  }

  /** Save a note. One that `isAsApplied` is needed only to take back what was downloaded. */
  decide(note, isAsApplied) {
    const listed = this.#own.get(identity(note))?.listed;
    // This computer's clock may be behind the one that dated the last note.
    const decided = Math.max(Date.now(), (this.find(note)?.decided ?? 0) + 1);
    if (isAsApplied && !listed) this.#own.delete(identity(note));
    else this.#own.set(identity(note), { ...note, decided, listed });
    this.#save();
  }

  /** The notes in the order of their ids. From now on the work folder may have them. */
  forDownload() {
    for (const note of this.#own.values()) note.listed = true;
    this.#save();
    return this.notes.sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
  }

  #save() {
    // A tab of an older report may share the storage, and its rows are not this one's.
    if (this.#report !== setup.index) this.#report = null;
    this.#write();
    this.onChange();
  }

  /** While a corpus has no id, as when it is read-only, its notes are kept under the work folder's path. */
  #adopt(pathKey) {
    const saved = recall(pathKey);
    if (saved && !recall(this.#key) && remember(this.#key, saved)) localStorage.removeItem(pathKey);
  }

  #read() {
    const saved = recall(this.#key);
    if (saved) [this.#own, this.#report] = [byIdentity(saved.marks), saved.report];
  }

  #write() {
    if (!remember(this.#key, { marks: [...this.#own.values()], report: this.#report })) {
      warn("This browser cannot keep your marks and corrections. Download them before you close the page.");
    }
  }
}

const aboutSentence = ({ id, video, text, written, occurrence, row }) => ({ id, video: video.id, text, written, occurrence, row });
const aboutVideo = ({ id }) => ({ id, video: id });
const isLocated = (note) => note.row !== null;
/** A sentence's text before any correction. */
const wording = ({ text, written }) => written ?? text;
const identity = (note) => JSON.stringify([note.id, wording(note), note.occurrence, "text" in note]);
const byIdentity = (notes) => new Map(notes.map((note) => [identity(note), note]));
const timeOf = ({ decided = 1 }) => new Date(decided).toISOString();

/** Find a note's sentence as VideoText.quote does: by its text, by which occurrence of it that is, and last by its id. */
async function locate(note, corpus) {
  if (!("text" in note)) return note;
  const sentences = await corpus.sentences(corpus.rowsOf(note.video));
  const alike = sentences.filter((each) => wording(each) === wording(note) && (!note.occurrence || each.occurrence === note.occurrence));
  const found = alike.find(({ id }) => id === note.id) ?? (alike.length === 1 ? alike[0] : null);
  return { ...note, ...(found ? aboutSentence(found) : { row: null }) };
}

function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

/** Returns whether the browser kept the value. */
function remember(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
