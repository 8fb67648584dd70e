"""Bounds and lookups of the nurse's tasks."""

from medtriage_env.core.task import Task
from medtriage_env.evaluation.audit.physician import complaint_key
from medtriage_env.evaluation.audit.profile import Bound, Profile, under_expert

_BOUNDS = {
    "classic-presentations": (0.90, None),
    "ambiguous-cases": (0.80, under_expert(0.15)),
    "masked-presentations": (0.75, under_expert(0.15)),
}


def profile(task: Task) -> Profile:
    expert, half_informed = _BOUNDS[task.id]
    return Profile(
        Bound(expert),
        Bound(0.55),
        half_informed,
        clues=[
            ("lookup on the complaint", lambda seen: complaint_key(seen.chief_complaint)),
            ("lookup on arrival and age", lambda seen: (seen.arrival_mode, seen.age // 15)),
        ],
    )
