// Stepping through a finished play: one's own, or the expert's.

import { button, fill, h } from "./dom.js";
import { summary } from "./log.js";
import { points } from "./words.js";

/** `show(steps, byExpert)` draws a play up to a step. `attempt(work)` reports any failure. */
export function reviewPanel({ episode, forms, show, attempt }) {
  const own = episode.steps.filter(({ givenUp, observation }) => !givenUp || observation.done);
  let play = own, experts = null;
  const slider = h("input", { type: "range", min: 0, "aria-label": "Step", oninput: () => go(slider.valueAsNumber) });
  const said = h("div.said", { "aria-live": "polite" });
  const scoreOf = (steps) => h("span.price", ` ${points(steps.at(-1).observation.result.score)}`);

  function go(wanted) {
    const last = play.length - 1, at = Math.min(last, Math.max(0, wanted));
    Object.assign(slider, { max: last, value: at });
    mine.setAttribute("aria-pressed", play === own);
    theirs.setAttribute("aria-pressed", play !== own);
    stepper.hidden = said.hidden = play === own && last === 1;
    fill(said, h("span.muted", `Step ${at} of ${last}`), at ? summary(play[at], forms) : h("p", "The case as it opens."));
    show(play === own && at === last ? episode.steps : play.slice(0, at + 1), play !== own);
  }

  const mine = button("", () => { play = own; go(Infinity); }, "Your play", scoreOf(own));
  const theirs = button("", () => attempt(problem, async () => {
    if (!experts) {
      experts = await episode.expert();
      theirs.append(scoreOf(experts));
    }
    play = experts;
    go(1);
  }), "The expert’s play");
  const problem = h("p.problem", { role: "alert" });
  const stepper = h("div.stepper",
    button("", () => go(slider.valueAsNumber - 1), "Back"), slider,
    button("", () => go(slider.valueAsNumber + 1), "Next"));
  go(Infinity);
  return [h("div.switcher", { role: "group", "aria-label": "Whose play" }, mine, theirs), stepper, said, problem];
}
