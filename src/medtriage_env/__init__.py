"""Clinical reinforcement-learning environments with unlimited patients."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medtriage_env.client import MedTriageEnv
    from medtriage_env.clinic.catalog import list_conditions
    from medtriage_env.clinic.reading import find_conditions, find_drugs, find_findings
    from medtriage_env.models import *  # noqa: F403
    from medtriage_env.tasks.registry import list_tasks, make

__all__ = [
    "MedTriageEnv",
    "find_conditions",
    "find_drugs",
    "find_findings",
    "list_conditions",
    "list_tasks",
    "make",
]

# Names load on first use, so that the command starts at once. The rest are in `models`.
_HOMES = {
    "MedTriageEnv": "client",
    "find_conditions": "clinic.reading",
    "find_drugs": "clinic.reading",
    "find_findings": "clinic.reading",
    "list_conditions": "clinic.catalog",
    "list_tasks": "tasks.registry",
    "make": "tasks.registry",
}


def __getattr__(name: str) -> Any:
    home = _HOMES.get(name, "models" if name[:1].isupper() else None)
    value = home and getattr(import_module(f"{__name__}.{home}"), name, None)
    if value is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value
