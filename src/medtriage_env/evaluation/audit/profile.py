"""What the audit needs to know of a family of tasks.

A family's module in this package has `profile(task) -> Profile`. Without one, a task still gets
the generic uninformed shortcuts, but has no bounds.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

from medtriage_env.agents.base import Agent
from medtriage_env.core.env import Env
from medtriage_env.core.task import Move, Task

Path = tuple[str, ...]
"""Where a field lies in an action, such as ("parameters", "reasoning")."""


class Bound(NamedTuple):
    """A limit on a score: `plus`, and shares of the expert's and the oracle's scores."""

    plus: float = 0.0
    of_expert: float = 0.0
    of_oracle: float = 0.0

    def value(self, expert: float, oracle: float) -> float:
        return self.plus + self.of_expert * expert + self.of_oracle * oracle

    def __str__(self) -> str:
        if self.of_oracle:
            return f"{self.of_oracle:.0%} of the oracle"
        if self.of_expert:
            return f"expert − {-self.plus:.2f}" if self.plus else "expert"
        return f"{self.plus:.2f}"


def under_expert(margin: float) -> Bound:
    return Bound(-margin, of_expert=1)


class Shortcut(NamedTuple):
    """A way to play that must stay within a bound. `agent` makes a player for one episode.

    It is given the environment just after reset. Only a "partial" one may call `answer()` on it,
    to show that part of the right play is not enough.
    """

    name: str
    kind: Literal["uninformed", "half-informed", "partial"]
    agent: Callable[[Env], Agent]
    bound: Bound | None = None
    """Left out: the profile's bound for its kind."""


@dataclass
class Profile:
    expert: Bound | None = None
    """The least that the expert must score. The next two are the most that shortcuts may."""
    uninformed: Bound | None = None
    half_informed: Bound | None = None
    clues: Sequence[tuple[str, Callable[[Any], Hashable]]] = ()
    """For each half-informed lookup: its name, and its key from the first observation."""
    free_text: Sequence[Path] = ()
    """The fields of the final action that are read as free text."""
    terms: Callable[[], Sequence[str]] = tuple
    """Every term that the grader knows."""
    shortcuts: Sequence[Shortcut] = ()
    """The family's own."""
    script: Sequence[Move] = ()
    """For a task that no single action ends: a fixed way to play, instead of a fitted one."""
    share: float = 1.0
    """The share of the audit's episodes to play, for a task whose episodes are long."""


def profile_of(task: Task) -> Profile:
    module = f"{__package__}.{task.family}"
    return import_module(module).profile(task) if find_spec(module) else Profile()
