// Shows and plays each dispute, and sends the lead's word on it.

import { call } from "./api.js";
import { ClipView } from "./clip-view.js";
import { element, make } from "./dom.js";
import { chooseSpeed, speedOf, toggle } from "./player.js";

// Of a long stretch, this many times a box's length is shown and played.
const AROUND = 8;

function show(card, { task, target, box, origin }) {
  const view = new ClipView().show(task);
  const play = make("button", { type: "button" }, "Play");
  const speeds = make("select", {}, ...task.speeds.map((one) => new Option(`${one}×`, one, false, one === speedOf(task))));
  const tools = make("div", { className: "row" }, play, make("label", { className: "tick" }, "Speed", speeds));
  card.querySelector(".heard").append(view.root, tools);
  let span = [];
  if (box) {
    const [start, end] = [box.start - origin, box.end - origin];
    const [middle, seconds] = [(start + end) / 2, Math.max(AROUND * (end - start), task.seconds / 8)];
    view.outline([{ ...box, start, end, target }]);
    view.setZoom(Math.max(1, task.seconds / seconds));
    view.window.scrollLeft = (middle / task.seconds) * view.sheet.clientWidth - view.window.clientWidth / 2;
    view.window.tabIndex = 0;
    span = [Math.max(0, middle - seconds / 2), middle + seconds / 2];
  }
  const listen = () => {
    chooseSpeed(task, +speeds.value);
    toggle(view, ...span);
  };
  play.addEventListener("click", listen);
  view.picture.addEventListener("click", listen);
}

/** One that is settled leaves the list, so the next page starts one earlier. */
function leaveList() {
  if (!element("more")) return;
  const address = new URL(element("more").href);
  address.searchParams.set("skip", address.searchParams.get("skip") - 1);
  element("more").href = address;
}

for (const card of document.querySelectorAll("[data-dispute]")) {
  const dispute = JSON.parse(card.dataset.dispute);
  const buttons = [...card.querySelectorAll(".settling button")];
  const status = card.querySelector("[role=status]");
  show(card, dispute);
  for (const button of buttons) {
    button.addEventListener("click", async () => {
      const { task, target, box } = dispute;
      try {
        await call("POST", `/api/tasks/${task.id}/settle`, { target, box, verdict: button.value });
      } catch (error) {
        status.replaceChildren(make("span", { className: "bad" }, `Not saved. ${error.message}`));
        return;
      }
      if (!buttons.some((one) => one.ariaPressed === "true")) leaveList();
      for (const one of buttons) one.ariaPressed = one === button;
      status.textContent = `Settled as ${button.value}.`;
    });
  }
}
