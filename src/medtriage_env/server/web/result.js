// The end of an episode: the score and its parts, the right answer and why.

import { readAction } from "./actions.js";
import { button, byId, h, percent } from "./dom.js";
import { given } from "./log.js";
import { isEmpty, points, spelled, title } from "./words.js";

const GOOD = 0.7, POOR = 0.35;
const OF_GIVING_UP = ["invalid_action", "too_many_invalid_actions", "out_of_steps"];

/** Each bar starts where the one above it ends, on a track that is a full score long. */
function parts(earned) {
  let sum = 0;
  return h("dl.parts", Object.entries(earned).map(([name, value]) => {
    const style = { marginLeft: percent(Math.min(sum, sum + value)), width: percent(Math.abs(value)) };
    sum += value;
    return h(`div.${value < 0 ? "lost" : ""}`,
      h("dt", title(name)), h("dd.bar", h("span", { style })), h("dd", points(value)));
  }));
}

function answerTable(last, forms, who) {
  const { form, filled } = readAction(last.observation.result.answer, forms);
  const sent = readAction(last.action, forms);
  const compared = !last.givenUp && sent.form === form;
  const rows = Object.entries(filled).filter(([, value]) => !isEmpty(value)).map(([name, value]) => {
    const cell = (kind, shown) => h(`td.${kind}`, h("small", `${title(name)} `), given(form, name, shown) || "–");
    return h("tr", compared && cell("sent", sent.filled[name]), cell("right", value));
  });
  const heads = [compared && who, "Right answer"].map((head) => head && h("th", { scope: "col" }, head));
  return rows.length > 0 && h("table.verdict", h("thead", h("tr", heads)), h("tbody", rows));
}

export function result(steps, forms, byExpert) {
  const last = steps.at(-1), { result: graded, board } = last.observation, { score } = graded;
  const flags = graded.flags.filter((flag) => !(last.givenUp && OF_GIVING_UP.includes(flag)));
  return [
    h(`h2.score.${score >= GOOD ? "good" : score < POOR ? "poor" : ""}`, { tabindex: -1 },
      h("span", byExpert ? "The expert’s score " : "Your score "), h("b", points(score))),
    flags.length > 0 && h("ul.flags", flags.map((flag) => h("li", spelled(flag)))),
    !last.givenUp && !isEmpty(graded.parts) && parts(graded.parts),
    !board && answerTable(last, forms, byExpert ? "Expert" : "You"),
    h("h3", "Why"),
    h("div.why", graded.explanation.split("\n").map((line) => h("p", line))),
    graded.unseen && h("p.muted", "Only the test split draws this kind of case."),
    button("primary", () => byId("next").click(), "Another case"),
  ];
}
