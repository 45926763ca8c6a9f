// The page's one audio player. Pitch changes with speed, which is what brings whales and bats into hearing.

const audio = new Audio();
const fetched = new Map();
// By the speed that a clip starts with, so that a choice made for whales is not applied to birds.
const chosenSpeeds = new Map();
const KEPT = 8;
let playing = null;

export const speedOf = (task) => (task.speeds.includes(chosenSpeeds.get(task.speed)) ? chosenSpeeds.get(task.speed) : task.speed);
export const chooseSpeed = (task, speed) => chosenSpeeds.set(task.speed, speed);

/** As a blob, since a browser can seek in that. */
export function fetchAudio(task) {
  const path = `${task.audio}&speed=${speedOf(task)}`;
  if (!fetched.has(path)) {
    const address = fetch(path).then(async (response) => {
      if (!response.ok) throw new Error("The audio cannot be loaded.");
      return URL.createObjectURL(await response.blob());
    });
    address.catch(() => fetched.delete(path));
    fetched.set(path, address);
  }
  const address = fetched.get(path);
  if (fetched.size > KEPT) {
    const [oldest, unused] = [...fetched].find(([other]) => other !== path);
    fetched.delete(oldest);
    unused.then(URL.revokeObjectURL, () => {});
  }
  return address;
}

/** From and to are seconds of the clip. */
export async function play(view, from = 0, to = Infinity) {
  stop();
  const mine = (playing = { view, to, speed: speedOf(view.task) });
  try {
    const address = await fetchAudio(view.task);
    if (playing !== mine) return;
    audio.src = address;
    audio.currentTime = from / mine.speed;
    await audio.play();
    follow(mine);
  } catch {
    // Offline, or the person moved on before it began. The next press tries again.
    if (playing === mine) stop();
  }
}

export function stop() {
  audio.pause();
  playing?.view.setCursor(null);
  playing = null;
}

export const toggle = (view, ...span) => (playing?.view === view ? stop() : play(view, ...span));

function follow(mine) {
  if (playing !== mine) return;
  const time = audio.currentTime * mine.speed;
  if (audio.paused || time >= mine.to) return stop();
  mine.view.setCursor(time / mine.view.task.seconds);
  requestAnimationFrame(() => follow(mine));
}
