// The next task appears at once; answers are sent behind it, in order, until each is stored.

import { call, Refusal, sleep } from "./api.js";
import { play, preload, show } from "./clip-view.js";

const element = (id) => document.getElementById(id);
const KEYS = { y: "yes", u: "uncertain", n: "no" };

const queue = [];
const answered = [];
const unsent = [];
let open = 0;
let shownId;
let wake = () => {};

function draw() {
  const task = queue[0];
  element("task").hidden = !task;
  element("finished").hidden = Boolean(task || unsent.length);
  element("back").hidden = !answered.length;
  element("left").textContent = Math.max(queue.length, open - unsent.length);
  if (task?.id === shownId) return;
  shownId = element("task").dataset.id = task?.id;
  element("target").textContent = task?.target;
  element("instructions").textContent = task?.instructions;
  show(task);
}

function answer(verdict) {
  if (!queue.length) return;
  answered.push(queue.shift());
  unsent.push({ id: answered.at(-1).id, verdict });
  draw();
  wake();
}

function goBack() {
  if (answered.length) queue.unshift(answered.pop());
  draw();
}

async function exchange() {
  while (unsent.length) {
    await call("POST", `/api/tasks/${unsent[0].id}/answer`, { verdict: unsent[0].verdict });
    unsent.shift();
  }
  const reply = await call("POST", "/api/tasks/next");
  const known = new Set([...queue, ...answered].map((task) => task.id));
  const fresh = queue.length < reply.tasks.length ? reply.tasks.filter((task) => !known.has(task.id)) : [];
  fresh.forEach(preload);
  queue.push(...fresh);
  open = reply.open;
}

for (const button of document.querySelectorAll("[data-verdict]")) {
  button.addEventListener("click", () => answer(button.dataset.verdict));
}
element("back").addEventListener("click", goBack);

document.addEventListener("keydown", (event) => {
  const verdict = KEYS[event.key.toLowerCase()];
  const action = verdict ? () => answer(verdict) : { " ": play, Backspace: goBack }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A held key would answer clips that nobody has looked at.
  if (event.repeat) return;
  document.activeElement.blur();
  action();
});

addEventListener("beforeunload", (event) => unsent.length && event.preventDefault());

while (true) {
  try {
    await exchange();
    element("problem").hidden = true;
    draw();
    if (!unsent.length) await Promise.race([sleep(queue.length ? 120 : 3), new Promise((r) => (wake = r))]);
  } catch (error) {
    const cause = error instanceof Refusal ? error.message : "The server cannot be reached.";
    element("problem").textContent = `${cause} Answers not yet saved: ${unsent.length}. Keep this page open; it tries again.`;
    element("problem").hidden = false;
    await sleep(2);
  }
}
