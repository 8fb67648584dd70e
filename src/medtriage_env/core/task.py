"""What a task must define. `Env` does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel

from medtriage_env.core.dice import Dice
from medtriage_env.core.errors import BadRequest
from medtriage_env.core.types import Action, Observation, Options, Split, State

ActionT = TypeVar("ActionT", bound=Action)
Move = dict[str, Any]
"""An action as plain data."""

MAX_INVALID = 3
"""This many invalid actions in a row end an episode."""


class Draw(NamedTuple):
    """Which case to make. All chance comes from `dice`; `seed` only indexes users' own cases."""

    dice: Dice
    split: Split
    seed: int


class Offer(NamedTuple):
    """One kind of action, as it is offered to a person."""

    label: str
    fixed: Move
    """The fields that make the action one of this kind."""
    price: str = ""
    about: str = ""
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    nested: tuple[str, type[BaseModel]] | None = None
    """In place of those two: a field that holds an object, and the model that checks it."""


@dataclass(slots=True)
class Grade:
    """The verdict on one case. Its score is the reward of the step that returns it."""

    score: float
    parts: dict[str, float]
    explanation: str
    answer: Move
    flags: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    """Plain data for metrics: the truth beside what the agent gave."""
    unseen: bool = False


class Episode(ABC, Generic[ActionT]):
    """The hidden state of one episode."""

    cases: int = 1
    """How many grades end it. The step limit holds for each."""

    @abstractmethod
    def view(self, steps: int, acted: bool) -> dict[str, Any]:
        """The observation's own fields. `acted` is false at reset and after an invalid action."""

    @abstractmethod
    def act(self, action: ActionT) -> Grade | None:
        """Take an action, or raise `InvalidAction` and change nothing."""

    @abstractmethod
    def answer(self) -> Move:
        """The final action that earns most now."""

    @abstractmethod
    def forfeit(self) -> Grade:
        """The truth about the open case, when no answer was given. The engine sets the score."""

    def plans(self) -> Sequence[Sequence[Move]]:
        """At reset, the ways to act before `answer` that the oracle tries, beside `purchases`."""
        return ()

    def state(self) -> dict[str, Any]:
        """The state's own fields."""
        return {}


class Task(ABC):
    """A kind of episode. An instance is shared by every environment, and holds no state."""

    id: str
    version: int
    family: str
    difficulty: Literal["easy", "medium", "hard"]
    description: str
    rewards: str
    """The reward rules in Markdown, for the task's page."""
    reply_format: str
    """One sentence on what to send, which follows every complaint about an action's form."""
    max_steps: int
    lowest: float = 0.0
    highest: float = 1.0
    action_type: type[Action]
    action_fields: tuple[str, ...] = ()
    """The fields that this task reads, the required one first, if its family's type has more."""
    offers: Sequence[Offer] = ()
    """For the web page's forms. With none, it makes one form of the action's fields."""
    observation_type: type[Observation]
    state_type: type[State] = State
    options_type: type[Options] = Options
    purchases: Sequence[Sequence[Move]] = ((),)
    """The ways to gather information before an answer, for the oracle and the shortcuts."""
    blocks: bool = False
    """A step can take milliseconds, so a server takes it off its event loop."""

    @abstractmethod
    def start(self, draw: Draw, options: Any) -> Episode[Any]:
        """A new episode. `options` is an `options_type`."""

    def with_cases(self, cases: Sequence[Any]) -> "Task":
        """This task on a user's own cases, where seed i plays `cases[i]`."""
        raise BadRequest(f"{self.id} cannot play your own cases.")
