"""Every task, by id. A task's module is imported when it is first asked for."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from medtriage_env.core.env import Env
from medtriage_env.core.errors import unknown
from medtriage_env.core.task import Task

# Each value is "module:name" of a `Task` instance, under this package.
TASKS = {
    "vital-triage": "physician.vital_triage:TASK",
    "differential-diagnosis": "physician.diagnosis:TASK",
    "treatment-safety": "physician.treatment:TASK",
    "classic-presentations": "nurse:CLASSIC",
    "ambiguous-cases": "nurse:AMBIGUOUS",
    "masked-presentations": "nurse:MASKED",
    "direct-triage": "sequential:DIRECT",
    "investigative-triage": "sequential:INVESTIGATIVE",
    "time-critical-triage": "sequential:TIME_CRITICAL",
    "oct-easy": "eye.clinic:EASY",
    "oct-medium": "eye.clinic:MEDIUM",
    "oct-hard": "eye.clinic:HARD",
    "full-encounter": "encounter.task:TASK",
    "ed-shift": "shift.department:TASK",
}


def list_tasks() -> list[str]:
    return list(TASKS)


@cache
def _load(task_id: str) -> Task:
    module, name = TASKS[task_id].split(":")
    task: Task = getattr(import_module(f"{__package__}.{module}"), name)
    return task


def get_task(name: str) -> Task:
    """The task of that id, in which "_" and "-" are the same."""
    task_id = name.strip().lower().replace("_", "-") if isinstance(name, str) else None
    if task_id not in TASKS:
        raise unknown("task", task_id or name, TASKS)
    return _load(task_id)


def make(task: str = "vital-triage", cases: Sequence[Any] | None = None) -> Env:
    """An environment for a task. With `cases`, seed i plays the user's own `cases[i]`."""
    found = get_task(task)
    return Env(found if cases is None else found.with_cases(cases))
