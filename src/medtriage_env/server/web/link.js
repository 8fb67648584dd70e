// The address of a case.

const SEEDS = 1_000_000;

export const drawSeed = () => String(Math.floor(Math.random() * SEEDS));

export function linkTo({ task, split, seed, options }) {
  const query = new URLSearchParams({ task, seed });
  if (split !== "train") query.set("split", split);
  if (Object.keys(options).length) query.set("options", JSON.stringify(options));
  return `?${query}`;
}

export function readLink(defaultTask) {
  const query = new URLSearchParams(location.search);
  let options = null;
  try {
    options = JSON.parse(query.get("options") ?? "{}");
  } catch {}
  if (options?.constructor !== Object) throw new Error("This link is damaged: its options are not a JSON object.");
  return {
    task: query.get("task")?.trim().toLowerCase().replaceAll("_", "-") || defaultTask,
    split: query.get("split") || "train",
    seed: query.get("seed") || drawSeed(),
    options,
  };
}
