// Connects the controls and the keys to the rest.

const TYPING_PAUSE_MS = 150;

addEventListener("unhandledrejection", ({ reason }) => warn(reason.message));

async function start() {
  const corpus = new CorpusIndex(await loadPiece(setup.index));
  const marks = new Marks(corpus, () => results.showMarks());
  const corrections = new Corrections(corpus, () => results.showMarks());
  const editor = new Editor(corrections, () => results.showMarks(), () => results.focus());
  const results = new Results(corpus, marks, corrections, new Detail(), editor);
  await Promise.all([marks.carryOver(corpus), corrections.carryOver(corpus)]);
  if (marks.stale.length) {
    warn(`Marks on sentences that have changed since, and so no longer count: ${marks.stale.length}. The download lists them as comments.`);
  }
  for (const { id, right } of corrections.stale) warn(`${id} has changed since, so its correction no longer counts: “${right}”`);
  const order = new RandomOrder(corpus);
  const showProgress = (share) => (byId("status").textContent = `Searching… ${Math.round(100 * share)}%`);
  const chooser = new Chooser(results, makeViews(results, order, showProgress));
  connectViews(chooser, order);
  connectSpeakers(chooser);
  connectMarks(marks, results.detail);
  connectKeys(results);
  ignoreStrayClicks();
  byId("download-corrections").onclick = () => download("corrections.csv", "text/csv", corrections.table());
  await chooser.open();
}

function connectViews(chooser, order) {
  const { results } = chooser;
  const selected = () => results.detail.sentence;
  let typing;
  function search() {
    clearTimeout(typing);
    const query = byId("search").value.trim();
    return chooser.open(query ? ["search", query] : ["sample"]);
  }

  for (const button of document.querySelectorAll(".views button")) {
    button.onclick = () => {
      clearTimeout(typing);
      // This view is an order.
      if (button.dataset.value) chooser.sort = null;
      chooser.open([button.dataset.view, button.dataset.value]);
    };
  }
  for (const link of document.querySelectorAll("section:not(#check) :is([data-view], [data-column])")) {
    link.onclick = async () => {
      const { view, column, value } = link.dataset;
      await (column ? chooser.openValue(column, value) : chooser.openAfresh([view, value]));
      byId("check").scrollIntoView();
      results.select(0, { focus: true, play: "play" in link.dataset });
    };
  }
  byId("search").oninput = () => {
    clearTimeout(typing);
    byId("list").ariaBusy = true;
    typing = setTimeout(search, TYPING_PAUSE_MS);
  };
  byId("search").onkeydown = async ({ key, isComposing }) => {
    if (isComposing || (key !== "Enter" && key !== "ArrowDown")) return;
    await search();
    results.select(results.position, { focus: true });
  };
  byId("shuffle").onclick = () => (order.shuffle(), chooser.open());
  byId("whole-video").onclick = () => chooser.openAfresh(["video", selected().video.id], { row: selected().row });
  byId("speaker").onclick = () => chooser.openValue("speaker", selected().columns.speaker, selected().row);
  byId("previous").onclick = () => results.turnPage(-1);
  byId("next").onclick = () => results.turnPage(1);
}

function connectMarks(marks, detail) {
  function toggle(subject) {
    marks.toggle(subject);
    byId("announcement").textContent = `${subject.id} ${marks.has(subject) ? "marked bad" : "unmarked"}`;
  }
  byId("mark-sentence").onclick = () => toggle(aboutSentence(detail.sentence));
  byId("mark-video").onclick = () => toggle(aboutVideo(detail.sentence.video));
  byId("download").onclick = () => download("exclude.txt", "text/plain", marks.list());
}

/** A click may move the buttons, as Save does. The rest of a double click must not press the one that comes under it. */
function ignoreStrayClicks() {
  let first;
  function guard(event) {
    const button = event.target.closest("button");
    if (event.detail <= 1) first = button;
    else if (button && button !== first) (event.preventDefault(), event.stopPropagation());
  }
  for (const type of ["mousedown", "click"]) addEventListener(type, guard, { capture: true });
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
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("[type=search], form *")) return;
    // Letters that were meant for an open editor must not mark anything.
    const letter = byId("shortcuts").checked && (!results.editor.isOpen || key === "e") && key.toLowerCase();
    const action = (byId("list").contains(target) && inList[key]) || anywhere[letter];
    if (!action) return;
    event.preventDefault();
    action();
  });
}

start();
