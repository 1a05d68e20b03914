// The box in which a sentence's text is corrected. What is typed stays until it is saved or cancelled.

class Editor {
  // By row, the text of each edit that is under way.
  drafts = new Map();
  #form = byId("editor");
  #input = byId("right-text");
  #sentence = null;

  constructor(corrections, onChange, onClose) {
    Object.assign(this, { corrections, onChange, onClose });
    const [form, input] = [this.#form, this.#input];
    byId("detail").addEventListener("sentence", ({ detail }) => this.#show(detail));
    byId("edit").onclick = () => this.#open();
    byId("cancel").onclick = () => this.#close();
    byId("restore").onclick = () => {
      input.value = wording(this.#sentence);
      form.requestSubmit();
    };
    input.oninput = () => {
      if (input.value === this.#savedText) this.drafts.delete(this.#sentence.row);
      else this.drafts.set(this.#sentence.row, input.value);
      this.#fit();
      onChange();
    };
    input.onkeydown = (event) => {
      // While Chinese or Japanese is being typed, these keys belong to the input method.
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Enter") form.requestSubmit();
      else this.#close();
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      input.value = oneLine(input.value);
      if (!form.reportValidity()) return;
      corrections.correct(this.#sentence, input.value);
      byId("announcement").textContent = `${this.#sentence.id} saved`;
      this.#close();
    };
    // Listening again must leave the cursor in the text, or the next letters typed would mark sentences.
    for (const id of ["list", "screen", "words"]) {
      byId(id).addEventListener("mousedown", (event) => this.isOpen && event.preventDefault());
    }
    addEventListener("resize", () => this.#fit());
    addEventListener("beforeunload", (event) => this.drafts.size && event.preventDefault());
  }

  get isOpen() {
    return !this.#form.hidden;
  }

  focus() {
    this.#input.focus();
  }

  get #savedText() {
    return this.corrections.rightText(this.#sentence) ?? oneLine(this.#sentence.text);
  }

  #show(sentence) {
    const isSame = sentence?.row === this.#sentence?.row;
    this.#sentence = sentence;
    if (isSame) return;
    this.#form.hidden = true;
    if (this.drafts.has(sentence?.row)) this.#fill();
  }

  #open() {
    if (this.#sentence.official) return;
    if (!this.isOpen) this.#fill();
    this.focus();
  }

  #fill() {
    const { row, text } = this.#sentence;
    this.#form.hidden = false;
    Object.assign(this.#input, inLanguage(text), { value: this.drafts.get(row) ?? this.#savedText });
    this.#fit();
  }

  #close() {
    this.#form.hidden = true;
    this.drafts.delete(this.#sentence.row);
    this.onChange();
    this.onClose();
  }

  /** Make the box as tall as its text. */
  #fit() {
    const input = this.#input;
    input.style.height = "auto";
    input.style.height = `${input.scrollHeight + input.offsetHeight - input.clientHeight}px`;
  }
}
