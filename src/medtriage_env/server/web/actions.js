// The panel of actions. It is built once for an episode, so what is typed outlasts any refusal.

import { button, h, switcher } from "./dom.js";
import { fieldsOf } from "./fields.js";

const INSTRUCTIONS = ["task_instruction", "task_instructions", "instruction", "message"];

export const price = (form) => form.price && h("span.price", ` ${form.price}`);

export const actionOf = (form, filled) =>
  ({ ...form.fixed, ...(form.under ? { [form.under]: filled } : filled) });

/** The form that an action came from, and what was filled in. */
export function readAction(action, forms) {
  const form = forms.find(({ fixed }) =>
    Object.entries(fixed).every(([name, value]) => typeof value === "object" || action[name] === value));
  const rest = Object.entries(form?.under ? action[form.under] ?? {} : action)
    .filter(([name]) => !form || !(name in form.fixed));
  return { form, filled: Object.fromEntries(rest) };
}

/** The forms that take only a patient's number. On a board, each row has them as buttons. */
export const rowForms = (forms, observation) =>
  forms.filter(({ fields }) => observation.board && Object.keys(fields.properties).join() === "patient");

function instructions(observation) {
  const text = INSTRUCTIONS.map((name) => observation[name]).find((each) => typeof each === "string");
  const lines = text?.split("\n").filter((line) => !line.startsWith("Reply with"));
  return lines && h("details.instructions", h("summary", "Instructions"), lines.map((line) => h("p", line)));
}

/** `send(read)` takes the action that `read` gives, and tells whether it was accepted. */
export function actionPanel({ forms, observation, drawn, send, giveUp }) {
  const onRows = rowForms(forms, observation);
  const quick = [], typed = [];
  for (const form of forms.filter((each) => !onRows.includes(each))) {
    const fields = fieldsOf(form.fields, { drawn });
    const read = () => actionOf(form, fields.read());
    if (Object.values(form.fields.properties).every(({ format }) => format === "box")) {
      quick.push(button("offer", () => send(read),
        h("span", form.label, form.about && h("small", ` ${form.about}`)), price(form)));
      continue;
    }
    const onsubmit = async (event) => {
      event.preventDefault();
      if (await send(read)) element.reset();
    };
    const element = h("form", { onsubmit, "aria-label": form.label },
      form.about && h("p.muted", form.about), fields.element, h("button.primary.wide", form.label, price(form)));
    typed.push({ form, element, read });
  }
  let shown;
  const show = (index) => {
    shown = typed[index];
    for (const each of typed) each.element.hidden = each !== shown;
  };
  show(0);
  const problem = h("p.problem", { role: "alert" });
  const names = typed.map(({ form }) => [h("span", form.label), price(form)]);
  return {
    problem,
    /** The action as it stands in the open form, or null. */
    draft: () => (shown?.element.matches(":valid") ? shown.read() : null),
    children: [
      h("h2", "Your move"),
      instructions(observation),
      onRows.length > 0 && h("p.muted", "Choose a patient on the board, or let time pass."),
      quick.length > 0 && h("div.offers", quick),
      typed.length > 1 && switcher("Kind of action", names, 0, show),
      typed.map(({ element }) => element),
      problem,
      button("quiet.wide", giveUp, "Give up and see the answer"),
    ],
  };
}
