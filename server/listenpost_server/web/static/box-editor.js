// Drawing, moving and resizing boxes on a spectrogram, by mouse, finger or keys.

import { clamp, make } from "./dom.js";

const CORNERS = ["start low", "start high", "end low", "end high"];
const COLOURS = ["#7ef5d0", "#ffe066", "#8ecbff", "#ffa8e2", "#c5f57e", "#ffffff"];
// Less than this many pixels is a click, or a box too small to have been meant.
const LEAST_PX = 5;
const MOST_BOXES = 300;

// Each key's steps to the right and up.
export const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, 1], arrowdown: [0, -1] };
export const colourOf = (index) => COLOURS[index % COLOURS.length];

export class BoxEditor {
  /** `onChange` follows every finished change, and `onTap` gets the time of a click beside the boxes. */
  constructor(view, targets, { onChange, onTap }) {
    Object.assign(this, { view, targets, onChange, onTap, target: targets[0] });
    view.picture.classList.add("drawing");
    view.picture.addEventListener("pointerdown", (event) => this.#grab(event));
  }

  load(boxes) {
    Object.assign(this, { boxes, earlier: [], chosen: null, isLocked: false });
    this.#draw();
  }

  get selected() {
    return this.boxes[this.chosen];
  }

  select(index) {
    this.chosen = index;
    this.#draw();
    this.onChange();
  }

  /** Changes fields of the selected box. */
  edit(fields) {
    if (this.selected) this.#commit(this.boxes.with(this.chosen, { ...this.selected, ...fields }));
  }

  remove() {
    if (this.selected) this.#commit(this.boxes.toSpliced(this.chosen, 1), null);
  }

  /** False if there was nothing to undo. */
  undo() {
    if (!this.earlier.length) return false;
    this.boxes = this.earlier.pop();
    this.select(null);
    return true;
  }

  /** In the middle of what is on screen, for the arrow keys to place. */
  add() {
    const { left, width } = this.view.window.getBoundingClientRect();
    const [first, last] = this.view.task.frame;
    const length = Math.min(this.#secondsInView() / 12, last - first);
    const start = clamp(this.view.pointAt({ clientX: left + width / 2, clientY: 0 }).time, first, last - length);
    const box = this.#boxOf({ start, end: start + length, low: 0.35, high: 0.65 });
    if (this.boxes.length < MOST_BOXES) this.#commit([...this.boxes, box], this.boxes.length);
  }

  /** By steps to the right and up. */
  nudge(right, up, isResizing) {
    if (!this.selected) return;
    const sides = isResizing ? ["end", "high"] : [];
    const box = this.#shifted(this.selected, sides, (right * this.#secondsInView()) / 200, up / 50);
    if (this.#isBigEnough(box)) this.edit(box);
  }

  #secondsInView() {
    return this.view.task.seconds / this.view.zoom;
  }

  #grab(down) {
    if (!down.isPrimary || down.button || this.isLocked) return;
    const { picture } = this.view;
    const from = this.view.pointAt(down);
    const held = down.target.closest(".box")?.dataset.index;
    const index = held === undefined ? this.boxes.length : +held;
    const sides = held === undefined ? ["end", "high"] : (down.target.dataset.corner?.split(" ") ?? []);
    const first = this.boxes[index] ?? this.#boxOf({ start: from.time, end: from.time, low: from.height, high: from.height });
    const { task } = this.view;
    let box = null;
    const dragging = new AbortController();
    const on = (type, action) =>
      picture.addEventListener(type, (event) => event.isPrimary && action(event), { signal: dragging.signal });
    picture.setPointerCapture(down.pointerId);
    on("pointermove", (event) => {
      if (!box && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < LEAST_PX) return;
      const to = this.view.pointAt(event);
      // A new box may be begun in the context, and then starts at the line.
      const slack = held === undefined ? from.time - first.start : 0;
      box = this.#shifted(first, sides, to.time - from.time + slack, to.height - from.height);
      this.#draw(this.boxes.toSpliced(index, 1, box), index);
    });
    on("pointercancel", () => {
      dragging.abort();
      this.#draw();
    });
    on("pointerup", () => {
      dragging.abort();
      if (task !== this.view.task) return this.#draw();
      if (box && this.#isBigEnough(box) && index < MOST_BOXES) return this.#commit(this.boxes.toSpliced(index, 1, box), index);
      if (!box && held === undefined && !this.selected) this.onTap(from.time);
      this.select(held === undefined ? null : index);
    });
  }

  /** With no sides named the whole box moves, and keeps its size at the edges. */
  #shifted(box, sides, seconds, height) {
    const edges = { start: box.start, end: box.end, low: this.view.heightOf(box.low_hz), high: this.view.heightOf(box.high_hz) };
    if (!sides.length) {
      seconds = clamp(seconds, this.view.task.frame[0] - edges.start, this.view.task.frame[1] - edges.end);
      height = clamp(height, -edges.low, 1 - edges.high);
    }
    for (const side of sides.length ? sides : Object.keys(edges)) edges[side] += side === "start" || side === "end" ? seconds : height;
    return { ...this.#boxOf(edges), target: box.target, verdict: box.verdict };
  }

  #boxOf(edges) {
    const sorted = (...values) => values.sort((a, b) => a - b);
    const [start, end] = sorted(edges.start, edges.end).map((time) => +clamp(time, ...this.view.task.frame).toFixed(4));
    const [low_hz, high_hz] = sorted(edges.low, edges.high).map((one) => +this.view.hzAt(clamp(one, 0, 1)).toFixed(2));
    return { target: this.target, verdict: "yes", start, end, low_hz, high_hz };
  }

  #isBigEnough(box) {
    const { width, height } = this.view.picture.getBoundingClientRect();
    const across = ((box.end - box.start) / this.view.task.seconds) * width;
    return across >= 2 && (this.view.heightOf(box.high_hz) - this.view.heightOf(box.low_hz)) * height >= 2;
  }

  #commit(boxes, chosen = this.chosen) {
    this.earlier.push(this.boxes);
    this.boxes = boxes;
    this.select(chosen);
  }

  #draw(boxes = this.boxes, chosen = this.chosen) {
    const nodes = boxes.map((box, index) => {
      const name = box.target + (box.verdict === "yes" ? "" : "?");
      const corners = index === chosen ? CORNERS.map(cornerAt) : [];
      const node = make("div", { className: "box", role: "img" }, make("span", { className: "name" }, name), ...corners);
      node.ariaLabel = `${name} at ${box.start.toFixed(1)} s: ${measuresOf(box)}`;
      Object.assign(node.dataset, { index, verdict: box.verdict });
      node.classList.toggle("selected", index === chosen);
      node.style.setProperty("--box", colourOf(this.targets.indexOf(box.target)));
      return this.view.place(node, box);
    });
    this.view.boxes.replaceChildren(...nodes);
  }
}

export const measuresOf = (box) =>
  `${+(box.end - box.start).toPrecision(3)} s, ${Math.round(box.low_hz)}–${Math.round(box.high_hz)} Hz`;

function cornerAt(corner) {
  const node = make("span", { className: "corner" });
  node.dataset.corner = corner;
  return node;
}
