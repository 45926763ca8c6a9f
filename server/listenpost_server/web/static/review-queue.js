// Keeps tasks coming and answers going, behind the person's back, so that no key press waits for the network.

import { call, Refusal, sleep } from "./api.js";
import { preload } from "./clip-view.js";
import { Outbox } from "./outbox.js";

const RENEW_S = 100;
const IDLE_S = 600;
const POLL_S = 3;

export class Queue {
  /** `page` has `ahead()`, `onNews(reply)`, `onProblem(error)` and `onRefusal(message)`. */
  constructor(settings, store, page) {
    Object.assign(this, { settings, page, tasks: [], taken: new Set(), lastAsked: 0, lastActive: Date.now() });
    this.outbox = new Outbox(store, settings.person);
    this.wake = () => {};
    for (const type of ["keydown", "pointerdown", "online", "pageshow"]) addEventListener(type, () => this.#stir());
    addEventListener("beforeunload", (event) => this.outbox.waiting.length && !store.isSafe && event.preventDefault());
    addEventListener("pagehide", () => {
      // Others need not wait for the tasks of someone who has left.
      if (settings.campaign && !this.outbox.waiting.length) navigator.sendBeacon(`/api/tasks/give-back?campaign=${settings.campaign}`);
      this.lastAsked = 0;
    });
  }

  /** Practice items come one at a time. */
  take(count) {
    const practice = this.tasks.findIndex((task) => task.practice);
    const tasks = this.tasks.splice(0, practice < 0 ? count : Math.min(count, practice || 1));
    for (const task of tasks) this.taken.add(task.id);
    return tasks;
  }

  putBack(tasks) {
    for (const task of tasks) this.taken.delete(task.id);
    this.tasks.unshift(...tasks);
  }

  answer(task, answer) {
    const reply = this.outbox.add(task.id, answer);
    this.wake();
    return reply;
  }

  async run() {
    while (true) {
      try {
        await this.outbox.send(this.page.onRefusal);
        const isShort = this.tasks.length < this.page.ahead() / 2;
        const isDue = Date.now() - this.lastAsked > RENEW_S * 1000;
        // The seats of someone who has walked away are left to lapse.
        if ((isShort || isDue) && Date.now() - this.lastActive < IDLE_S * 1000) await this.refill();
        this.page.onProblem(null);
        if (!this.outbox.waiting.length) await this.#rest(POLL_S);
      } catch (error) {
        this.page.onProblem(error instanceof Refusal ? error : new Error("The server cannot be reached."));
        await this.#rest(2);
      }
    }
  }

  async refill() {
    const reply = await call("POST", "/api/tasks/next", { campaign: this.settings.campaign, count: this.page.ahead() }, 20);
    const known = new Map(this.tasks.map((task) => [task.id, task]));
    this.tasks = reply.tasks.filter((task) => !this.taken.has(task.id)).map((task) => known.get(task.id) ?? task);
    this.tasks.forEach(preload);
    this.lastAsked = Date.now();
    this.page.onNews(reply);
  }

  #rest(seconds) {
    return Promise.race([sleep(seconds), new Promise((resolve) => (this.wake = resolve))]);
  }

  #stir() {
    const wasIdle = Date.now() - this.lastActive > IDLE_S * 1000;
    this.lastActive = Date.now();
    if (wasIdle || !this.lastAsked) this.wake();
  }
}
