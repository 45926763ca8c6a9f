// One clip at a time: one key, one answer.

import { ClipView } from "./clip-view.js";
import { element, onClick } from "./dom.js";
import { play } from "./player.js";

export const VERDICT_KEYS = { y: "yes", u: "uncertain", n: "no" };

export function clipWay({ submit, askSpecies }) {
  const view = new ClipView();
  const buttons = [...document.querySelectorAll("#way-clip [data-verdict]")];
  function answer(verdict, more) {
    // The picture changes at once, so the button shows which key was taken. An animation would delay the next.
    const { classList } = element(`say-${verdict}`);
    classList.add("taken");
    setTimeout(() => classList.remove("taken"), 120);
    submit([{ verdict, ...more }]);
  }
  const other = () => askSpecies((name) => answer("no", { other_species: name }));
  element("clip-view").append(view.root);
  view.picture.addEventListener("click", (event) => play(view, view.pointAt(event).time));
  for (const button of buttons) onClick(button.id, () => answer(button.dataset.verdict));
  onClick("clip-other", other);

  return {
    name: "clip",
    size: 1,
    ahead: 12,
    view: () => view,
    question: ([task]) => ["Is there ", task.target, " between the lines?"],
    show([task]) {
      view.show(task);
      for (const button of buttons) button.ariaPressed = task.answer?.verdict === button.dataset.verdict;
    },
    keys: {
      ...Object.fromEntries(Object.entries(VERDICT_KEYS).map(([key, verdict]) => [key, () => answer(verdict)])),
      o: other,
    },
  };
}
