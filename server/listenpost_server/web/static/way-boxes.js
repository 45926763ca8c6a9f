// Boxes on a longer stretch. What is drawn is kept in the browser until the stretch is marked finished.

import { ARROWS, BoxEditor, colourOf, measuresOf } from "./box-editor.js";
import { ClipView } from "./clip-view.js";
import { clamp, element, make, onClick } from "./dom.js";
import { play } from "./player.js";

export function boxesWay({ submit, store, targets }) {
  const view = new ClipView();
  const editor = new BoxEditor(view, targets, { onChange, onTap: (time) => play(view, time) });
  // A phone shows a stretch in parts, and nobody may finish one that they have not seen to its end.
  let isSeen = false;
  view.zoom = innerWidth < 700 ? 2 : 1;
  Object.assign(view.window, { tabIndex: 0, role: "group", ariaLabel: "The stretch" });
  view.window.addEventListener("scroll", noteSeen);
  element("boxes-view").append(view.root);

  const chips = targets.map((target, index) => {
    const chip = make("button", { id: `label-${index}`, className: "chip" }, target);
    if (index < 9) chip.append(make("kbd", {}, index + 1));
    chip.style.setProperty("--box", colourOf(index));
    element("labels").append(chip);
    onClick(chip.id, () => label(target));
    return chip;
  });
  element("labels").hidden = targets.length < 2;

  function label(target) {
    editor.target = target;
    editor.edit({ target });
    refresh();
  }

  function onChange() {
    store.set(`boxes ${view.task.id}`, editor.boxes);
    refresh();
  }

  function refresh() {
    const { boxes, selected } = editor;
    const count = `${boxes.length || "no"} ${boxes.length === 1 ? "box" : "boxes"}`;
    chips.forEach((chip, index) => (chip.ariaPressed = targets[index] === (selected?.target ?? editor.target)));
    for (const id of ["box-doubt", "box-remove", "box-play"]) element(id).disabled = !selected;
    element("box-doubt").ariaPressed = selected?.verdict === "uncertain";
    element("box-measures").textContent = selected ? measuresOf(selected) : "Drag to draw a box.";
    element("finish-text").textContent = isSeen ? `Finished, with ${count}` : "Next part";
  }

  function noteSeen() {
    const edge = view.window.scrollLeft + view.window.clientWidth + 2;
    isSeen ||= edge >= (view.sheet.clientWidth * view.task.frame[1]) / view.task.seconds;
    refresh();
  }

  function pan(direction) {
    view.window.scrollLeft += direction * view.window.clientWidth * 0.85;
    noteSeen();
  }

  function zoom(factor) {
    const { scrollLeft, clientWidth } = view.window;
    const middle = (scrollLeft + clientWidth / 2) / view.zoom;
    view.setZoom(clamp(view.zoom * factor, 1, 8));
    view.window.scrollLeft = middle * view.zoom - clientWidth / 2;
    noteSeen();
  }

  function finish() {
    if (!isSeen) return pan(1);
    const key = `boxes ${view.task.id}`;
    editor.isLocked = true;
    submit([{ boxes: editor.boxes }]);
    store.set(key);
  }

  const doubt = () => editor.edit({ verdict: editor.selected?.verdict === "yes" ? "uncertain" : "yes" });
  const playBox = () => editor.selected && play(view, editor.selected.start, editor.selected.end);
  const step = (by) => editor.boxes.length && editor.select(((editor.chosen ?? -1) + by + editor.boxes.length) % editor.boxes.length);
  const actions = {
    "box-add": () => editor.add(),
    "box-doubt": doubt,
    "box-play": playBox,
    "box-remove": () => editor.remove(),
    "zoom-in": () => zoom(2),
    "zoom-out": () => zoom(0.5),
    "pan-back": () => pan(-1),
    finish,
  };
  for (const [id, action] of Object.entries(actions)) onClick(id, action);

  const keys = {
    b: actions["box-add"],
    u: doubt,
    p: playBox,
    delete: actions["box-remove"],
    x: actions["box-remove"],
    ".": () => step(1),
    ",": () => step(-1),
    escape: () => editor.select(null),
    "+": actions["zoom-in"],
    "=": actions["zoom-in"],
    "-": actions["zoom-out"],
    enter: finish,
  };
  targets.slice(0, 9).forEach((target, index) => (keys[index + 1] = () => label(target)));
  for (const [key, [right, up]] of Object.entries(ARROWS)) {
    keys[key] = () => (editor.selected ? editor.nudge(right, up, false) : pan(right));
    keys[`Shift+${key}`] = () => editor.nudge(right, up, true);
  }

  return {
    name: "boxes",
    size: 1,
    ahead: 3,
    keys,
    view: () => view,
    undo: () => editor.undo(),
    erase: () => editor.selected && actions["box-remove"],
    playFrom: () => (view.window.scrollLeft / view.sheet.clientWidth) * view.task.seconds,
    question: () => ["Box every ", targets.length > 3 ? "target" : targets.join(" and "), " between the lines"],
    show([task]) {
      view.show(task);
      editor.load(store.get(`boxes ${task.id}`) ?? task.answer?.boxes ?? []);
      view.window.scrollLeft = 0;
      isSeen = Boolean(task.answer);
      noteSeen();
    },
  };
}
