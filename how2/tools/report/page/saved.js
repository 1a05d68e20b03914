// Notes on sentences and videos, which the browser keeps for each corpus.
//
// A note is {id, video}, and for a sentence also {text, written, row}. Segmenting again gives ids to other words,
// so a note follows its text. One whose text is gone has no row, and waits in case the text comes back.

class SavedNotes {
  notes = [];
  #key;
  #report = null;

  constructor(kind, onChange) {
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

  /** After a new report, find each note's sentence again, and take in what the work folder now has. */
  async carryOver(corpus) {
    if (this.#report === setup.index) return;
    this.notes = await this.reconcile(await locateAll(this.notes, corpus), corpus);
    this.#report = setup.index;
    this.#write();
  }

  /** The note on the same sentence or video as `subject`, which is itself a note. */
  find(subject) {
    return this.notes.find((note) => note.id === subject.id && identity(note) === identity(subject));
  }

  /** Replace the note on a subject, or remove it. */
  set(subject, note) {
    const old = this.find(subject);
    this.save([...this.notes.filter((each) => each !== old), ...(note ? [note] : [])]);
  }

  save(notes) {
    this.notes = notes;
    // A tab of an older report may share the storage, and its rows are not this one's.
    if (this.#report !== setup.index) this.#report = null;
    this.#write();
    this.onChange();
  }

  /** Reports from before a corpus had an id kept their notes under the work folder's path. */
  #adopt(oldKey) {
    try {
      const old = localStorage.getItem(oldKey);
      if (old === null || localStorage.getItem(this.#key) !== null) return;
      localStorage.setItem(this.#key, old);
      localStorage.removeItem(oldKey);
    } catch {
      // Saving will fail too, and say so.
    }
  }

  #read() {
    const saved = recall(this.#key);
    if (saved) [this.notes, this.#report] = [saved.marks, saved.report];
  }

  #write() {
    if (!remember(this.#key, { marks: this.notes, report: this.#report })) {
      warn("This browser cannot keep your marks and corrections. Download them before you close the page.");
    }
  }
}

const aboutSentence = ({ id, video, text, written, row }) => ({ id, video: video.id, text, written, row });
const aboutVideo = ({ id }) => ({ id, video: id });
const isLocated = (note) => note.row !== null;
const byName = (a, b) => a.id.localeCompare(b.id, "en", { numeric: true });
/** A sentence's text before any correction. */
const wording = ({ text, written }) => written ?? text;
const identity = (note) => JSON.stringify([note.id, wording(note), "text" in note]);

function locateAll(notes, corpus) {
  return Promise.all(notes.map((note) => locate(note, corpus)));
}

async function locate(note, corpus) {
  if (!("text" in note)) return note;
  const sentences = await corpus.sentences(corpus.rowsOf(note.video));
  const alike = sentences.filter((each) => each.text === note.text || wording(each) === wording(note));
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
