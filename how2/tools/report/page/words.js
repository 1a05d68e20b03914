// A sentence's words in reading order. Each can be played, and lights up as it is spoken.

const LOST_TEXT = "(no text)";
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;
const RIGHT_TO_LEFT_SCRIPTS = ["Arab", "Hebr", "Syrc", "Thaa", "Nkoo", "Adlm"];

class Words {
  #box = byId("words");
  #timed = [];
  // False once the reader scrolls away, until the playing stops.
  #following = true;

  constructor(onPlay) {
    this.onPlay = onPlay;
    const box = this.#box;
    box.onkeydown = ({ key, target }) => {
      const buttons = this.#timed.map(({ button }) => button);
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key] * (box.dir === "rtl" ? -1 : 1);
      buttons[buttons.indexOf(target) + step]?.focus();
    };
    box.addEventListener("focusin", ({ target }) => setTabStop(box.querySelectorAll("button"), target));
    for (const type of ["wheel", "touchmove"]) {
      addEventListener(type, () => (this.#following &&= !box.querySelector(".spoken")), { passive: true });
    }
  }

  show({ label: text, words }) {
    const box = this.#box;
    this.#timed = [];
    Object.assign(box, { lang: setup.language, dir: direction(text ?? "", setup.language) });
    box.replaceChildren(...(words.length ? [] : [text ?? LOST_TEXT]));
    // A browser orders buttons by the sentence's direction alone, so words of the other direction get a run of their own.
    let [run, position] = [box, 0];
    words.forEach(([word, start, end, isEdited], n) => {
      const at = text.indexOf(word, position);
      // Chinese, Japanese and Thai have no space between words.
      const gap = n && at !== position ? " " : "";
      position = Math.max(at, position) + word.length;
      const own = wordDirection(word);
      const opens = run === box && own && own !== box.dir && wordDirection(words[n + 1]?.[0] ?? "") !== box.dir;
      if (own === box.dir) run = box;
      run.append(gap);
      if (opens && n + 1 < words.length) run = box.appendChild(element("span", { dir: own }));
      run.append(isEdited ? element("ins", { title: "Not aligned yet" }, word) : this.#word(word, start, end));
    });
  }

  light(time) {
    this.#following ||= time === null;
    for (const { button, start, end } of this.#timed) {
      const spoken = time !== null && start <= time && time < end;
      if (spoken && this.#following && !button.matches(".spoken")) button.scrollIntoView({ block: "nearest" });
      button.classList.toggle("spoken", spoken);
    }
  }

  #word(word, start, end) {
    if (start === null) return element("span", { className: "unheard", title: "Not found in the audio" }, word);
    const button = element("button", { onclick: () => this.onPlay(start, end), tabIndex: this.#timed.length ? -1 : 0 }, word);
    this.#timed.push({ button, start, end });
    return button;
  }
}

/** A label and its words after a correction. The words before and after the change keep their times. */
function withCorrection({ words }, right) {
  const [before, after, left] = [[], [], [...words]];
  let rest = right;
  while (left.length && rest.startsWith(left[0][0])) {
    before.push(left.shift());
    rest = rest.slice(before.at(-1)[0].length).trimStart();
  }
  while (left.length && rest.endsWith(left.at(-1)[0])) {
    after.unshift(left.pop());
    rest = rest.slice(0, -after[0][0].length).trimEnd();
  }
  return { label: right, words: [...before, ...(rest ? [[rest, null, null, true]] : []), ...after] };
}

/** A language's locale, or undefined for a code that the browser does not take. */
function locale(language) {
  try {
    return new Intl.Locale(language);
  } catch {
    return undefined;
  }
}

/** "rtl", "ltr", or null for a word without letters. */
function wordDirection(word) {
  return RIGHT_TO_LEFT.test(word) ? "rtl" : /\p{L}/u.test(word) ? "ltr" : null;
}

/** A text's direction. A browser goes by the first letter, which may be that of a foreign name. */
function direction(text, language) {
  if (!RIGHT_TO_LEFT.test(text)) return "ltr";
  if (RIGHT_TO_LEFT_SCRIPTS.includes(locale(language)?.maximize().script)) return "rtl";
  const words = text.split(/\s+/).map(wordDirection).filter(Boolean);
  return 2 * words.filter((each) => each === "rtl").length > words.length ? "rtl" : "ltr";
}

/** The properties of an element that holds this text. */
function inLanguage(text, lang = setup.language) {
  return { lang, dir: direction(text ?? "", lang) };
}
