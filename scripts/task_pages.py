"""Write a page for each task under docs/tasks/, and the README's table, from the code.

With --check, write nothing and fail if any is stale.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import medtriage_env as mt
from medtriage_env.agents.baselines import baseline
from medtriage_env.agents.registry import make_agent
from medtriage_env.core.task import Task
from medtriage_env.core.types import Observation

ROOT = Path(__file__).parent.parent
SEED, SHOWN_STEPS = 7, 6
TABLE = re.compile(r"(?<=<!-- baselines -->\n).*?(?=<!-- /baselines -->)", re.DOTALL)


def kind(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    """A JSON schema in a few words."""
    if "$ref" in schema:
        inner = definitions[schema["$ref"].rpartition("/")[2]]
        if "properties" in inner:
            return "an object of " + ", ".join(f"`{name}`" for name in inner["properties"])
        return kind(inner, definitions)
    if "anyOf" in schema:
        return " or ".join(kind(each, definitions) for each in schema["anyOf"])
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "maximum" in schema:
        return f"{schema['type']}, {schema.get('minimum', 0):g} to {schema['maximum']:g}"
    if schema.get("type") == "array" and "items" in schema:
        return f"list, each {kind(schema['items'], definitions)}"
    return {"string": "text", "array": "list"}.get(
        schema.get("type", ""), schema.get("type", "any")
    )


def field_table(model: type[BaseModel], names: list[str]) -> str:
    schema = model.model_json_schema()
    rows = [
        f"| `{name}` | {kind(field, schema.get('$defs', {}))}"
        + (f". {field['description']}" if "description" in field else "")
        + " |"
        for name in names
        for field in [schema["properties"][name]]
    ]
    return "\n".join(["| Field | Holds |", "|---|---|", *rows])


def example(task: Task) -> str:
    """One episode's start and end. The oracle reads scans, since pixels differ between machines."""
    env, expert, blocks = mt.make(task.id), make_agent("expert", task.id), []
    observation = env.reset(seed=SEED)
    purchases = iter(task.purchases[0])
    while observation.result is None:
        action = (next(purchases, None) or env.answer()) if task.blocks else expert(observation)
        blocks.append(
            f"```text\n{observation.to_text()}\n```\n\n```json\n{json.dumps(action)}\n```"
        )
        observation = env.step(action)
    if len(blocks) > SHOWN_STEPS:
        blocks[SHOWN_STEPS - 1 : -1] = [f"And {len(blocks) - SHOWN_STEPS} steps later:"]
    result = observation.result
    return "\n\n".join([*blocks, f"Score {result.score:.2f}. {result.explanation}"])


def page(task: Task) -> str:
    audit = baseline(task.id)
    scores = [f"| {row.agent} | {row.kind} | {row.score:.3f} | {row.bound} |" for row in audit.rows]
    seen = [
        name for name in task.observation_type.model_fields if name not in Observation.model_fields
    ]
    options = ", ".join(f"`{name}`" for name in ("seed", "split", *task.options_type.model_fields))
    sections = [
        f"# {task.id}",
        "<!-- Written by scripts/task_pages.py. -->",
        task.description,
        f"Version {task.version}, {task.difficulty}, at most {task.max_steps} steps. "
        f"Options of `reset`: {options}. [The rules of all tasks](../tasks.md) apply.",
        f"## What the agent sees: `{task.observation_type.__name__}`",
        field_table(task.observation_type, seen),
        f"## What it may do: `{task.action_type.__name__}`",
        field_table(task.action_type, list(task.action_fields or task.action_type.model_fields)),
        "## Reward",
        task.rewards.strip(),
        f"## Example: seed {SEED} of `train`",
        example(task),
        "## Audit",
        f"Mean of {audit.episodes:,} `validation` episodes, from [`medtriage check`](../audit.md).",
        "\n".join(["| Agent | Kind | Score | Bound |", "|---|---|---|---|", *scores]),
    ]
    return "\n\n".join(sections) + "\n"


def summary(tasks: list[Task]) -> str:
    rows = [
        f"| [`{task.id}`](docs/tasks/{task.id}.md) | {audit.oracle:.2f} | {audit.expert:.2f} "
        f"| {audit.constant:.2f} | {audit.uninformed:.2f} |\n"
        for task in tasks
        for audit in [baseline(task.id)]
    ]
    header = (
        "| Task | Oracle | Expert | Constant | Best uninformed shortcut |\n|---|---|---|---|---|\n"
    )
    return header + "".join(rows)


def main() -> int:
    tasks = [mt.make(task_id).task for task_id in mt.list_tasks()]
    pages = {ROOT / "docs" / "tasks" / f"{task.id}.md": page(task) for task in tasks}
    readme = ROOT / "README.md"
    pages[readme] = TABLE.sub(summary(tasks), readme.read_text(encoding="utf-8"))
    stale = [
        p for p, text in pages.items() if not p.exists() or p.read_text(encoding="utf-8") != text
    ]
    if "--check" in sys.argv:
        for path in stale:
            print(f"{path.relative_to(ROOT)} is stale: run python scripts/task_pages.py")
        return int(bool(stale))
    for path in stale:
        path.parent.mkdir(exist_ok=True)
        path.write_text(pages[path], encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
