// One view's sentences, a page at a time, with one of them selected.

const PAGE = 20;

class Results {
  position = 0;
  #list = byId("list");
  #view = { rows: [], label: "", columns: [] };
  #sentences = [];
  // Counts requests, so that a slow one gives way to any that came after it.
  #request = 0;

  constructor(corpus, marks, corrections, detail, editor) {
    Object.assign(this, { corpus, marks, corrections, detail, editor });
  }

  /** Show the view that is promised, with `row` selected if it is there. */
  async open(pending, row) {
    const request = this.#begin();
    const view = await pending;
    if (request !== this.#request) return;
    this.#view = view;
    this.#sentences = [];
    await this.select(Math.max(0, view.rows.indexOf(row ?? view.order?.resume(view.rows))), { opening: true });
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
    this.#highlight(this.#list.children[this.position - first]);
    this.detail.show(this.#sentences[this.position - first] ?? null);
    this.showMarks();
    if (focus) this.focus();
    if (rows.length && !opening) order?.reach(rows[this.position]);
    if (play) this.detail.player.play();
    this.#list.ariaBusy = false;
  }

  /** Put the cursor on the selected sentence, or in its editor if that is open. */
  focus() {
    if (this.editor.isOpen) return this.editor.focus();
    const option = this.#list.querySelector("[aria-selected=true]") ?? this.#list;
    option.focus({ preventScroll: true });
    option.scrollIntoView({ block: "nearest" });
  }

  turnPage(step) {
    const first = (Math.floor(this.position / PAGE) + step) * PAGE;
    if (first >= 0 && first < this.#view.rows.length) this.select(first);
  }

  showMarks() {
    const { marks, corrections } = this;
    const corrected = corrections.rows;
    this.#sentences.forEach((sentence, n) => {
      const mark = marks.has(aboutVideo(sentence.video)) ? "Bad video" : marks.has(aboutSentence(sentence)) ? "Bad sentence" : "";
      const edit = this.editor.drafts.has(sentence.row) ? "Edit not saved" : corrected.has(sentence.row) ? "Corrected" : "";
      const right = corrections.rightText(sentence);
      const part = (name) => this.#list.children[n].querySelector(name);
      Object.assign(part(".text"), inLanguage(right ?? sentence.text), { textContent: right ?? sentence.text ?? LOST_TEXT });
      part(".machine").replaceWith(machineBadge(sentence, right));
      part(".marked").textContent = mark;
      part(".edited").textContent = edit;
    });
    byId("mark-count").textContent = marks.current.length;
    byId("download").disabled = !marks.notes.length && !marks.stale.length;
    byId("correction-count").textContent = corrected.size;
    byId("list-corrected").hidden = !corrected.size;
    byId("download-corrections").hidden = !corrections.notes.length;
    const { sentence } = this.detail;
    byId("mark-sentence").ariaPressed = Boolean(sentence) && marks.has(aboutSentence(sentence));
    byId("mark-video").ariaPressed = Boolean(sentence) && marks.has(aboutVideo(sentence.video));
    if (sentence) this.detail.showText(corrections.rightText(sentence));
  }

  #begin() {
    this.#list.ariaBusy = true;
    return ++this.#request;
  }

  #highlight(option) {
    for (const each of this.#list.children) each.ariaSelected = each === option;
    setTabStop(this.#list.children, option);
    if (!option) return;
    // Only the list scrolls here, and the page stays where it is.
    const below = option.getBoundingClientRect().bottom - this.#list.getBoundingClientRect().bottom;
    this.#list.scrollTop += Math.max(0, below);
  }

  /** A row of the list, for showMarks to complete. It has the values that judged the sentence, and those in use. */
  #option({ id, loss, judged, columns }, position) {
    const failed = new Set(judged.filter(([, , shortfall]) => shortfall).map(([name]) => name));
    const names = new Set([...judged.map(([name]) => name), ...this.#view.columns]);
    const values = [...names].filter((name) => !["id", "text", "speaker"].includes(name));
    const value = (name) => element("span", { className: failed.has(name) ? "failed" : "" }, `${name} `, element("bdi", {}, shown(columns[name])));
    const onclick = () => this.select(position, { play: true, focus: true });
    return element(
      "div",
      { role: "option", ariaPosInSet: position + 1, ariaSetSize: this.#view.rows.length, onclick },
      element("p", { className: "text" }),
      element(
        "p",
        { className: "note" },
        element("code", {}, id),
        element("bdi", { className: "speaker" }, columns.speaker ?? ""),
        element("span", { className: "machine" }),
        element("span", { className: "badge edited" }),
        element("span", { className: "badge marked" }),
        element("span", { className: "badge" }, isSetAside(loss) ? loss.label : ""),
        ...values.map(value),
      ),
    );
  }
}
