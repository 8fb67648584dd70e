// What a model reads at a step, and the Python and curl that lead there.

import { button, copy, fill, h, switcher } from "./dom.js";

function python(value) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(python).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value).map(([key, part]) => `${python(key)}: ${python(part)}`).join(", ")}}`;
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const server = () => new URL(".", location.href).href.replace(/\/$/, "");

function inPython({ task, split, seed, options }, actions) {
  const more = Object.entries(options).map(([name, value]) => `, ${name}=${python(value)}`).join("");
  return [
    "from medtriage_env import MedTriageEnv",
    "",
    `with MedTriageEnv(base_url=${python(server())}).sync() as env:`,
    `    result = env.reset(task=${python(task)}, split=${python(split)}, seed=${seed}${more})`,
    ...actions.map((action) => `    result = env.step(${python(action)})`),
    "    print(result.observation.to_text(), result.reward)",
  ].join("\n");
}

function inCurl({ task, split, seed, options }, actions) {
  const post = (path, body) =>
    `curl -s ${quoted(`${server()}/${path}`)} -H "X-Episode-Id: $EPISODE" \\\n  -d ${quoted(JSON.stringify(body))}`;
  return [
    'EPISODE="curl-$$-$RANDOM"',
    post(`reset?${new URLSearchParams({ task, split, seed, text: true })}`, options),
    ...actions.map((action) => post("step", { action })),
  ].join("\n");
}

function transcript(steps) {
  return steps.map(({ action, observation }) => [
    action && h("div.turn.assistant", h("h3", "The model replies"), h("pre", JSON.stringify(action))),
    h("div.turn", h("h3", "The model reads"),
      observation.image && h("img", { src: observation.image, alt: "The image that comes with this message" }),
      h("pre", observation.text)),
  ]);
}

/** `draft` is the action in the open form, which the code then takes as its last step. */
export function modelView(chosen, steps, draft) {
  const actions = [...steps.map(({ action }) => action), draft].filter(Boolean);
  const listing = (text) => [h("pre.code", text), button("", (event) => copy(text, event.currentTarget), "Copy")];
  const views = [() => transcript(steps), () => listing(inPython(chosen, actions)), () => listing(inCurl(chosen, actions))];
  const view = h("div.view", views[0]());
  return [switcher("View", ["What a model reads", "Python", "curl"], 0, (index) => fill(view, views[index]())), view];
}
