// Shows one task's spectrogram with its axes, and plays its audio.

const element = (id) => document.getElementById(id);
const player = new Audio();
const percent = (share) => `${share * 100}%`;
const pictureOf = (task) => `/api/tasks/${task.id}/spectrogram.png`;
const chosenSpeeds = new Map();
let shown = null;

export function preload(task) {
  new Image().src = pictureOf(task);
}

export function show(task) {
  shown = task;
  player.pause();
  if (!task) return;
  element("spectrogram").src = pictureOf(task);
  element("frame").style.left = percent(task.frame[0] / task.seconds);
  element("frame").style.right = percent(1 - task.frame[1] / task.seconds);
  element("frequencies").replaceChildren(
    ...task.frequencies.map(([hz, share]) => tick(hz >= 1000 ? `${hz / 1000} kHz` : `${hz} Hz`, "bottom", share)),
  );
  element("times").replaceChildren(...times(task.seconds).map((s) => tick(`${s} s`, "left", s / task.seconds)));
  const speed = chosenSpeeds.get(task.target) ?? task.speed;
  element("speed").replaceChildren(...task.speeds.map((one) => new Option(`${one}×`, one, false, one === speed)));
  if (element("autoplay").checked) play();
}

export function play() {
  if (!shown) return;
  player.src = `/api/tasks/${shown.id}/audio.wav?speed=${element("speed").value}`;
  // Moving on before the audio has started rejects this, which is no fault.
  player.play().catch(() => {});
}

function tick(text, side, share) {
  const label = document.createElement("span");
  label.textContent = text;
  label.style[side] = percent(share);
  return label;
}

function times(seconds) {
  const decade = 10 ** Math.floor(Math.log10(seconds / 6));
  const step = [1, 2, 5, 10].map((factor) => factor * decade).find((one) => seconds / one <= 6.5);
  return Array.from({ length: Math.ceil(seconds / step - 0.3) }, (_, index) => +(index * step).toPrecision(6));
}

function followPlayer() {
  element("cursor").hidden = player.paused;
  element("cursor").style.left = percent(player.currentTime / player.duration);
  if (!player.paused) requestAnimationFrame(followPlayer);
}

player.addEventListener("playing", followPlayer);
element("play").addEventListener("click", play);
element("picture").addEventListener("click", play);
element("speed").addEventListener("change", ({ target }) => {
  chosenSpeeds.set(shown.target, +target.value);
  target.blur();
  play();
});
element("autoplay").addEventListener("change", ({ target }) => target.blur());
