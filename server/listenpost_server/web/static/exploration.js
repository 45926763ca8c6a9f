// One exploration: its clusters, or a grid that is ranked afresh after each set of answers.

import { call, sleep } from "./api.js";
import { ClipView } from "./clip-view.js";
import { element, make, onClick } from "./dom.js";
import { playButton } from "./examples.js";
import { stop } from "./player.js";
import { actionIn, onKey, tools } from "./review-tools.js";
import { gridWay } from "./way-grid.js";

const POLL_S = 3;
const settings = JSON.parse(element("workspace").dataset.settings);
const ask = (what, body) => call("POST", `/api/explore/${settings.id}/${what}`, body);
const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
const length = (s) => (s >= 7200 ? `${Math.round(s / 3600).toLocaleString()} h` : s >= 60 ? `${Math.round(s / 60)} min` : `${Math.round(s)} s`);
let news = {};
let isEmpty = true;
let isBusy = false;

/** One thing at a time. What fails leaves the screen as it is, marks included, to be tried again. */
async function attempt(action) {
  if (isBusy) return;
  isBusy = true;
  element("task")?.setAttribute("aria-busy", true);
  showProblem("");
  await action().catch((error) => showProblem(error.message));
  element("task")?.setAttribute("aria-busy", false);
  isBusy = false;
}

const showProblem = (text) => Object.assign(element("problem"), { textContent: text, hidden: !text });
const isIndexing = () => ["queued", "running"].includes(news.state);

async function fetchNews() {
  news = await ask("news");
  element("counts").replaceChildren(make("b", {}, count(news.calls, "call")), ` · ${news.noes.toLocaleString()} no`);
  element("enough").hidden = !news.has_enough;
  Object.assign(element("indexing"), { hidden: !isIndexing(), value: news.heard_s / news.known_s || 0 });
  const isWhole = news.state === "done" && !news.message;
  element("heard").textContent = `Indexed ${length(news.heard_s)}${isWhole ? "" : ` of ${length(news.known_s)}`} of`;
  element("remark").textContent = news.state === "queued" ? "The rest waits for other jobs." : news.message;
  element("resume").hidden = isWhole || isIndexing();
  element("afresh").hidden = !(isWhole && news.is_thinned && news.calls);
}

async function fetchTiles(what, body) {
  const { tiles, fault } = await ask(what, body);
  await fetchNews();
  isEmpty = !tiles.length;
  if (fault) showProblem(`Some clips could not be cut: ${fault}.`);
  const done = settings.near === null ? "There is no sound left to show." : "This cluster has no sound left to show.";
  Object.assign(element("waiting"), { hidden: !isEmpty || fault, textContent: isIndexing() ? "Sounds appear here as they are indexed." : done });
  return tiles;
}

function clusterTile(tile) {
  const view = new ClipView({ isSmall: true }).show(tile);
  const caption = count(tile.size, "sound") + (tile.calls ? `, ${count(tile.calls, "call")}` : "");
  const link = make("a", { className: "mark", href: `?near=${tile.id}` }, caption);
  const root = make("div", { className: "tile" }, view.root, link);
  root.dataset.verdict = tile.calls ? "yes" : "";
  view.root.append(playButton(view));
  view.picture.addEventListener("click", () => link.click());
  return root;
}

const showClusters = async () => element("tiles").replaceChildren(...(await fetchTiles("clusters")).map(clusterTile));

function gridPage() {
  const behind = [];
  let tiles = [];
  const shared = tools(() => grid);
  const grid = gridWay({ submit, askSpecies: shared.askSpecies, onFocus: shared.refresh });

  function show(next) {
    stop();
    tiles = next;
    element("task").hidden = !tiles.length;
    element("back").disabled = !behind.length;
    if (tiles.length) grid.show(tiles);
  }

  const showNext = async () => show(await fetchTiles("grid", { count: grid.size, near: settings.near }));

  function submit(answers) {
    attempt(async () => {
      await ask("answers", Object.fromEntries(tiles.map((tile, index) => [tile.id, { ...answers[index], note: tile.note ?? "" }])));
      tiles.forEach((tile, index) => (tile.mark = answers[index]));
      if (behind.at(-1) !== tiles) behind.push(tiles);
      await showNext();
    });
  }

  function goBack() {
    if (isBusy || !behind.length) return;
    isEmpty = false;
    element("waiting").hidden = true;
    show(behind.pop());
  }

  onClick("back", goBack);
  onKey((event) => actionIn({ z: goBack, ...(tiles.length && !isBusy && { ...shared.keys, ...grid.keys }) }, event));
  return showNext;
}

const load = settings.shows_clusters ? showClusters : gridPage();
await attempt(load);
while (true) {
  await sleep(POLL_S);
  const before = news.heard_s;
  if (!document.hidden && (isEmpty || isIndexing())) await fetchNews().catch(() => {});
  if (isEmpty && news.heard_s !== before) await attempt(load);
}
