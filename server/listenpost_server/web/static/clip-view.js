// One clip's spectrogram, with its axes, the two lines and the play cursor.

import { clamp, make, percent } from "./dom.js";

const hertz = (hz) => (hz >= 1000 ? `${+(hz / 1000).toFixed(2)} kHz` : `${+hz.toFixed(1)} Hz`);

/** Fetched and decoded ahead of time, so that showing it takes no wait. */
export function preload(task) {
  const hasFailed = task.image?.complete && !task.image.naturalWidth;
  if (task.image && !hasFailed) return;
  task.image ??= make("img", { alt: "Spectrogram", decoding: "sync", draggable: false });
  task.image.src = task.picture;
  task.image.decode().catch(() => {});
}

export class ClipView {
  /** A small view has fewer ticks. */
  constructor({ isSmall = false } = {}) {
    this.isSmall = isSmall;
    this.frequencies = make("div", { className: "frequencies" });
    this.times = make("div", { className: "times" });
    this.frame = make("div", { className: "frame" });
    this.cursor = make("div", { className: "cursor", hidden: true });
    this.boxes = make("div", { className: "boxes" });
    this.picture = make("div", { className: "picture" }, make("img", { alt: "" }), this.frame, this.boxes, this.cursor);
    this.sheet = make("div", { className: "sheet" }, this.picture, this.times);
    this.window = make("div", { className: "window" }, this.sheet);
    this.root = make("div", { className: `view ${isSmall ? "small" : ""}` }, this.frequencies, this.window);
    this.frequencies.ariaHidden = this.times.ariaHidden = "true";
    this.zoom = 1;
  }

  show(task) {
    this.task = task;
    preload(task);
    this.picture.firstChild.replaceWith(task.image);
    this.frame.style.left = percent(task.frame[0] / task.seconds);
    this.frame.style.right = percent(1 - task.frame[1] / task.seconds);
    const every = this.isSmall ? Math.ceil(task.frequencies.length / 3) : 1;
    const shown = task.frequencies.filter((_, index) => index % every === 0);
    setTicks(this.frequencies, "bottom", shown.map(([hz, share]) => [hertz(hz), share]));
    this.boxes.replaceChildren();
    this.setZoom(this.zoom);
    return this;
  }

  setZoom(zoom) {
    const { seconds } = this.task;
    this.zoom = zoom;
    this.sheet.style.width = percent(zoom);
    const most = (this.isSmall ? 3 : innerWidth < 700 ? 5 : 10) * zoom;
    setTicks(this.times, "left", roundTimes(seconds, most).map((s) => [`${s} s`, s / seconds]));
  }

  /** The time and the share of the picture's height under a pointer. */
  pointAt({ clientX, clientY }) {
    const { left, bottom, width, height } = this.picture.getBoundingClientRect();
    const time = clamp((clientX - left) / width, 0, 1) * this.task.seconds;
    return { time, height: clamp((bottom - clientY) / height, 0, 1) };
  }

  hzAt(height) {
    const { scale } = this.task;
    const place = height * (scale.length - 1);
    const below = Math.min(Math.floor(place), scale.length - 2);
    return scale[below] + (place - below) * (scale[below + 1] - scale[below]);
  }

  heightOf(hz) {
    const { scale } = this.task;
    const below = clamp(scale.findLastIndex((one) => one <= hz), 0, scale.length - 2);
    return clamp((below + (hz - scale[below]) / (scale[below + 1] - scale[below])) / (scale.length - 1), 0, 1);
  }

  place(node, box) {
    node.style.left = percent(box.start / this.task.seconds);
    node.style.right = percent(1 - box.end / this.task.seconds);
    node.style.bottom = percent(this.heightOf(box.low_hz));
    node.style.top = percent(1 - this.heightOf(box.high_hz));
    return node;
  }

  /** Boxes to look at, not to change. */
  outline(boxes) {
    for (const box of boxes ?? []) {
      const name = make("span", { className: "name" }, box.target);
      this.boxes.append(this.place(make("div", { className: "box known" }, name), box));
    }
  }

  /** `share` of the clip's length, or null when nothing plays. */
  setCursor(share) {
    this.cursor.hidden = share === null;
    if (share === null) return;
    this.cursor.style.left = percent(share);
    if (this.zoom === 1) return;
    const x = share * this.sheet.clientWidth;
    if (x < this.window.scrollLeft || x > this.window.scrollLeft + this.window.clientWidth) this.window.scrollLeft = x - 20;
  }
}

/** Most clips have the axes of the one before, which then need no drawing. */
function setTicks(axis, side, ticks) {
  if (axis.drawn === ticks.join()) return;
  axis.drawn = ticks.join();
  axis.replaceChildren(...ticks.map(([text]) => make("span", {}, text)));
  ticks.forEach(([, share], index) => (axis.children[index].style[side] = percent(share)));
}

function roundTimes(seconds, most) {
  const decade = 10 ** Math.floor(Math.log10(seconds / most));
  const step = [1, 2, 5, 10].map((factor) => factor * decade).find((one) => seconds / one <= most + 0.5);
  return Array.from({ length: Math.ceil(seconds / step - 0.4) }, (_, index) => +(index * step).toPrecision(6));
}
