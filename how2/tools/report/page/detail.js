// The selected sentence: its clip, its words, and what stands beside them.
//
// #detail gets the event "sentence" with each sentence, or null. Its `columns` has its values by name.

class Detail {
  sentence = null;
  #words = new Words((start, end) => this.player.play(start, end));
  #face = new FaceOverlay();
  player = new Player((time) => this.#words.light(time));
  // The pending correction that is shown, or null. It is undefined until the sentence's text is shown.
  #right;

  show(sentence) {
    [this.sentence, this.#right] = [sentence, undefined];
    byId("detail").hidden = !sentence;
    this.player.load(sentence ?? { span: null });
    this.#face.show(sentence);
    if (sentence) this.#describe(sentence);
    byId("detail").dispatchEvent(new CustomEvent("sentence", { detail: sentence }));
  }

  /** Show the sentence's text. A `right` one that waits to be applied takes its place. */
  showText(right) {
    if (right === this.#right) return;
    this.#right = right;
    const { sentence } = this;
    byId("facts").firstChild.replaceWith(machineBadge(sentence, right));
    define(byId("corrected"), [
      ["Your correction, not applied yet", right, setup.language],
      ["Before correction", right && right !== oneLine(wording(sentence)) ? wording(sentence) : sentence.written, setup.language],
    ]);
    this.#words.show(right ? withCorrection(sentence, right) : sentence);
  }

  #describe(sentence) {
    const { id, span, aligned, loss, video, translations, judged, columns } = sentence;
    const hint = columns.origin === "machine" ? " by the recogniser" : " by the subtitles";
    byId("sentence-id").textContent = id;
    Object.assign(byId("speaker"), { hidden: columns.speaker === null, textContent: columns.speaker });
    byId("times").textContent = span ? `${clock(span[0])} – ${clock(span[1])}${aligned ? "" : hint}` : "";
    byId("edit").hidden = sentence.official;
    const judgement = ([name, threshold, shortfall]) =>
      element("span", { className: shortfall ? "failed" : "" }, `${name} ${shown(columns[name])}${threshold === null ? "" : `, threshold ${threshold}`}`);
    byId("facts").replaceChildren(
      machineBadge(sentence),
      element("span", { className: isSetAside(loss) ? "badge" : "" }, loss?.label ?? `${video.split} split`),
      ...judged.map(judgement),
    );
    const heading = (lang) => `${languageName(lang)} (${sentence.translationOrigins[lang]})`;
    define(byId("translations"), Object.entries(translations).map(([lang, text]) => [heading(lang), text, lang]));
    define(byId("about"), [
      ["As written", sentence.label !== sentence.text && sentence.text, setup.language],
      ["Not heard", sentence.unheard, setup.language],
      ["Video", video.title ?? video.id, setup.language],
      ["Text from", setup.origins[columns.origin ?? "lost"]],
      ["Topic", setup.topics[video.topic]],
      ["Subtitles", video.automatic && "Automatic"],
      ["Condition", loss?.reason === "fails_keep" && setup.condition],
      ["Problem", video.problems.join("\n")],
      ["Summary", video.summary, setup.language],
    ]);
    byId("values").tBodies[0].replaceChildren(...setup.columns.map((column) => valueRow(column, columns[column.name])));
  }
}

/** Fill a description list with those [term, text, language] that have a text. */
function define(list, entries) {
  const pair = ([term, text, lang = "en"]) => [element("dt", {}, term), element("dd", inLanguage(text, lang), text)];
  list.replaceChildren(...entries.filter(([, text]) => text).flatMap(pair));
}

/** A column's value as text, with numbers rounded. */
function shown(value) {
  if (Array.isArray(value)) return value.map(shown).join(", ");
  if (typeof value !== "number") return String(value ?? "–");
  return String(Number(Math.abs(value) < 1 ? value.toPrecision(3) : value.toFixed(3)));
}

function valueRow({ name, unit, meaning }, value) {
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, name),
    element("td", {}, element("bdi", {}, shown(value))),
    element("td", {}, unit ? `${meaning} (${unit})` : meaning),
  );
}

/** It is empty once a person has corrected the text, whether that is applied or is the pending `right` text. */
function machineBadge(sentence, right = null) {
  const isMachine = sentence.columns.origin === "machine" && oneLine(right ?? sentence.text) === oneLine(wording(sentence));
  return element("span", { className: "badge machine", title: "A speech recogniser wrote this text" }, isMachine ? "Machine text" : "");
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
