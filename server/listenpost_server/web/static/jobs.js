// Moves the bar of each job on the page, and reloads the page when one ends.

import { call, sleep } from "./api.js";

let bars = [...document.querySelectorAll("progress[data-job]")];
// Reloading would drop what is typed or chosen, and not yet sent.
let isEdited = false;
document.addEventListener("input", () => (isEdited = true));
document.addEventListener("reset", () => (isEdited = false));

async function follow() {
  while (bars.length) {
    await sleep(1);
    const active = await call("GET", "/api/jobs").catch(() => null);
    if (!active) continue;
    const ended = bars.filter((bar) => !(bar.dataset.job in active));
    // It would also send the form for an invitation again, and lose the link on screen.
    if (ended.length && !isEdited && !document.querySelector("#invitation")) return location.reload();
    for (const bar of ended) bar.closest("form, .notice").replaceChildren("It has ended. Reload the page to see how.");
    bars = bars.filter((bar) => !ended.includes(bar));
    for (const bar of bars) bar.value = active[bar.dataset.job];
  }
}

follow();
