import { call } from "./api.js";

const player = new Audio();

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.play) {
    player.src = button.dataset.play;
    player.play();
  } else if (button?.dataset.ask) {
    try {
      await call("POST", `/api/detections/${button.dataset.ask}/ask`);
      button.replaceWith("Asked for");
    } catch (error) {
      button.replaceWith(error.message);
    }
  }
});
