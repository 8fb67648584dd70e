// Inputs made from a JSON Schema. Each is `{element, read}`; `read` gives undefined for a blank.

import { h, newId } from "./dom.js";
import { caption, isEmpty, spelled, title } from "./words.js";

const MOST_BUTTONS = 7;
const PROSE = /reason|rationale|note/;

/** The schema without its reference, and without "or null". */
function plain(schema, root) {
  const { $ref, anyOf, ...own } = schema;
  const inner = $ref ? root.$defs[$ref.split("/").at(-1)] : anyOf?.find((each) => each.type !== "null");
  return inner ? { ...plain(inner, root), ...own } : own;
}

function choicesOf({ enum: listed, type, minimum, maximum }) {
  if (listed) return listed;
  if (type === "boolean") return [true, false];
  const count = maximum - minimum + 1;
  if (type !== "integer" || !(count <= MOST_BUTTONS)) return null;
  return Array.from({ length: count }, (_, index) => minimum + index);
}

const heading = (name, hint) => [title(name), hint && h("span.hint", ` ${hint}`)];

function choice(name, schema, choices, how) {
  const group = newId();
  const values = how.required ? choices : [...choices, undefined];
  const inputs = values.map((value) =>
    h("input", { type: "radio", name: group, required: how.required, checked: value === how.value }));
  const labels = values.map((value, index) => {
    const small = caption(name, value);
    return h(`label.${small && `level.level-${value}`}`, inputs[index],
      h("span", value === undefined ? "Not set" : title(value), small && h("small", ` ${small}`)));
  });
  return {
    element: h("fieldset.field", h("legend", heading(name, schema.description)), h("div.choices", labels)),
    read: () => values[inputs.findIndex((input) => input.checked)],
  };
}

function typed(name, schema, how) {
  const { type, minimum, maximum } = schema;
  const list = type === "array", number = type === "number" || type === "integer";
  const attributes = { id: newId(), name, required: how.required, autocomplete: "off", placeholder: schema.default };
  let input, parse = (text) => text;
  if (list || type === "object" || PROSE.test(name)) {
    input = h("textarea", { ...attributes, rows: list ? 3 : 2 });
  } else {
    const bounds = { type: "number", min: minimum, max: maximum, step: type === "integer" ? 1 : "any" };
    input = h("input", { ...attributes, ...(number && bounds) });
  }
  let hint = schema.description;
  if (number) {
    parse = Number;
    if (minimum != null && maximum != null && how.required) hint ??= `From ${minimum} to ${maximum}.`;
  } else if (list && (schema.items?.type ?? "string") === "string") {
    parse = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
    hint = `${hint ?? ""} One to a line.`.trim();
  } else if (list || type === "object") {
    parse = (text) => {
      try { return JSON.parse(text); } catch { throw new Error(`${spelled(name)} must be written as JSON.`); }
    };
    hint = `${hint ?? ""} As JSON.`.trim();
  }
  input.value = [how.value ?? []].flat().join("\n");
  const suggested = how.suggested && h("datalist", { id: newId() }, how.suggested.map((text) => h("option", text)));
  if (suggested) input.setAttribute("list", suggested.id);
  return {
    element: h("div.field", h("label", { for: input.id }, heading(name, hint)), input, suggested),
    read: () => (input.value.trim() ? parse(input.value) : undefined),
  };
}

/** The inputs of an object. `drawn` is the box on the scan, for a field whose format is "box". */
export function fieldsOf(schema, { root = schema, values, suggestions, drawn }) {
  const fields = Object.entries(schema.properties ?? {}).map(([name, given]) => {
    const own = plain(given, root), choices = choicesOf(own), value = values?.[name] ?? undefined;
    const required = Boolean(schema.required?.includes(name));
    const how = { required, value, suggested: suggestions?.[name] };
    if (own.format === "box") return [name, drawn.field(title(name))];
    if (choices) return [name, choice(name, own, choices, how)];
    if (!own.properties) return [name, typed(name, own, how)];
    const inner = fieldsOf(own, { root, values: value, drawn });
    return [name, { ...inner, element: h("fieldset.group", h("legend", title(name)), inner.element) }];
  });
  return {
    element: h("div.fields", fields.map(([, field]) => field.element)),
    read: () => Object.fromEntries(
      fields.map(([name, field]) => [name, field.read()]).filter(([, value]) => !isEmpty(value))),
  };
}
