"""Which tasks have a numeric view. Those that need free text have none."""

from medtriage_env.agents.numeric import NurseView, PhysicianView, SequentialView, View
from medtriage_env.agents.numeric_eye import EyeView
from medtriage_env.core.errors import BadRequest
from medtriage_env.tasks.registry import get_task, list_tasks

# By a task's id, or else its family.
_VIEWS: dict[str, type[View]] = {
    "vital-triage": PhysicianView,
    "nurse": NurseView,
    "sequential": SequentialView,
    "eye": EyeView,
}


def numeric_tasks() -> list[str]:
    return [name for name in list_tasks() if name in _VIEWS or get_task(name).family in _VIEWS]


def view_of(task_id: str) -> type[View]:
    task = get_task(task_id)
    if view := _VIEWS.get(task.id) or _VIEWS.get(task.family):
        return view
    raise BadRequest(
        f"{task.id} is answered in words, and has no numeric view. These have one: "
        f"{', '.join(numeric_tasks())}."
    )
