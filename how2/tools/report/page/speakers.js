// The list of speakers, those with the most speech first. Each leads to that speaker's sentences.

const SPEAKERS_SHOWN = 30;

function connectSpeakers(chooser) {
  const [panel, search] = [byId("speakers"), byId("speaker-search")];
  let speakers, limit;

  async function show(most = SPEAKERS_SHOWN) {
    limit = most;
    panel.ariaBusy = true;
    const all = await (speakers ??= tallySpeakers(chooser.corpus));
    const words = fold(search.value).split(/\s+/);
    const found = all.filter(({ folded }) => words.every((word) => folded.includes(word)));
    byId("speaker-table").tBodies[0].replaceChildren(...found.slice(0, limit).map(row));
    byId("speaker-count").textContent = counted(found.length, "speaker");
    byId("more-speakers").hidden = found.length <= limit;
    panel.ariaBusy = false;
  }

  function row({ name, videos, kept, lost, seconds }) {
    async function onclick() {
      await chooser.openValue("speaker", name);
      chooser.results.focus();
    }
    const cells = [videos.size, kept, lost].map((number) => number.toLocaleString("en"));
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, element("button", { className: "link", dir: "auto", onclick }, name)),
      ...[...cells, (seconds / 60).toFixed(1)].map((text) => element("td", {}, text)),
    );
  }

  byId("list-speakers").onclick = ({ currentTarget: button }) => {
    panel.hidden = !panel.hidden;
    button.ariaExpanded = !panel.hidden;
    if (panel.hidden) return;
    search.focus();
    show();
  };
  search.oninput = () => show();
  byId("more-speakers").onclick = () => show(limit + 10 * SPEAKERS_SHOWN);
}

async function tallySpeakers(corpus) {
  const [names, durations] = await Promise.all([corpus.column("speaker"), corpus.column("duration")]);
  const speakers = new Map();
  names.forEach((name, row) => {
    if (name === null) return;
    if (!speakers.has(name)) speakers.set(name, { name, folded: fold(name), videos: new Set(), kept: 0, lost: 0, seconds: 0 });
    const speaker = speakers.get(name);
    speaker.videos.add(corpus.videoOf[row]);
    if (isSetAside(corpus.lossOf(row))) speaker.lost++;
    else [speaker.kept, speaker.seconds] = [speaker.kept + 1, speaker.seconds + durations[row]];
  });
  return [...speakers.values()].sort((a, b) => b.seconds - a.seconds || b.kept - a.kept);
}
