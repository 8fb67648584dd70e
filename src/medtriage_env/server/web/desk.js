// One open case: its chart, its actions and, at the end, its result and review.

import { actionPanel } from "./actions.js";
import { chart } from "./chart.js";
import { byId, fill } from "./dom.js";
import { log } from "./log.js";
import { result } from "./result.js";
import { reviewPanel } from "./review.js";
import { Drawn } from "./scan.js";

function section(id, children) {
  fill(byId(id), children);
  byId(id).hidden = !children;
}

export class Desk {
  /** The steps on show, which in a review may be the expert's. */
  shown = [];
  #drawn = new Drawn();
  #busy = false;
  #closed = false;
  #panel;

  constructor(task, guide, episode) {
    Object.assign(this, { task: { ...task, stepped: guide.forms.length > 1 }, guide, episode });
    this.#panel = actionPanel({
      forms: guide.forms,
      observation: episode.observation,
      drawn: this.#drawn,
      send: this.#send,
      giveUp: () => this.#move(() => episode.giveUp()),
    });
    section("actions", this.#panel.children);
    section("review", null);
    this.#show(episode.steps, false);
  }

  get draft() {
    return this.episode.observation.done ? null : this.#panel.draft();
  }

  close() {
    this.#closed = true;
    this.episode.close();
  }

  #send = (read) => this.#move(async () => {
    const { last_action_error: refusal } = await this.episode.step(read());
    if (refusal) throw new Error(`Refused, and a step was used. ${refusal}`);
  });

  /** One request at a time. Tells whether the work succeeded. */
  #attempt = async (problem, work) => {
    if (this.#busy) return false;
    this.#busy = byId("desk").ariaBusy = true;
    problem.textContent = "";
    try {
      await work();
      return true;
    } catch (error) {
      problem.textContent = error.message;
      problem.scrollIntoView({ block: "nearest" });
      return false;
    } finally {
      this.#busy = byId("desk").ariaBusy = false;
    }
  };

  #move(work) {
    const { episode } = this, before = episode.steps.length;
    return this.#attempt(this.#panel.problem, () => work().finally(() => {
      if (this.#closed || episode.steps.length === before) return;
      if (episode.observation.done) return this.#end();
      const focus = document.activeElement.dataset.focus;
      this.#show(episode.steps, false);
      if (focus) this.#refocus(focus);
      byId("news").textContent = episode.observation.text;
    }));
  }

  /** The board is drawn anew, and the keyboard keeps its place on it. */
  #refocus(key) {
    const buttons = [...byId("chart").querySelectorAll("[data-focus]:enabled")];
    const next = buttons.find(({ dataset }) => dataset.focus === key) ?? buttons[0];
    (next ?? byId("actions").querySelector("button")).focus({ preventScroll: true });
  }

  #end() {
    const { episode, guide: { forms } } = this;
    section("actions", null);
    section("review", reviewPanel({ episode, forms, show: this.#show, attempt: this.#attempt }));
    byId("result").querySelector("h2").focus({ preventScroll: true });
    byId("review").scrollIntoView({ block: "nearest" });
    byId("result").scrollIntoView({ block: "nearest" });
  }

  #show = (steps, byExpert) => {
    if (this.#closed) return;
    const { task, guide } = this, send = this.episode.observation.done ? null : this.#send;
    this.shown = steps;
    section("chart", chart(steps, { task, guide, drawn: this.#drawn, send }));
    const { done } = steps.at(-1).observation;
    section("result", done && result(steps, guide.forms, byExpert));
    section("log", log(steps, guide));
  };
}
