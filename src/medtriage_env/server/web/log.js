// The steps so far, newest first, each with what it brought.

import { readAction } from "./actions.js";
import { limitsOf, report } from "./chart.js";
import { h } from "./dom.js";
import { marked } from "./vitals.js";
import { isEmpty, points, title, valueInWords } from "./words.js";

const CHOICE = /^[a-z]+(_[a-z]+)*$/;

/** A value of an action. Words that a person typed are left as they are. */
export function given(form, name, value) {
  const schema = JSON.stringify(form?.fields.properties[name] ?? {});
  return schema.includes('"enum"') && CHOICE.test(value) ? title(value) : valueInWords(value);
}

export function summary({ action, givenUp }, forms) {
  if (givenUp) return h("p", h("b", "Gave up"));
  if (typeof action === "string") return h("p", action);
  const { form, filled } = readAction(action, forms);
  const parts = Object.entries(filled).filter(([, value]) => !isEmpty(value)).map(([name, value]) =>
    (typeof value === "number" ? `${title(name)} ${value}` : given(form, name, value)));
  return h("p", h("b", form?.label ?? "Action"), " ", parts.join(" · "));
}

function news(observation, guide) {
  if (observation.last_action_error) return h("p.refused", observation.last_action_error);
  if (observation.done) return h("p", `Scored ${points(observation.result.score)}.`);
  const limits = limitsOf(observation, guide);
  if (observation.reports?.length) return observation.reports.map((each) => report(each, limits));
  const lines = observation.events ?? observation.tool_outputs?.slice(-1)
    ?? (observation.new_information ?? observation.last_action_result ?? "").split("\n");
  return lines.filter(Boolean).map((line) => h("p", marked(line, limits)));
}

export function log(steps, guide) {
  const taken = steps.filter(({ action, givenUp, observation }) => action && (!givenUp || observation.done));
  const items = taken.map((step, index) => h("li",
    h("span.number", index + 1),
    h("div", summary(step, guide.forms), !step.givenUp && h("div.brought", news(step.observation, guide)))));
  // A lone last step is in the result already.
  return items.length > (steps.at(-1).observation.done ? 1 : 0)
    && [h("h2", "Steps"), h("ol.steps", { reversed: true, tabindex: 0, "aria-label": "Steps, newest first" }, items.reverse())];
}
