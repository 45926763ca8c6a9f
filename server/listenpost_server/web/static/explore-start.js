// The three ways to begin an exploration.

import { call } from "./api.js";
import { element } from "./dom.js";

export function say(text, isBad = false) {
  Object.assign(element("status"), { textContent: text, className: isBad ? "notice bad" : "quiet", hidden: !text });
}

export const sayFault = (error) => say(error.message, true);

export async function begin(wish) {
  say("Listening to the first recordings…");
  location = `/explore/${(await call("POST", "/api/explore", wish)).id}`;
}

async function upload(input) {
  const [file] = input.files;
  if (!file || file.size > input.dataset.limit) return say(file ? "That file is too large. Cut the call out of it." : "Choose a file first.", true);
  say("Uploading…");
  return call("PUT", `/api/explore/example?${new URLSearchParams({ name: file.name })}`, file);
}

element("start")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { elements } = event.target;
  const numbers = (...names) => Object.fromEntries(names.filter((name) => elements[name].value).map((name) => [name, +elements[name].value]));
  const wish = { target: elements.target.value, ...numbers("archive") };
  const way = event.submitter.value;
  event.submitter.disabled = true;
  try {
    if (way === "cluster") return await begin({ ...wish, ...numbers("frame_s", "low_hz", "high_hz") });
    const example = way === "upload" ? await upload(elements.example) : {};
    if (example) location = `/explore/example?${new URLSearchParams({ ...wish, ...example })}`;
  } catch (error) {
    sayFault(error);
  } finally {
    event.submitter.disabled = false;
  }
});
