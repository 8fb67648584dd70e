"""What passes between an environment and an agent."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

Split = Literal["train", "validation", "test"]
Message = dict[str, Any]


class Action(BaseModel):
    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, validate_assignment=True)

    @classmethod
    def from_tool_call(cls, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The action's fields, for a reply that is written as a call of the tool `name`."""
        return arguments


class Options(BaseModel):
    """A task's own options of `reset`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Result(BaseModel):
    """How an episode was graded."""

    task: str
    version: int
    score: float
    parts: dict[str, float]
    flags: list[str]
    explanation: str
    """What was right, and why."""
    answer: dict[str, Any]
    """The final action that would have earned most."""
    unseen: bool
    """The case is of a kind that only the test split draws."""
    cases: list[dict[str, Any]]
    """For each case graded, the truth beside what the agent gave. Metrics are made of these."""


class Observation(BaseModel):
    """What the agent sees. Its text is made from its fields alone, so a client's copy has it."""

    done: bool = False
    reward: float | None = None
    last_action_error: str | None = None
    result: Result | None = None
    without_images: ClassVar[str] = "The picture is not shown to you."
    """What a model that gets no pictures is told in their place."""

    def opening(self) -> str:
        """The instruction and the case."""
        raise NotImplementedError

    def news(self) -> str:
        """What a valid action that did not end the episode brought."""
        return self.opening()

    def images(self) -> list[str]:
        """Data URLs of the pictures that this step brought."""
        return []

    def to_text(self) -> str:
        """For a language model: the instruction and case at reset, then only what is new."""
        if self.done:
            return "The episode is over."
        if self.last_action_error:
            return f"Invalid action. {self.last_action_error}"
        return self.opening() if self.reward is None else self.news()

    def to_messages(self, images: bool = True) -> list[Message]:
        """The same as chat messages, with any picture as an image part."""
        text, urls = self.to_text(), self.images()
        if urls and not images:
            text, urls = f"{text}\n{self.without_images}", []
        parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        content = [*parts, {"type": "text", "text": text}] if parts else text
        return [{"role": "user", "content": content}]


class State(BaseModel):
    """Where an episode stands. The seed replays the case, so keep the state from the model."""

    episode_id: str | None = None
    step_count: int = 0
    task_id: str
    version: int
    split: Split | None = None
    seed: int | None = None
    done: bool = False
