// The shift's board: the beds, and a row for each patient who waits.

import { actionOf, price, rowForms } from "./actions.js";
import { h } from "./dom.js";
import { limitsAt, vitalLine } from "./vitals.js";
import { ageInWords, capital } from "./words.js";

function row(waiting, observation, guide, send) {
  const { patient, alarm, last_look_at: looked } = waiting, { minute, free_beds: free } = observation;
  const seen = looked != null, newest = Math.max(...observation.board.map((each) => each.last_look_at));
  const buttons = send && rowForms(guide.forms, observation).map((form) => {
    const kind = form.fixed.action_type;
    if (kind === (seen ? "assess" : "reassess")) return null;
    return h("button", {
      type: "button",
      onclick: () => send(() => actionOf(form, { patient })),
      disabled: kind === "bed" && !free,
      "aria-label": `${form.label} ${form.price}, patient ${patient}`,
      "data-focus": `${patient}-${kind === "bed"}`,
    }, form.label, price(form));
  });
  return h(`li.${alarm && "alarmed"}`,
    h("span.number", patient),
    h("div.who",
      h("p", h("b", capital(waiting.complaint)), alarm && h("span.critical", ` ${capital(alarm)}`)),
      h("p.details", [
        `${ageInWords(waiting.age)} ${waiting.sex}`, waiting.arrival_mode,
        `waiting ${minute - waiting.arrived_at} min`, seen ? `seen ${minute - looked} min ago` : "not assessed",
      ].map((detail) => h("span", detail)))),
    buttons && h("div.row-actions", buttons),
    seen && h("div.found",
      vitalLine(waiting.vitals, limitsAt(guide.vitals, waiting.age)),
      h("p", waiting.note),
      waiting.reassessment && h("p", h("b", "At the last look: "), waiting.reassessment),
      h("details", { open: looked === newest }, h("summary", "History"), h("p", capital(waiting.history)))));
}

export function board(observation, guide, send) {
  const { board: rows, beds, free_beds: free } = observation;
  return h("div.board",
    h("ul.beds", { "aria-label": "Beds" }, Array.from({ length: beds }, (_, bed) =>
      (bed < free ? h("li.free", "Free bed") : h("li", "Taken")))),
    rows.length ? h("ul.rows", { "aria-label": "Waiting" }, rows.map((each) => row(each, observation, guide, send)))
      : h("p.empty", "Nobody is waiting."));
}
