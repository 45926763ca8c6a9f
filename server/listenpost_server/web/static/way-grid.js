// Many clips at once: mark the odd ones out, then give all the rest one answer.

import { ClipView } from "./clip-view.js";
import { clamp, element, make, onClick } from "./dom.js";
import { playButton } from "./examples.js";
import { VERDICT_KEYS } from "./way-clip.js";

const CYCLE = [undefined, "yes", "no", "uncertain"];

export function gridWay({ submit, askSpecies, onFocus }) {
  const size = innerWidth < 700 ? 6 : 12;
  let tiles = [];
  let place = 0;

  function tileFor(task, index, isMixed) {
    const view = new ClipView({ isSmall: true }).show(task);
    const mark = make("button", { className: "mark" });
    const root = make("div", { className: "tile" }, view.root, mark);
    const tile = { task, view, mark, root, index, caption: isMixed ? `${task.target}: ` : "" };
    view.root.append(playButton(view));
    root.addEventListener("click", (event) => {
      focus(index);
      if (event.detail) mark.blur();
      set(tile, { verdict: CYCLE[(CYCLE.indexOf(task.mark?.verdict) + 1) % CYCLE.length] });
    });
    mark.addEventListener("focus", () => focus(index));
    return tile;
  }

  function set(tile, mark) {
    tile.task.mark = mark?.verdict ? mark : undefined;
    const said = mark?.other_species != null ? "another species" : (mark?.verdict ?? "not marked");
    tile.root.dataset.verdict = mark?.verdict ?? "";
    tile.mark.textContent = tile.caption + said;
    tile.mark.ariaLabel = `Clip ${tile.index + 1}, ${tile.caption}${said}`;
    const isAllMarked = tiles.every((one) => one.task.mark);
    element("grid-rest").hidden = isAllMarked;
    element("grid-done").hidden = !isAllMarked;
  }

  function focus(index) {
    place = clamp(index, 0, tiles.length - 1);
    for (const tile of tiles) tile.root.classList.toggle("current", tile.index === place);
    onFocus();
  }

  function markCurrent(mark) {
    set(tiles[place], mark);
    focus(place + 1);
  }

  const columns = () => getComputedStyle(element("tiles")).gridTemplateColumns.split(" ").length;
  const finish = (verdict) => submit(tiles.map(({ task }) => task.mark ?? { verdict }));
  const finishIfMarked = () => tiles.every(({ task }) => task.mark) && finish();
  const other = () => askSpecies((name) => markCurrent({ verdict: "no", other_species: name }));
  onClick("rest-yes", () => finish("yes"));
  onClick("rest-no", () => finish("no"));
  onClick("grid-next", finishIfMarked);
  onClick("grid-other", other);

  const isMixed = (tasks) => tasks.some((task) => task.target !== tasks[0].target);
  return {
    name: "grid",
    size,
    ahead: 3 * size,
    view: () => tiles[place].view,
    question: (tasks) => ["Which hold ", isMixed(tasks) ? "the sound named under them" : tasks[0].target, " between the lines?"],
    show(tasks) {
      tiles = tasks.map((task, index) => tileFor(task, index, isMixed(tasks)));
      for (const tile of tiles) set(tile, tile.task.mark);
      element("tiles").replaceChildren(...tiles.map((tile) => tile.root));
      focus(0);
    },
    keys: {
      ...Object.fromEntries(Object.entries(VERDICT_KEYS).map(([key, verdict]) => [key, () => markCurrent({ verdict })])),
      "Shift+y": () => finish("yes"),
      "Shift+n": () => finish("no"),
      o: other,
      enter: finishIfMarked,
      arrowleft: () => focus(place - 1),
      arrowright: () => focus(place + 1),
      arrowup: () => focus(place - columns()),
      arrowdown: () => focus(place + columns()),
    },
  };
}
