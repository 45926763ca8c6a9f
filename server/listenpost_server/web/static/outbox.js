// Answers wait here, and in the browser's storage, until the server has them. Closing the page loses none.

import { call, Refusal } from "./api.js";

const PATIENCE_S = 20;

export class Store {
  constructor(name) {
    this.prefix = `${name} `;
    // False once the browser has refused to store, as some do in private windows.
    this.isSafe = true;
  }

  /** Without a value, forgets the key. */
  set(key, value) {
    this.#attempt(() =>
      value === undefined ? localStorage.removeItem(this.prefix + key) : localStorage.setItem(this.prefix + key, JSON.stringify(value)),
    );
  }

  get(key) {
    return this.#attempt(() => JSON.parse(localStorage.getItem(this.prefix + key)));
  }

  keys(start) {
    const all = this.#attempt(() => Object.keys(localStorage)) ?? [];
    return all.filter((key) => key.startsWith(this.prefix + start)).map((key) => key.slice(this.prefix.length));
  }

  #attempt(action) {
    try {
      return action();
    } catch {
      this.isSafe = false;
      return null;
    }
  }
}

export class Outbox {
  constructor(store, person) {
    this.store = store;
    this.person = person;
    this.last = 0;
    this.waiting = store.keys("answer ").sort().map((key) => ({ key, ...store.get(key) }));
  }

  /** Resolves with the server's reply. */
  add(task, answer) {
    // A key for each answer, so that two tabs never overwrite each other's.
    this.last = Math.max(this.last + 1, Date.now());
    const key = `answer ${this.last} ${task}`;
    this.store.set(key, { task, answer });
    return new Promise((resolve) => this.waiting.push({ key, task, answer, resolve }));
  }

  /** In order. Throws if one must be tried again, and tells `onRefusal` of one that never can be stored. */
  async send(onRefusal) {
    while (this.waiting.length) {
      const { key, task, answer, resolve } = this.waiting[0];
      try {
        // Another tab may have sent it, and then a newer answer, since this one read it.
        const isSent = this.store.isSafe && !resolve && !this.store.get(key);
        const reply = isSent || (await call("POST", `/api/tasks/${task}/answer?by=${this.person}`, answer, PATIENCE_S));
        resolve?.(reply);
      } catch (error) {
        if (!(error instanceof Refusal && [400, 404, 413, 422].includes(error.status))) throw error;
        onRefusal(error.message);
      }
      this.waiting.shift();
      this.store.set(key);
    }
  }
}
