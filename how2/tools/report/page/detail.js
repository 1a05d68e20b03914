// The selected sentence: its clip, its words, and what stands beside them.

class Detail {
  sentence = null;
  #words = new Words((start, end) => this.player.play(start, end));
  player = new Player((time) => this.#words.light(time));

  show(sentence) {
    this.sentence = sentence;
    byId("detail").hidden = !sentence;
    this.player.load(sentence ?? { span: null });
    if (!sentence) return;
    const { id, span, aligned, score, loss, video, translations, origin, speaker } = sentence;
    const threshold = sentence.official ? "" : `, threshold ${origin === "machine" ? setup.machineThreshold : setup.threshold}`;
    const hint = origin === "machine" ? " by the recogniser" : " by the subtitles";
    byId("sentence-id").textContent = id;
    byId("times").textContent = span ? `${clock(span[0])} – ${clock(span[1])}${aligned ? "" : hint}` : "";
    byId("editor").hidden = true;
    byId("facts").replaceChildren(
      machineBadge(sentence),
      element("span", { className: isSetAside(loss) ? "badge" : "" }, loss?.label ?? `${video.split} split`),
      ...(score === null ? [] : [element("span", {}, `score ${score.toFixed(2)}${threshold}`)]),
    );
    const heading = (lang) => `${languageName(lang)} (${sentence.translationOrigins[lang]})`;
    define(byId("translations"), Object.entries(translations).map(([lang, text]) => [heading(lang), text, lang]));
    define(byId("about"), [
      ["As written", sentence.label !== sentence.text && sentence.text, setup.language],
      ["Not heard", sentence.unheard, setup.language],
      ["Video", video.title ?? video.id, setup.language],
      ["Speaker", speaker, setup.language],
      ["Text from", setup.origins[origin]],
      ["Topic", setup.topics[video.topic]],
      ["Subtitles", video.automatic && "Automatic"],
      ["Problem", video.problems.join("\n")],
      ["Summary", video.summary, setup.language],
    ]);
    this.#words.show(sentence);
  }

  /** Show what the sentence was before its correction, and the `right` text that waits to be applied. */
  showCorrection(right) {
    const { written, official } = this.sentence;
    byId("edit").hidden = official;
    define(byId("corrected"), [
      ["Before correction", written, setup.language],
      ["Your correction, not applied yet", right, setup.language],
    ]);
  }
}

/** Fill a description list with those [term, text, language] that have a text. */
function define(list, entries) {
  const pair = ([term, text, lang = "en"]) => [element("dt", {}, term), element("dd", inLanguage(text, lang), text)];
  list.replaceChildren(...entries.filter(([, text]) => text).flatMap(pair));
}

function machineBadge({ origin }) {
  const title = "A speech recogniser wrote this text";
  return element("span", { className: "badge machine", title }, origin === "machine" ? "Machine text" : "");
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
