// What the three ways share: playback, the note, "another species", and asking the lead.

import { call } from "./api.js";
import { clamp, element, onClick } from "./dom.js";
import { chooseSpeed, play, speedOf, toggle } from "./player.js";

/** What a key press asks for, unless it is meant for a field or a button. */
export function onKey(actionFor) {
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
    const isPressing = [" ", "Enter"].includes(event.key) && event.target.closest("button, a, summary, input");
    const action = !isTyping && !isPressing && actionFor(event);
    if (!action) return;
    event.preventDefault();
    // A held key would answer clips that nobody has looked at.
    if (!event.repeat || event.key.startsWith("Arrow")) action();
  });
}

export function actionIn(keys, event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey) return null;
  return (event.shiftKey && keys[`Shift+${key}`]) || keys[key];
}

/** `current()` gives the way on screen. */
export function tools(current) {
  const task = () => current().view().task;
  const playOrStop = () => toggle(current().view(), current().playFrom?.() ?? 0);
  const [note, speed, species] = ["note", "speed", "species"].map(element);
  let onSpecies = null;

  function refresh() {
    note.value = task().note ?? "";
    const { speeds } = task();
    if ([...speed.options].map((one) => one.value).join() !== speeds.join()) {
      speed.replaceChildren(...speeds.map((one) => new Option(`${one}×`, one)));
    }
    speed.value = speedOf(task());
  }

  function setSpeed(value) {
    chooseSpeed(task(), value);
    refresh();
    play(current().view(), current().playFrom?.() ?? 0);
  }

  function stepSpeed(by) {
    const { speeds } = task();
    setSpeed(speeds[clamp(speeds.indexOf(speedOf(task())) + by, 0, speeds.length - 1)]);
  }

  onClick("play", playOrStop);
  speed.addEventListener("change", () => {
    setSpeed(+speed.value);
    speed.blur();
  });
  note.addEventListener("input", () => (task().note = note.value));
  note.addEventListener("keydown", ({ key }) => ["Enter", "Escape"].includes(key) && note.blur());
  element("species-form").addEventListener("submit", (event) => {
    event.preventDefault();
    element("species-dialog").close();
    species.blur();
    onSpecies(species.value.trim());
  });
  onClick("species-cancel", () => element("species-dialog").close());
  element("species-dialog").addEventListener("close", () => document.activeElement.blur());

  element("ask")?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const form = event.target;
    try {
      await call("POST", form.action, { text: form.elements.text.value, task: element("task").hidden ? null : task().id });
      form.reset();
      document.activeElement.blur();
      element("ask-status").textContent = "Sent. The reply will be in the guide.";
    } catch (error) {
      element("ask-status").textContent = error.message;
    }
  });

  return {
    refresh,
    askSpecies(then) {
      onSpecies = then;
      element("species-dialog").showModal();
      species.select();
    },
    keys: { " ": playOrStop, "[": () => stepSpeed(-1), "]": () => stepSpeed(1), m: () => note.focus() },
  };
}
