// Connects the controls and the keys to the rest.

const TYPING_PAUSE_MS = 150;

addEventListener("unhandledrejection", ({ reason }) => warn(reason.message));

async function start() {
  const corpus = new Corpus(await loadPiece(setup.index));
  const marks = new Marks(() => results.showMarks());
  const corrections = new Corrections(corpus, () => results.showMarks());
  const results = new Results(corpus, marks, corrections, new Detail());
  await Promise.all([marks.carryOver(corpus), corrections.carryOver(corpus)]);
  if (marks.stale.length) {
    warn(`Marks on sentences that have changed since, and so no longer count: ${marks.stale.length}. The download lists them as comments.`);
  }
  for (const { id, right } of corrections.stale) warn(`${id} has changed since, so its correction no longer counts: “${right}”`);
  connectMarks(marks, results.detail);
  connectEditor(corrections, results);
  connectKeys(results);
  await connectViews(results)("sample");
}

function connectViews(results) {
  const order = new RandomOrder(results.corpus);
  const views = makeViews(results, order, (share) => (byId("status").textContent = `Searching… ${Math.round(100 * share)}%`));
  let typing;
  function open(name, value, row) {
    clearTimeout(typing);
    if (name !== "search") byId("search").value = "";
    for (const button of document.querySelectorAll(".views button")) button.ariaPressed = button.dataset.view === name;
    byId("shuffle").hidden = name !== "sample";
    byId("origin").onchange = () => open(name, value);
    return results.open(views[name](value), row);
  }
  function search() {
    const query = byId("search").value.trim();
    return query ? open("search", query) : open("sample");
  }

  for (const button of document.querySelectorAll("[data-view]")) {
    button.onclick = async () => {
      const { view, value } = button.dataset;
      await open(view, value && Number(value));
      if (byId("check").contains(button)) return;
      byId("check").scrollIntoView();
      results.select(0, { focus: true });
    };
  }
  byId("search").oninput = () => {
    clearTimeout(typing);
    byId("list").ariaBusy = true;
    typing = setTimeout(search, TYPING_PAUSE_MS);
  };
  byId("search").onkeydown = async ({ key }) => {
    if (key !== "Enter" && key !== "ArrowDown") return;
    await search();
    results.select(results.position, { focus: true });
  };
  byId("shuffle").onclick = () => (order.shuffle(), open("sample"));
  byId("whole-video").onclick = () => open("video", results.detail.sentence.video.id, results.detail.sentence.row);
  byId("previous").onclick = () => results.turnPage(-1);
  byId("next").onclick = () => results.turnPage(1);
  return open;
}

function connectMarks(marks, detail) {
  const announce = (id, marked) => (byId("announcement").textContent = `${id} ${marked ? "marked bad" : "unmarked"}`);
  byId("mark-sentence").onclick = () => {
    marks.toggleSentence(detail.sentence);
    announce(detail.sentence.id, marks.hasSentence(detail.sentence));
  };
  byId("mark-video").onclick = () => {
    marks.toggleVideo(detail.sentence.video);
    announce(detail.sentence.video.id, marks.hasVideo(detail.sentence.video));
  };
  byId("download").onclick = () => download("exclude.txt", "text/plain", marks.list());
}

function connectEditor(corrections, results) {
  const [form, input, { detail }] = [byId("editor"), byId("right-text"), results];
  function close() {
    form.hidden = true;
    byId("list").querySelector("[aria-selected=true]").focus({ preventScroll: true });
  }
  byId("edit").onclick = () => {
    const { sentence } = detail;
    if (sentence.official) return;
    form.hidden = false;
    Object.assign(input, inLanguage(sentence.text), { value: corrections.rightText(sentence) ?? oneLine(sentence.text) });
    input.focus();
  };
  input.onkeydown = (event) => {
    // While Chinese or Japanese is being typed, these keys belong to the input method.
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") form.requestSubmit();
    else close();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    input.value = oneLine(input.value);
    if (!form.reportValidity()) return;
    corrections.correct(detail.sentence, input.value);
    byId("announcement").textContent = `${detail.sentence.id} saved`;
    close();
  };
  byId("restore").onclick = () => {
    input.value = wording(detail.sentence);
    form.requestSubmit();
  };
  byId("cancel").onclick = close;
  byId("download-corrections").onclick = () => download("corrections.csv", "text/csv", corrections.table());
}

function connectKeys(results) {
  const move = (step) => () => results.select(results.position + step, { play: true, focus: true });
  const press = (id) => () => results.detail.sentence && byId(id).click();
  const anywhere = {
    j: move(1),
    k: move(-1),
    p: press("play"),
    x: press("mark-sentence"),
    e: press("edit"),
    v: press("mark-video"),
    "/": () => (byId("search").focus(), byId("search").select()),
  };
  const inList = {
    ArrowDown: move(1),
    ArrowUp: move(-1),
    PageDown: move(PAGE),
    PageUp: move(-PAGE),
    Home: move(-Infinity),
    End: move(Infinity),
    Enter: press("play"),
    " ": press("play"),
  };
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("#search, #editor *, select")) return;
    const action = (byId("list").contains(target) && inList[key]) || (byId("shortcuts").checked && anywhere[key.toLowerCase()]);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

start();
