import { call, sendFiles } from "./api.js";

const form = document.querySelector("#upload");
const status = document.querySelector("#upload-status");
const chosenFiles = () =>
  [...form.querySelectorAll("[type=file]")].flatMap((input) => [...input.files].map((file) => [input.name, file]));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const files = chosenFiles();
  event.submitter.disabled = true;
  try {
    if (!files.length) throw new Error("Choose some files first.");
    const id = await sendFiles(files, status);
    await call("POST", `/api/uploads/${id}`, { side: form.elements.side.value, all_reviewed: form.elements.all_reviewed.checked });
    form.reset();
    location.reload();
  } catch (error) {
    status.textContent = error.message;
    event.submitter.disabled = false;
  }
});
