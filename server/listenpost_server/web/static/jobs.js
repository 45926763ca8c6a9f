// Moves the bar of each job on the page, and reloads the page when one ends.

import { call, sleep } from "./api.js";

const bars = [...document.querySelectorAll("progress[data-job]")];
// Reloading would drop what is typed or chosen, and not yet sent.
let isEdited = false;
document.addEventListener("input", () => (isEdited = true));
document.addEventListener("reset", () => (isEdited = false));

while (bars.length) {
  await sleep(1);
  const active = await call("GET", "/api/jobs").catch(() => null);
  if (!active) continue;
  for (const bar of bars) bar.value = active[bar.dataset.job] ?? 1;
  const ended = bars.filter((bar) => !(bar.dataset.job in active));
  if (ended.length && !isEdited) {
    location.reload();
    break;
  }
  for (const bar of ended) bar.closest("form")?.replaceChildren("It has ended. Reload the page to see how.");
}
