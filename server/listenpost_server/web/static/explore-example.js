// Walking through a recording, and boxing one call in it.

import { call } from "./api.js";
import { ARROWS, BoxEditor, measuresOf } from "./box-editor.js";
import { ClipView } from "./clip-view.js";
import { element, onClick } from "./dom.js";
import { begin, say, sayFault } from "./explore-start.js";
import { play, stop, toggle } from "./player.js";
import { actionIn, onKey } from "./review-tools.js";

const form = element("place");
const fields = form.elements;
const settings = JSON.parse(form.dataset.settings);
const view = new ClipView();
const editor = new BoxEditor(view, [settings.target || "call"], { onChange, onTap: (time) => play(view, time) });
let shown = {};
let asked = 0;

const boxOf = () => (shown.clip ? (editor.boxes.at(-1) ?? shown.whole) : null);

function onChange() {
  // A new box takes the place of the old.
  if (editor.boxes?.length > 1) {
    editor.load([boxOf()]);
    return editor.select(0);
  }
  element("search").disabled = !boxOf();
  element("box-measures").textContent = boxOf() ? measuresOf(boxOf()) : "";
}

async function show(start) {
  const mine = ++asked;
  const place = { recording: fields.recording.value, channel: fields.channel.value - 1, start, seconds: +fields.seconds.value || null };
  const reply = await call("POST", "/api/explore/stretch", place).catch(sayFault);
  if (!reply || mine !== asked) return;
  stop();
  const { clip, fault } = (shown = reply);
  say(fault ?? "", true);
  fields.start.value = +shown.start.toFixed(2);
  fields.channel.max = shown.channels;
  element("channel").hidden = shown.channels === 1;
  element("stage").hidden = element("play").disabled = element("box-add").disabled = !clip;
  for (const way of ["earlier", "later"]) element(way).disabled = shown[way] === null;
  if (clip) {
    fields.seconds.placeholder = +clip.seconds.toFixed(1);
    view.show(clip);
    // A file that is no more than a call needs no box drawn, though a tighter one does better.
    const whole = { target: editor.target, verdict: "yes", start: 0, end: clip.seconds, low_hz: clip.scale[0], high_hz: clip.scale.at(-1) };
    shown.whole = shown.is_one_call ? whole : null;
    editor.load([]);
  }
  onChange();
}

async function search() {
  element("search").disabled = true;
  await begin({ ...settings, clip: shown.clip.id, box: boxOf() }).catch((error) => {
    sayFault(error);
    onChange();
  });
}

const keys = { " ": () => toggle(view), b: () => editor.add() };
for (const [key, step] of Object.entries(ARROWS)) {
  keys[key] = () => editor.nudge(...step, false);
  keys[`Shift+${key}`] = () => editor.nudge(...step, true);
}
onKey((event) => shown.clip && actionIn(keys, event));
onClick("play", keys[" "]);
onClick("box-add", keys.b);
onClick("search", search);
for (const way of ["earlier", "later"]) onClick(way, () => show(shown[way]));
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("change", ({ target }) => {
  if (target === fields.recording) [fields.start.value, fields.channel.value] = [0, 1];
  if (form.reportValidity()) show(+fields.start.value);
});
element("stage").append(view.root);
show(0);
