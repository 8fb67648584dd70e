"""Bounds and lookups of the sequential tasks."""

from medtriage_env.agents.sequential import SetCourse
from medtriage_env.clinic.layers import LAYERS
from medtriage_env.core.task import Task
from medtriage_env.evaluation.audit.physician import complaint_key
from medtriage_env.evaluation.audit.profile import Bound, Profile, Shortcut, under_expert
from medtriage_env.tasks.sequential import SequentialTask

_BOUNDS = {
    "direct-triage": (0.82, 0.55, None),
    "investigative-triage": (0.72, 0.48, under_expert(0.15)),
    "time-critical-triage": (0.62, 0.48, under_expert(0.10)),
}


def profile(task: Task) -> Profile:
    assert isinstance(task, SequentialTask)
    expert, uninformed, half_informed = _BOUNDS[task.id]
    set_courses = [
        Shortcut("never investigate", "partial", lambda _: SetCourse(task, 0), under_expert(0.01)),
        Shortcut(
            "always investigate fully",
            "partial",
            lambda _: SetCourse(task, 2 * LAYERS),
            under_expert(0.01),
        ),
    ]
    return Profile(
        Bound(expert),
        Bound(uninformed),
        half_informed,
        clues=[("lookup on the complaint", lambda seen: complaint_key(seen.chief_complaint))],
        shortcuts=set_courses if task.hidden else (),
    )
