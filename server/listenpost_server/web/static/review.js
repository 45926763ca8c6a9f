// The review page: shows tasks in one of three ways, and moves on at once when they are answered.

import { preload } from "./clip-view.js";
import { element, make, onClick } from "./dom.js";
import { Store } from "./outbox.js";
import { fetchAudio, play, stop } from "./player.js";
import { Queue } from "./review-queue.js";
import { actionIn, onKey, tools } from "./review-tools.js";
import { boxesWay } from "./way-boxes.js";
import { clipWay } from "./way-clip.js";
import { gridWay } from "./way-grid.js";

const REMEMBERED = 50;
const MILESTONES = [10, 25, 50, 100, 250];
const settings = JSON.parse(element("workspace").dataset.settings);
const store = new Store(settings.store);
const shared = tools(() => screen.way);
const given = { submit, store, targets: settings.targets, askSpecies: shared.askSpecies, onFocus: shared.refresh };
const ways = settings.way === "boxes" ? { boxes: boxesWay(given) } : { clip: clipWay(given), grid: gridWay(given) };
const queue = new Queue(settings, store, { ahead: () => chosen.ahead, onNews, onProblem, onRefusal });
// A screen is a way and its tasks. Those behind can be gone back to; those ahead were left by going back.
const behind = [];
const ahead = [];
let chosen = ways[store.get(`way ${settings.campaign}`)] ?? ways[settings.way];
let screen = null;
let feedback = null;
let counts = { done: 0, left: null };

function advance() {
  const tasks = ahead.length ? [] : queue.take(chosen.size);
  show(ahead.pop() ?? (tasks.length ? { tasks, way: (tasks[0].practice && ways.clip) || chosen } : null));
}

function show(next) {
  stop();
  [screen, feedback] = [next, null];
  element("task").hidden = !screen;
  element("task").dataset.id = screen?.tasks[0].id ?? "";
  element("feedback").hidden = true;
  element("task").classList.remove("judged");
  drawCounts();
  if (!screen) return;
  const { way, tasks } = screen;
  const [before, target, after] = way.question(tasks);
  element("question").replaceChildren(before, make("span", { id: "target" }, target), after);
  element("practice").hidden = !tasks[0].practice;
  for (const name of Object.keys(ways)) element(`way-${name}`).hidden = name !== way.name;
  way.show(tasks);
  shared.refresh();
  if (element("autoplay").checked && way.size === 1) {
    play(way.view());
    if (queue.tasks.length) fetchAudio(queue.tasks[0]);
  }
}

function drawCounts() {
  element("done").textContent = counts.done.toLocaleString();
  element("left").parentElement.hidden = counts.left === null;
  element("left").textContent = counts.left?.toLocaleString();
  element("back").disabled = !behind.length && !screen?.way.undo;
  element("finished-back").hidden = !behind.length;
  for (const button of document.querySelectorAll("[data-way]")) button.ariaPressed = button.dataset.way === chosen.name;
}

/** An answer for each task on screen. */
function submit(answers) {
  if (feedback) return;
  const before = counts.done;
  const replies = screen.tasks.map((task, index) => {
    if (!task.answer) counts = { done: counts.done + 1, left: counts.left && counts.left - 1 };
    task.mark = task.answer = { ...answers[index], note: task.note ?? "" };
    return queue.answer(task, task.answer);
  });
  const milestone = [...MILESTONES, counts.done - (counts.done % 500)].findLast((n) => before < n && n <= counts.done);
  if (milestone) say(`${milestone.toLocaleString()} answers. Thank you!`);
  if (screen.tasks[0].practice) return showFeedback(replies[0]);
  if (behind.push(screen) > REMEMBERED) behind.shift();
  advance();
}

async function showFeedback(reply) {
  feedback = reply;
  element("task").classList.add("judged");
  Object.assign(element("feedback"), { hidden: false, className: "notice row" });
  element("feedback-text").textContent = "Checking…";
  drawCounts();
  const known = await reply;
  if (feedback !== reply) return;
  if (!known) return advance();
  const answer = known.boxes ? "The white boxes show the answer." : `The answer is ${known.verdict}.`;
  const verdict = make("b", {}, known.is_right ? "Right!" : "Not quite.");
  element("feedback").classList.toggle("uncertain", !known.is_right);
  element("feedback-text").replaceChildren(verdict, ` ${answer} ${known.explanation}`);
  screen.way.view().outline(known.boxes);
}

function goBack() {
  if (feedback || screen?.way.undo?.() || !behind.length) return;
  if (screen) ahead.push(screen);
  show(behind.pop());
  element("finished").hidden = true;
}

function chooseWay(name) {
  chosen = ways[name];
  store.set(`way ${settings.campaign}`, name);
  if (screen && !feedback && !screen.tasks[0].answer) {
    queue.putBack(screen.tasks);
    show(null);
    // A grid needs more tasks than are at hand.
    queue.refill().catch(() => screen || advance());
  }
  drawCounts();
}

function say(text) {
  const toast = make("span", {}, text);
  toast.addEventListener("animationend", () => toast.remove());
  element("toast").replaceChildren(toast);
}

function onNews(reply) {
  if (!settings.campaign && reply.tasks.length) return location.reload();
  if (reply.tasks.length && !queue.outbox.waiting.length) counts = { done: reply.done, left: reply.left };
  if (reply.notice && reply.notice !== store.get(`notice ${settings.campaign}`)) {
    element("notice-text").textContent = reply.notice;
    element("notice").hidden = false;
  }
  if (screen) drawCounts();
  else advance();
  element("finished").hidden = Boolean(screen || queue.outbox.waiting.length);
}

function onProblem(error) {
  element("problem").hidden = !error;
  if (!error) return screen?.tasks.forEach(preload);
  const waiting = queue.outbox.waiting.length;
  const advice = store.isSafe ? "They are safe in this browser, and will be sent." : "Keep this page open; it tries again.";
  element("problem-text").textContent = error.message + (waiting ? ` Answers not yet saved: ${waiting}. ${advice}` : "");
  element("problem-login").hidden = error.status !== 401;
}

function onRefusal(message) {
  Object.assign(element("refusal"), { hidden: false, textContent: `An answer was not saved. ${message}` });
}

function actionFor(event) {
  const key = event.key.toLowerCase();
  if (key === "backspace") return (!feedback && screen?.way.erase?.()) || goBack;
  if (key === "z") return !event.altKey && !event.shiftKey && goBack;
  if (!screen) return null;
  const switches = ways.grid ? { g: () => chooseWay(chosen === ways.grid ? "clip" : "grid") } : {};
  const keys = { ...shared.keys, ...(feedback ? { enter: advance } : { ...switches, ...screen.way.keys }) };
  return actionIn(keys, event);
}

onKey(actionFor);
element("autoplay").checked = store.get("autoplay");
element("autoplay").addEventListener("change", ({ target }) => {
  store.set("autoplay", target.checked);
  target.blur();
});
onClick("back", goBack);
onClick("finished-back", goBack);
onClick("continue", advance);
onClick("notice-read", () => {
  store.set(`notice ${settings.campaign}`, element("notice-text").textContent);
  element("notice").hidden = true;
});
for (const button of document.querySelectorAll("[data-way]")) onClick(button.id, () => chooseWay(button.dataset.way));
queue.run();
