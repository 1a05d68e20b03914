// One view's sentences, a page at a time, with one of them selected.

const PAGE = 20;

class Results {
  position = 0;
  #list = byId("list");
  #view = { rows: [], label: "" };
  #sentences = [];
  // Counts requests, so that a slow one gives way to any that came after it.
  #request = 0;

  constructor(corpus, marks, corrections, detail) {
    Object.assign(this, { corpus, marks, corrections, detail });
  }

  /** Show a view, or the promise of one, narrowed to the chosen origin, with `row` selected if it is there. */
  async open(pending, row) {
    const request = this.#begin();
    const view = await pending;
    if (request !== this.#request) return;
    const origin = byId("origin").value;
    const rows = origin ? view.rows.filter((each) => this.corpus.originOf(each) === origin) : view.rows;
    this.#view = { ...view, rows, label: view.label + (origin && ` · ${setup.origins[origin]}`) };
    this.#sentences = [];
    await this.select(Math.max(0, rows.indexOf(row ?? view.order?.resume(rows))), { opening: true });
  }

  async select(position, { play = false, focus = false, opening = false } = {}) {
    const { rows, label, order } = this.#view;
    const request = this.#begin();
    this.position = Math.max(0, Math.min(position, rows.length - 1));
    const first = this.position - (this.position % PAGE);
    if (!rows.length || this.#sentences[0]?.row !== rows[first]) {
      const sentences = await this.corpus.sentences(rows.slice(first, first + PAGE));
      if (request !== this.#request) return;
      this.#sentences = sentences;
      this.#list.replaceChildren(...sentences.map((sentence, n) => this.#option(sentence, first + n)));
      this.#list.scrollTop = 0;
      const range = rows.length > PAGE ? `${first + 1}–${first + sentences.length} of ` : "";
      byId("status").textContent = `${range}${counted(rows.length, "sentence")} ${label}`;
      byId("previous").ariaDisabled = first === 0;
      byId("next").ariaDisabled = first + PAGE >= rows.length;
    }
    this.#highlight(this.#list.children[this.position - first], focus);
    this.detail.show(this.#sentences[this.position - first] ?? null);
    this.showMarks();
    if (rows.length && !opening) order?.reach(rows[this.position]);
    if (play) this.detail.player.play();
    this.#list.ariaBusy = false;
  }

  turnPage(step) {
    const first = (Math.floor(this.position / PAGE) + step) * PAGE;
    if (first >= 0 && first < this.#view.rows.length) this.select(first);
  }

  showMarks() {
    const { marks, corrections } = this;
    const corrected = corrections.rows;
    this.#sentences.forEach((sentence, n) => {
      const mark = marks.hasVideo(sentence.video) ? "Bad video" : marks.hasSentence(sentence) ? "Bad sentence" : "";
      this.#list.children[n].querySelector(".marked").textContent = mark;
      this.#list.children[n].querySelector(".edited").textContent = corrected.has(sentence.row) ? "Corrected" : "";
    });
    byId("mark-count").textContent = marks.current.length;
    byId("download").disabled = !marks.notes.length;
    byId("correction-count").textContent = corrected.size;
    for (const id of ["list-corrected", "download-corrections"]) byId(id).hidden = !corrected.size;
    const { sentence } = this.detail;
    byId("mark-sentence").ariaPressed = Boolean(sentence) && marks.hasSentence(sentence);
    byId("mark-video").ariaPressed = Boolean(sentence) && marks.hasVideo(sentence.video);
    if (sentence) this.detail.showCorrection(corrections.rightText(sentence));
  }

  #begin() {
    this.#list.ariaBusy = true;
    return ++this.#request;
  }

  #highlight(option, focus) {
    for (const each of this.#list.children) each.ariaSelected = each === option;
    setTabStop(this.#list.children, option);
    if (!option) return;
    // Only the list scrolls here, and the page stays where it is.
    const below = option.getBoundingClientRect().bottom - this.#list.getBoundingClientRect().bottom;
    this.#list.scrollTop += Math.max(0, below);
    if (!focus) return;
    option.focus({ preventScroll: true });
    option.scrollIntoView({ block: "nearest" });
  }

  #option({ id, text, score, loss, origin }, position) {
    const onclick = () => this.select(position, { play: true, focus: true });
    return element(
      "div",
      { role: "option", ariaPosInSet: position + 1, ariaSetSize: this.#view.rows.length, onclick },
      element("p", { className: "text", ...inLanguage(text) }, text ?? LOST_TEXT),
      element(
        "p",
        { className: "note" },
        element("code", {}, id),
        machineBadge({ origin }),
        element("span", { className: "badge edited" }),
        element("span", { className: "badge marked" }),
        element("span", { className: "badge" }, isSetAside(loss) ? loss.label : ""),
        element("span", { title: "Alignment score" }, score?.toFixed(2) ?? ""),
      ),
    );
  }
}
