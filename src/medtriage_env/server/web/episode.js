// One episode. It is a function of its case and its actions, so a lost one is played again.

import { Refusal, ask } from "./api.js";

const NOT_FOUND = 404;
const NO_ANSWER = { message: "" };

const drawId = () => `web-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
const same = (a, b) => JSON.stringify(a.observation) === JSON.stringify(b.observation);

export class Episode {
  /** `{action, observation}` for the reset and for each step. */
  steps = [];
  #id = null;
  #inDoubt = false;

  /** `chosen` is `{task, split, seed, options}`. The seed is text: a number would round it. */
  static async open(chosen) {
    const episode = new Episode();
    episode.chosen = chosen;
    episode.steps.push({ action: null, observation: (await episode.#reset()).observation });
    return episode;
  }

  get observation() {
    return this.steps.at(-1).observation;
  }

  async step(action) {
    const { observation } = await this.#ask("step", { action });
    this.steps.push({ action, observation });
    return observation;
  }

  /** Invalid actions end any episode at its lowest score. */
  async giveUp() {
    while (!this.observation.done) {
      await this.step(NO_ANSWER);
      this.steps.at(-1).givenUp = true;
    }
  }

  async expert() {
    return (await this.#ask("expert")).steps;
  }

  /** Free its place on the server, which would otherwise keep it until it expires. */
  close() {
    if (this.#id && !this.observation.done) navigator.sendBeacon(`close?episode_id=${this.#id}`);
  }

  #reset() {
    const { task, split, seed, options } = this.chosen;
    this.#id = drawId();
    const query = new URLSearchParams({ task, split, seed, text: true });
    return ask(`reset?${query}`, { body: options, episode: this.#id });
  }

  /** A step whose reply was lost may have been taken, so the episode starts afresh. */
  async #replay() {
    this.close();
    for (const step of this.steps) {
      const { action } = step;
      const reply = await (action ? ask("step", { body: { action }, episode: this.#id }) : this.#reset());
      if (!same(reply, step)) {
        throw new Refusal("The server now has another version of this task. Load the case again.", 0);
      }
    }
    this.#inDoubt = false;
  }

  async #ask(path, body) {
    const replayed = this.#inDoubt;
    if (replayed) await this.#replay();
    try {
      return await ask(path, { body, episode: this.#id });
    } catch (error) {
      this.#inDoubt = !error.status || error.status >= 500 || error.status === NOT_FOUND;
      if (error.status === NOT_FOUND && !replayed) return this.#ask(path, body);
      throw error;
    }
  }
}
