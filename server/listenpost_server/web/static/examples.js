// Draws every <div data-clip> on the page as a small clip that plays.

import { ClipView } from "./clip-view.js";
import { make } from "./dom.js";
import { toggle } from "./player.js";

export function playButton(view) {
  const button = make("button", { type: "button", className: "play", ariaLabel: "Play", title: "Play" });
  button.addEventListener("click", (event) => {
    event.stopPropagation();
    if (event.detail) button.blur();
    toggle(view);
  });
  return button;
}

for (const place of document.querySelectorAll("[data-clip]")) {
  const clip = JSON.parse(place.dataset.clip);
  const view = new ClipView({ isSmall: true }).show(clip);
  view.outline(clip.boxes);
  view.picture.addEventListener("click", () => toggle(view));
  view.root.append(playButton(view));
  place.append(view.root);
}
