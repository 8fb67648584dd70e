// Choosing a case, and the tools above it.

import { ask } from "./api.js";
import { modelView } from "./code.js";
import { Desk } from "./desk.js";
import { byId, copy, fill, h, openSheet } from "./dom.js";
import { Episode } from "./episode.js";
import { fieldsOf } from "./fields.js";
import { drawSeed, linkTo, readLink } from "./link.js";
import { markdown } from "./markdown.js";
import { themeButton } from "./theme.js";
import { isEmpty, title } from "./words.js";

const picker = byId("picker").elements;
let tasks, defaultTask, desk, optionsSchema, loads = 0;

/** Do the work, and put the cause of any failure in `problem`. */
async function reporting(work, problem = byId("trouble")) {
  problem.textContent = "";
  try {
    await work();
  } catch (error) {
    problem.textContent = error.message;
  }
}

async function listTasks() {
  if (tasks) return;
  [{ tasks }, { default_task: defaultTask }] = await Promise.all([ask("tasks"), ask("metadata")]);
  const families = [...Map.groupBy(tasks, ({ family }) => family)];
  const link = ({ id, difficulty }) => h("li", h("a", {
    href: `?task=${id}`,
    "data-task": id,
    onclick(event) {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      choose({ task: id });
    },
  }, id, h(`span.difficulty.${difficulty}`, { role: "img", "aria-label": difficulty, title: difficulty })));
  fill(byId("tasks"), families.map(([family, own]) => h("div", h("p", title(family)), h("ul", own.map(link)))));
  fill(picker.task, families.map(([family, own]) =>
    h("optgroup", { label: title(family) }, own.map(({ id }) => h("option", id)))));
  picker.task.value = defaultTask;
}

/** A case that cannot be opened leaves the open one as it was. */
async function load(chosen, remember) {
  const number = ++loads, query = new URLSearchParams({ task: chosen.task });
  const [episode, guide, schemas] =
    await Promise.all([Episode.open(chosen), ask(`guide?${query}`), ask(`schema?${query}`)]);
  if (number !== loads) return episode.close();
  const task = tasks.find(({ id }) => id === chosen.task);
  desk?.close();
  desk = new Desk(task, guide, episode);
  optionsSchema = schemas.options;
  history[remember && linkTo(chosen) !== location.search ? "pushState" : "replaceState"](null, "", linkTo(chosen));
  for (const name of ["task", "split", "seed"]) picker[name].value = chosen[name];
  for (const link of byId("tasks").querySelectorAll("a")) link.ariaCurrent = link.dataset.task === task.id ? "page" : null;
  document.title = `${task.id}, seed ${chosen.seed} · MedTriage`;
  fill(byId("title"), task.id, h("span.tag", ` ${task.difficulty}`));
  byId("description").textContent = task.description;
  byId("open-options").hidden = isEmpty(optionsSchema.properties);
  byId("open-options").textContent = isEmpty(chosen.options) ? "What if…" : "What if… (in use)";
  byId("tools").hidden = byId("desk").hidden = false;
  byId("news").textContent = `Case ${chosen.seed} of ${task.id} is open.`;
  scrollTo(0, 0);
}

/** Open the picker's case, with these changes. What-if options last as long as the task. */
const choose = (changes) => reporting(async () => {
  await listTasks();
  const [task, split, seed] = ["task", "split", "seed"].map((name) => changes[name] ?? picker[name].value.trim());
  const options = desk?.task.id === task ? desk.episode.chosen.options : {};
  await load({ task, split, seed: seed || drawSeed(), options }, true);
});

const followLink = () => reporting(async () => {
  await listTasks();
  const chosen = readLink(defaultTask);
  if (!desk || linkTo(chosen) !== linkTo(desk.episode.chosen)) await load(chosen, false);
});

function openOptions() {
  const { chosen } = desk.episode, problem = h("p.problem", { role: "alert" });
  const fields = fieldsOf(optionsSchema, { values: chosen.options, suggestions: desk.guide.suggestions });
  const onsubmit = (event) => {
    event.preventDefault();
    reporting(async () => {
      await load({ ...chosen, options: fields.read() }, true);
      byId("sheet").close();
    }, problem);
  };
  openSheet("What if…", h("form.options", { onsubmit },
    h("p.muted", "Change a fact, and the right answer is worked out again. A blank is left as drawn."),
    fields.element, problem, h("button.primary", "Start the case again")));
}

themeButton(byId("theme"));
byId("picker").onsubmit = (event) => { event.preventDefault(); choose({}); };
picker.task.onchange = picker.split.onchange = () => choose({});
byId("next").onclick = () => choose({ seed: drawSeed() });
byId("open-options").onclick = openOptions;
byId("open-rules").onclick = () => openSheet(`How ${desk.task.id} is scored`, markdown(desk.guide.rewards));
byId("open-model").onclick = () => reporting(() => {
  openSheet("Prompt and code", modelView(desk.episode.chosen, desk.shown, desk.draft));
  if (desk.shown.length > 1) byId("sheet").querySelector(".turn:last-child").scrollIntoView({ block: "nearest" });
});
byId("copy-link").onclick = (event) => copy(new URL(linkTo(desk.episode.chosen), location).href, event.currentTarget);
byId("sheet").onmousedown = (event) => { if (event.target === byId("sheet")) byId("sheet").close(); };
addEventListener("popstate", followLink);
addEventListener("pagehide", () => desk?.episode.close());
followLink();
