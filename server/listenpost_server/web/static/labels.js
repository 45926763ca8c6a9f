import { call, sleep } from "./api.js";

const form = document.querySelector("#import");
form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const status = document.querySelector("#import-status");
  const id = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const files = [...form.elements.files.files];
  event.submitter.disabled = true;
  try {
    if (new Set(files.map((file) => file.name.toLowerCase())).size < files.length) {
      throw new Error("Some files have the same name. Send their folders as one ZIP file.");
    }
    if (files.reduce((sum, file) => sum + file.size, 0) > form.dataset.limit) {
      throw new Error(`Together the files are over the limit of ${form.dataset.limit / 2 ** 20} MB.`);
    }
    for (const [index, file] of files.entries()) {
      status.textContent = `Sending ${file.name} (${index + 1} of ${files.length})`;
      await call("PUT", `/api/uploads/${id}/labels/${encodeURIComponent(file.name)}`, file);
    }
    status.textContent = "Reading";
    location.assign((await call("POST", `/api/imports/${id}`)).page);
  } catch (error) {
    status.textContent = error.message;
  }
  event.submitter.disabled = false;
});

document.querySelector("#take-all")?.addEventListener("change", (event) => {
  for (const box of document.querySelectorAll("[name=take]")) box.checked = event.target.checked;
});

const bar = document.querySelector("progress[data-job]");
while (bar) {
  await sleep(0.5);
  const active = await call("GET", "/api/jobs").catch(() => null);
  if (!active) continue;
  if (!(bar.dataset.job in active)) {
    location.reload();
    break;
  }
  bar.value = active[bar.dataset.job];
}
