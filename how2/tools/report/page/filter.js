// Conditions on the columns, which narrow every list. Together they are an expression for `--keep`.

// `holds` must agree with processing/dataset/condition.py, where a missing value is not less, greater or equal.
// An operator without `types` takes no value, and fits every column.
const NUMBERS = ["int", "float"];
const OPERATORS = {
  ">=": { label: "at least", types: NUMBERS, holds: (value, given) => value >= given },
  "<=": { label: "at most", types: NUMBERS, holds: (value, given) => value <= given },
  ">": { label: "over", types: NUMBERS, holds: (value, given) => value > given },
  "<": { label: "under", types: NUMBERS, holds: (value, given) => value < given },
  "==": { label: "is", types: [...NUMBERS, "str", "bool"], holds: (value, given) => value === given },
  "!=": { label: "is not", types: [...NUMBERS, "str"], holds: (value, given) => value !== given, keepsMissing: true },
  in: { label: "contains", types: ["str"], holds: (value, given) => value.includes(given) },
  "not in": { label: "does not contain", types: ["str"], holds: (value, given) => !value.includes(given), keepsMissing: true },
  "is not None": { label: "has a value", holds: () => true },
  "is None": { label: "has no value", holds: () => false, keepsMissing: true },
};

/** A term is {column, operator, given}. All must hold, but of several "==" on one column, any. */
class Filter {
  terms = [];

  constructor(corpus) {
    this.corpus = corpus;
  }

  /** A new bound takes the place of the old one on its side. */
  add(term) {
    const side = ({ operator }) => operator.match(/^[<>]/)?.[0];
    const isReplaced = (old) => old.column === term.column && (side(term) ? side(old) === side(term) : written([old]) === written([term]));
    this.terms = [...this.terms.filter((old) => !isReplaced(old)), term];
  }

  remove(isUnwanted) {
    this.terms = this.terms.filter((term) => !isUnwanted(term));
  }

  get expression() {
    return this.#groups.map(written).join(" and ");
  }

  /** A new `--keep` replaces the one in force, so this repeats it. */
  get keep() {
    return setup.keep?.trim() ? `(${setup.keep.trim().replace(/\r?\n/g, " ")}) and ${this.expression}` : this.expression;
  }

  async narrow(rows) {
    for (const group of this.#groups) {
      const values = await this.corpus.column(group[0].column);
      const { holds, keepsMissing } = OPERATORS[group[0].operator];
      rows = rows.filter((row) => (values[row] === null ? keepsMissing : group.some(({ given }) => holds(values[row], given))));
    }
    return rows;
  }

  get #groups() {
    const groups = new Map();
    for (const term of this.terms) {
      const key = term.operator === "==" ? term.column : term;
      groups.set(key, [...(groups.get(key) ?? []), term]);
    }
    return [...groups.values()];
  }
}

/** One term, or several "==" on one column, in the syntax of `--keep`. */
function written(terms) {
  const [{ column, operator, given }] = terms;
  if (terms.length > 1) return `${column} in [${terms.map((term) => literal(term.given)).join(", ")}]`;
  if (given === undefined) return `${column} ${operator}`;
  return operator.endsWith("in") ? `${literal(given)} ${operator} ${column}` : `${column} ${operator} ${literal(given)}`;
}

/** A value as Python writes it. What cannot be seen, or would end the line, is escaped. */
function literal(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
  const escaped = (character) => `\\U${character.codePointAt(0).toString(16).padStart(8, "0")}`;
  return JSON.stringify(value).replace(/(?! )[\p{C}\p{Z}]/gu, escaped);
}

/** Missing values come last either way, and equal ones keep their order. */
async function sortedBy(corpus, rows, { column, descending }) {
  const values = await corpus.column(column);
  const present = rows.filter((row) => values[row] !== null);
  const sign = descending ? -1 : 1;
  const { compare } = new Intl.Collator(locale(setup.language), { numeric: true });
  const byItems = (a, b) => a.map((item, n) => item - (b[n] ?? -Infinity)).find(Boolean) ?? a.length - b.length;
  const byValue = { str: (a, b) => (a === b ? 0 : compare(a, b)), list: byItems }[COLUMNS.get(column).type] ?? ((a, b) => a - b);
  present.sort((a, b) => sign * byValue(values[a], values[b]));
  return present.concat(rows.filter((row) => values[row] === null));
}
