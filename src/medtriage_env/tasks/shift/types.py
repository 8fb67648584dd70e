"""What passes between the shift and its nurse."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from medtriage_env.clinic.schema import Sex
from medtriage_env.core.fields import AnyCase, NotBoolean
from medtriage_env.core.types import Action, Observation, Options

SHIFT = 480
MINUTES = {"assess": 5, "reassess": 3, "bed": 3}
SHORTEST_WAIT, LONGEST_WAIT = 3, 15


def _as_number(value: Any) -> Any:
    return value.lower().removeprefix("patient").strip(" #") if isinstance(value, str) else value


class ShiftAction(Action):
    action_type: Annotated[Literal["assess", "reassess", "bed", "wait"], AnyCase] = Field(
        description="Take a first look at a patient, take another, give one a free bed, or wait."
    )
    patient: Annotated[int, Field(ge=1, le=999), BeforeValidator(_as_number), NotBoolean] | None = (
        Field(None, description="The patient's number on the board. Waiting needs none.")
    )

    @model_validator(mode="before")
    @classmethod
    def _waiting_names_nobody(cls, sent: Any) -> Any:
        """Models fill the unused field with 0, "" or "none"."""
        waits = isinstance(sent, dict) and str(sent.get("action_type")).strip().lower() == "wait"
        return {**sent, "patient": None} if waits else sent

    @model_validator(mode="after")
    def _is_complete(self) -> "ShiftAction":
        if self.action_type != "wait" and self.patient is None:
            raise ValueError("give the patient's number")
        return self

    @classmethod
    def from_tool_call(cls, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"action_type": name, **arguments}


class ShiftOptions(Options):
    beds: Annotated[int, Field(ge=1, le=20), NotBoolean] = Field(
        4, description="Beds in the department, from 1 to 20."
    )
    load: Annotated[float, Field(ge=0.25, le=2), NotBoolean] = Field(
        1.0, description="Arrivals, as a multiple of the usual 40, from 0.25 to 2."
    )


class BoardRow(BaseModel):
    """One who waits. Times are minutes of the shift."""

    model_config = ConfigDict(frozen=True)

    patient: int
    """Numbers are given out in order of arrival."""
    arrived_at: int
    age: float
    sex: Sex
    arrival_mode: Literal["ambulance", "walk-in"]
    complaint: str
    alarm: str = ""
    """What anyone can see from across the room, such as a seizure."""
    last_look_at: int | None = None
    """When last assessed or reassessed. Until then, the fields below are empty."""
    vitals: dict[str, int | float] = Field(default_factory=dict)
    """As at the last look."""
    note: str = ""
    history: str = ""
    reassessment: str = ""
    """What the last reassessment found."""


class ShiftObservation(Observation):
    task_instruction: str
    minute: int
    beds: int
    free_beds: int
    board: list[BoardRow]
    events: list[str]
    """What the last action brought, and what happened meanwhile."""
    roll_call: bool
    """The text lists who waits: a bed has come free, or an hour has passed."""
    step_number: int
    max_steps: int

    def opening(self) -> str:
        return f"{self.task_instruction}\n\n{self.news()}"

    def news(self) -> str:
        status = f"Minute {self.minute}. Free beds: {self.free_beds}."
        return "\n".join([*self.events, status + (self._waiting() if self.roll_call else "")])

    def _waiting(self) -> str:
        seen = [f"{r.patient} ({r.last_look_at})" for r in self.board if r.last_look_at is not None]
        unseen = [str(row.patient) for row in self.board if row.last_look_at is None]
        groups = (
            ("Waiting (minute of last look)", seen),
            ("Waiting, not assessed", unseen),
            ("In plain danger", [str(row.patient) for row in self.board if row.alarm]),
        )
        listed = "".join([f" {title}: {', '.join(group)}." for title, group in groups if group])
        return listed or " Nobody is waiting."
