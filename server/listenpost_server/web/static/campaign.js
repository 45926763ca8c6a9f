import { call, sleep } from "./api.js";
import "./examples.js";

const bar = document.querySelector("progress[data-job]");
while (bar) {
  await sleep(0.5);
  const active = await call("GET", "/api/jobs").catch(() => null);
  if (!active) continue;
  if (!(bar.dataset.job in active)) break;
  bar.value = active[bar.dataset.job];
}
// A reload would send the form for an invitation again, and lose the link on screen.
if (bar && !document.querySelector("#invitation")) location.reload();
