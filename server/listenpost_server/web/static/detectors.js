import { call } from "./api.js";

const form = document.querySelector("#upload");
const status = document.querySelector("#upload-status");
const chosenFiles = () =>
  [...form.querySelectorAll("[type=file]")].flatMap((input) => [...input.files].map((file) => [input.name, file]));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const id = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0"));
  const upload = `/api/uploads/${id.join("")}`;
  const files = chosenFiles();
  event.submitter.disabled = true;
  try {
    if (!files.length) throw new Error("Choose some files first.");
    for (const [index, [kind, file]] of files.entries()) {
      status.textContent = `Sending ${file.name} (${index + 1} of ${files.length})`;
      await call("PUT", `${upload}/${kind}/${encodeURIComponent(file.name)}`, file);
    }
    await call("POST", upload, { side: form.elements.side.value, all_reviewed: form.elements.all_reviewed.checked });
    form.reset();
    location.reload();
  } catch (error) {
    status.textContent = error.message;
    event.submitter.disabled = false;
  }
});
