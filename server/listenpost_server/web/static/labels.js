import { call, sendFiles } from "./api.js";
import "./jobs.js";

const form = document.querySelector("#import");
form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const status = document.querySelector("#import-status");
  const files = [...form.elements.files.files];
  event.submitter.disabled = true;
  try {
    if (new Set(files.map((file) => file.name.toLowerCase())).size < files.length) {
      throw new Error("Some files have the same name. Send their folders as one ZIP file.");
    }
    if (files.reduce((sum, file) => sum + file.size, 0) > form.dataset.limit) {
      throw new Error(`Together the files are over the limit of ${form.dataset.limit / 2 ** 20} MB.`);
    }
    const id = await sendFiles(files.map((file) => ["labels", file]), status);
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
