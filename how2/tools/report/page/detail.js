// The selected sentence: its clip, its words, and what stands beside them.

const LOST_TEXT = "(no text)";

class Detail {
  sentence = null;
  player = new Player((time) => this.#light(time));
  #timedWords = [];

  constructor() {
    byId("words").onkeydown = (event) => {
      const buttons = this.#timedWords.map(({ button }) => button);
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      buttons[buttons.indexOf(event.target) + step]?.focus();
    };
    byId("words").addEventListener("focusin", ({ target }) => setTabStop(byId("words").querySelectorAll("button"), target));
  }

  show(sentence) {
    this.sentence = sentence;
    byId("detail").hidden = !sentence;
    this.player.load(sentence ?? { span: null });
    if (!sentence) return;
    const { id, span, aligned, score, loss, video, translations } = sentence;
    byId("sentence-id").textContent = id;
    byId("times").textContent = span ? `${clock(span[0])} – ${clock(span[1])}${aligned ? "" : " by the subtitles"}` : "";
    byId("facts").replaceChildren(
      element("span", { className: isSetAside(loss) ? "badge" : "" }, loss?.label ?? `${video.split} split`),
      ...(score === null ? [] : [element("span", {}, `score ${score.toFixed(2)}`)]),
    );
    define(byId("translations"), Object.entries(translations).map(([lang, text]) => [languageName(lang), text, lang]));
    define(byId("about"), [
      ["Video", video.title ?? video.id],
      ["Topic", setup.topics[video.topic]],
      ["Subtitles", video.automatic && "Automatic"],
      ["Problem", video.problems.join("\n")],
      ["Summary", video.summary, setup.language],
    ]);
    this.#showWords(sentence);
  }

  #showWords({ text, words }) {
    this.#timedWords = [];
    const shown = words.map(([word, start, end]) => {
      if (start === null) return element("span", { className: "unheard", title: "Not found in the audio" }, word);
      const onclick = () => this.player.play(start, end);
      const button = element("button", { onclick, tabIndex: this.#timedWords.length ? -1 : 0 }, word);
      this.#timedWords.push({ button, start, end });
      return button;
    });
    byId("words").lang = setup.language;
    byId("words").replaceChildren(...(words.length ? shown.flatMap((word) => [word, " "]) : [text ?? LOST_TEXT]));
  }

  #light(time) {
    for (const { button, start, end } of this.#timedWords) {
      button.classList.toggle("spoken", time !== null && start <= time && time < end);
    }
  }
}

/** Fill a description list with those [term, text, language] that have a text. */
function define(list, entries) {
  const pair = ([term, text, lang = "en"]) => [element("dt", {}, term), element("dd", { dir: "auto", lang }, text)];
  list.replaceChildren(...entries.filter(([, text]) => text).flatMap(pair));
}

function languageName(code) {
  try {
    return new Intl.DisplayNames("en", { type: "language" }).of(code);
  } catch {
    return code;
  }
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}
