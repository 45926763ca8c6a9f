import { call, sleep } from "./api.js";

for (const input of document.querySelectorAll("[type=file][data-limit]")) {
  input.addEventListener("change", () => {
    const isTooLarge = input.files[0]?.size > input.dataset.limit;
    input.setCustomValidity(isTooLarge ? `The limit is ${input.dataset.limit / 1000} kB.` : "");
  });
}

const bar = document.querySelector("progress[data-archive]");
while (bar) {
  await sleep(1);
  const scan = await call("GET", `/api/archives/${bar.dataset.archive}`).catch(() => null);
  if (!scan) continue;
  if (scan.state === "running") {
    const all = Object.values(scan.files).reduce((sum, count) => sum + count, 0);
    const read = all - (scan.files.waiting ?? 0);
    bar.value = scan.progress;
    document.querySelector("#scan-status").textContent =
      read < all ? `Scanning: ${read.toLocaleString()} of ${all.toLocaleString()} files` : "Scanning";
  } else if (scan.state !== "queued") {
    // Reloading would drop what is being typed.
    if (!document.querySelector("details.card[open]")) location.reload();
    bar.value = 1;
    document.querySelector("#scan-status").textContent = "The scan has ended.";
    break;
  }
}
