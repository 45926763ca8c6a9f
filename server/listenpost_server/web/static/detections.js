import { call } from "./api.js";

const player = new Audio();

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.play) {
    player.src = button.dataset.play;
    // Choosing another clip before this one has started rejects this, which is no fault.
    player.play().catch(() => {});
  } else if (button?.dataset.ask) {
    button.disabled = true;
    const { message } = await call("POST", `/api/detections/${button.dataset.ask}/ask`).catch((error) => error);
    if (message) button.replaceWith(message);
    else location.reload();
  }
});
