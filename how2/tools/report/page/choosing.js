// The controls that choose what is listed: a view (see views.js), the filter and the order.

const SUGGESTIONS = 50;

class Chooser {
  // {column, descending}, or null for the view's own order.
  sort = null;
  #view = ["sample"];

  constructor(results, views) {
    Object.assign(this, { results, views, corpus: results.corpus, filter: new Filter(results.corpus) });
    this.#connectSorting();
    this.#connectFilter();
  }

  /** List a view, or the same one again, with `row` selected if it is there. */
  open(view = this.#view, row = undefined) {
    this.#view = view;
    this.#showChoices();
    return this.results.open(this.#list(), row);
  }

  /** List a view with only these terms and this order. A link's count holds for no others. */
  openAfresh(view, { terms = [], sort = null, row } = {}) {
    [this.filter.terms, this.sort] = [terms, sort];
    return this.open(view, row);
  }

  /** List every sentence that has one value in a column. */
  openValue(column, given, row) {
    return this.openAfresh(["all"], { terms: [{ column, operator: "==", given }], row });
  }

  async #list() {
    const [name, value] = this.#view;
    const view = await this.views[name](value);
    const { terms } = this.filter;
    const sort = this.sort ?? view.sort;
    let rows = await this.filter.narrow(view.rows);
    if (sort) rows = await sortedBy(this.corpus, rows, sort);
    const order = sort ? `${sort.descending ? "highest" : "lowest"} ${sort.column} first` : view.ownOrder;
    return {
      rows,
      label: [view.label, terms.length && "filtered", order].filter(Boolean).join(", "),
      order: sort ? null : view.order,
      columns: [sort?.column, ...terms.map(({ column }) => column)].filter(Boolean),
    };
  }

  #showChoices() {
    const [[name, value], { sort, filter }] = [this.#view, this];
    if (name !== "search") byId("search").value = "";
    for (const button of document.querySelectorAll(".views button")) {
      button.ariaPressed = button.dataset.view === name && button.dataset.value === value;
    }
    byId("shuffle").hidden = name !== "sample" || Boolean(sort);
    byId("sort").value = sort?.column ?? "";
    Object.assign(byId("direction"), { hidden: !sort, textContent: sort?.descending ? "Highest first" : "Lowest first" });
    const origins = filter.terms.filter(({ column }) => column === "origin");
    const isChosen = (origin) => origins.length && written(origins) === written([originTerm(origin)]);
    byId("origin").value = Object.keys(setup.origins).find(isChosen) ?? "";
    byId("terms").replaceChildren(...filter.terms.map((term) => this.#chip(term)));
    this.#showKeep();
  }

  #chip(term) {
    const onclick = async () => {
      this.filter.remove((each) => each === term);
      await this.open();
      this.results.focus();
    };
    const text = written([term]);
    return element("button", { className: "term", ariaLabel: `Remove ${text}`, onclick }, element("code", {}, ...inReadingOrder(text)));
  }

  async #showKeep() {
    const { filter, corpus } = this;
    const { keep, terms } = filter;
    byId("keep").hidden = !terms.length;
    if (!terms.length) return;
    byId("keep-command").replaceChildren(...inReadingOrder(`how2 run --keep ${shellWord(keep)} ${WORKDIR_FLAG}`));
    byId("keep-count").textContent = "";
    const kept = corpus.rows((row) => !isSetAside(corpus.lossOf(row)));
    const passing = await filter.narrow(kept);
    if (filter.terms === terms) byId("keep-count").textContent = `${passing.length.toLocaleString("en")} of the ${counted(kept.length, "kept sentence")}`;
  }

  #connectSorting() {
    byId("sort").onchange = ({ target: { value: column } }) => {
      this.sort = column ? { column, descending: false } : null;
      this.open();
    };
    byId("direction").onclick = () => {
      this.sort = { ...this.sort, descending: !this.sort.descending };
      this.open();
    };
  }

  #connectFilter() {
    const [column, operator, given, truth] = ["column", "operator", "given", "truth"].map((name) => byId(`filter-${name}`));
    const type = () => COLUMNS.get(column.value).type;
    operator.onchange = () => {
      const takesValue = Boolean(OPERATORS[operator.value].types);
      truth.hidden = !takesValue || type() !== "bool";
      given.hidden = given.disabled = !takesValue || type() === "bool";
    };
    column.onchange = () => {
      const fitting = Object.entries(OPERATORS).filter(([, { types }]) => types?.includes(type()) ?? true);
      operator.replaceChildren(...fitting.map(([value, { label }]) => element("option", { value }, label)));
      Object.assign(given, { value: "", type: type() === "str" ? "text" : "number", placeholder: COLUMNS.get(column.value).unit });
      byId("filter-values").replaceChildren();
      operator.onchange();
    };
    column.onchange();
    given.onfocus = given.oninput = () => type() === "str" && this.#suggest(column.value, given.value);
    byId("filter").onsubmit = async (event) => {
      event.preventDefault();
      const term = { column: column.value, operator: operator.value };
      if (!truth.hidden) term.given = truth.value === "true";
      if (!given.hidden) term.given = type() === "str" ? given.value : given.valueAsNumber;
      given.value = "";
      this.filter.add(term);
      await this.open();
      this.results.focus();
    };
    byId("origin").onchange = ({ target: { value } }) => {
      this.filter.remove((term) => term.column === "origin");
      if (value) this.filter.add(originTerm(value));
      this.open();
    };
    // JSON is YAML too.
    byId("download-filter").onclick = () => download("keep.yaml", "text/yaml", `assemble:\n  keep: ${JSON.stringify(this.filter.keep)}\n`);
  }

  async #suggest(column, typed) {
    const found = new Set();
    for (const value of await this.corpus.column(column)) {
      if (value?.toLowerCase().includes(typed.toLowerCase()) && found.add(value).size === SUGGESTIONS) break;
    }
    byId("filter-values").replaceChildren(...[...found].map((value) => element("option", { value })));
  }
}

/** An official sentence whose text is lost has no origin. */
function originTerm(origin) {
  return origin === "lost" ? { column: "origin", operator: "is None" } : { column: "origin", operator: "==", given: origin };
}

/** Code with each quoted text set apart, so that a right-to-left name does not reorder what is around it. */
function inReadingOrder(code) {
  return code.split(/("(?:[^"\\]|\\.)*")/).map((part, n) => (n % 2 ? element("bdi", { dir: "ltr" }, part) : part));
}
