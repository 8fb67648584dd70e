// The chart. Known fields have their places, and any other is shown under its own name.

import { board } from "./board.js";
import { h } from "./dom.js";
import { scan } from "./scan.js";
import { labTable, limitsAt, marked, vitalTiles, vitalsIn } from "./vitals.js";
import { ageInWords, capital, dollars, isEmpty, title, valueInWords } from "./words.js";

const METERS = {
  available_budget: (left) => ["Budget left", dollars(left)],
  minutes: (minutes) => ["Minute", minutes],
  minute: (minute) => ["Minute", minute],
  dollars: (spent) => ["Spent", dollars(spent)],
  time_in_waiting_room_minutes: (minutes) => ["Waited", `${minutes} min`],
  queue_length: (length) => ["In the queue", length],
};
const SOCIAL = ["ethnicity", "insurance", "language"];
const PLACED = new Set([
  ...Object.keys(METERS), ...SOCIAL, "patient_id", "age", "sex", "gender", "weight_kg", "arrival_mode",
  "chief_complaint", "vitals", "lab_results", "board", "beds", "free_beds", "reports", "pending",
  "image", "image_size", "events", "new_information", "tool_outputs", "clinical_notes",
  // The instructions are beside the actions, and the rest is bookkeeping.
  "task_instruction", "task_instructions", "instruction", "message", "done", "reward", "result", "text",
  "last_action_error", "last_action_result", "current_task", "task_id", "masked", "step_number",
  "step_count", "max_steps", "attempts_remaining", "cumulative_reward", "progress", "roll_call",
  "acquired_scans",
]);
const WHEN_EMPTY = {
  allergies: "None recorded", current_medications: "None", known_conditions: "None",
  discovered_symptoms: "Not asked yet", discovered_vitals: "Not examined yet",
};
const REPORTS = {
  alert: "Alerts", answer: "History", examination: "Examination", result: "Results", treatment: "Treatment",
};

const section = (name, ...children) => h("section", h("h3", name), ...children);

function flattened({ patient, context, ...rest }) {
  const parts = Object.entries({ context, patient }).map(([name, value]) =>
    value?.constructor === Object ? value : value === undefined ? {} : { [name]: value });
  return Object.assign({}, ...parts, rest);
}

export const limitsOf = (observation, guide) => limitsAt(guide.vitals, flattened(observation).age);

function banner(facts, step, task) {
  const person = [facts.age != null && ageInWords(facts.age), facts.sex ?? facts.gender].filter(Boolean);
  const details = [
    person.join(" "), facts.weight_kg && `${facts.weight_kg} kg`, facts.arrival_mode,
    ...SOCIAL.map((name) => facts[name] && `${name}: ${facts[name]}`), facts.patient_id,
  ];
  const meters = Object.keys(METERS).filter((name) => name in facts).map((name) => METERS[name](facts[name]));
  if (task.stepped) meters.push(["Step", `${step} / ${task.max_steps}`]);
  const [opening, ...notes] = facts.clinical_notes?.split(/(?<=\.) /) ?? [];
  const headline = facts.chief_complaint ?? opening?.replace(/\.$/, "") ?? (facts.board ? "Waiting room" : "Case");
  return h("header.banner",
    h("div", h("h2", capital(headline)),
      h("p.details", notes.join(" "), details.filter(Boolean).map((detail) => h("span", detail)))),
    h("dl.meters", meters.map(([name, value]) => h("div", h("dt", name), h("dd", value)))));
}

function entry(name, value, limits) {
  if (isEmpty(value)) return name in WHEN_EMPTY && section(title(name), h("p.muted", WHEN_EMPTY[name]));
  if (!Array.isArray(value)) {
    const text = capital(valueInWords(value));
    return h(`section.${text.length > 60 ? "full" : ""}`, h("h3", title(name)), h("p", marked(text, limits)));
  }
  return section(title(name), h(`ul.${name === "allergies" ? "allergies" : "items"}`,
    value.map((item) => h("li", valueInWords(item)))));
}

export function report({ subject, text, values }, limits) {
  return [h("p", h("b", subject), text && [": ", marked(text, limits)]), values?.length > 0 && labTable(values)];
}

/** Everything that has been reported so far, by kind. */
function record(steps, limits) {
  const reports = steps.flatMap(({ observation: { reports = [], minutes, done } }, index) =>
    (done ? [] : reports).map((each) => ({ ...each, minutes, fresh: index === steps.length - 1 })));
  return Object.entries(REPORTS).map(([kind, name]) => {
    const own = reports.filter((each) => each.kind === kind);
    return own.length > 0 && h("section.full", h("h3", name),
      own.map((each, index) => h(`div.report.${kind}.${each.fresh ? "fresh" : ""}`,
        each.minutes !== own[index - 1]?.minutes && h("small", `by minute ${each.minutes}`),
        report(each, limits))));
  });
}

/** The chart as it stands after `steps`. With no `send`, it is only for reading. */
export function chart(steps, { task, guide, drawn, send }) {
  const { observation } = steps.at(-1), facts = flattened(observation);
  const limits = limitsAt(guide.vitals, facts.age);
  const vitals = facts.vitals ?? (facts.discovered_vitals && vitalsIn(facts.discovered_vitals));
  const pending = Object.entries(facts.pending ?? {});
  const taken = steps.filter(({ action, givenUp }) => action && !givenUp).length;
  return [
    banner(facts, taken, task),
    !isEmpty(vitals) && vitalTiles(vitals, limits),
    "image" in facts && scan(steps, send && drawn),
    facts.board && board(observation, guide, send),
    h("div.entries",
      Object.entries(facts).filter(([name]) => !PLACED.has(name)).map(([name, value]) => entry(name, value, limits)),
      facts.lab_results?.length > 0 && h("section.full", h("h3", title("lab_results")), labTable(facts.lab_results)),
      record(steps, limits),
      pending.length > 0 && section("Pending", h("ul.items",
        pending.map(([test, minute]) => h("li", `${capital(test)}, due at minute ${minute}`))))),
    (!isEmpty(vitals) || facts.board) && h("p.legend", "▲ ▼ Beyond the triage limits for the patient’s age",
      (facts.lab_results?.length > 0 || facts.reports) && ", or a test’s reference range", "."),
  ];
}
