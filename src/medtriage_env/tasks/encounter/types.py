"""The action and the observation of `full-encounter`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, model_validator

from medtriage_env.clinic.schema import Disposition, Sex
from medtriage_env.core.fields import AnyCase, Text
from medtriage_env.core.types import Action, Observation
from medtriage_env.tasks.chart import LabResult, Vitals, lines, person, vitals_text

MAX_TARGET = 1000
"""Characters in a target or a diagnosis."""
ActionType = Literal["ask", "examine", "order_test", "treat", "wait", "finish"]


class EncounterAction(Action):
    action_type: Annotated[ActionType, AnyCase] = Field(description="What to do next.")
    target: Text | None = Field(
        None,
        description=(
            "In your own words: the questions, body parts, tests or treatments, with semicolons "
            'between them. For wait: nothing (the next result), "all", a test, or minutes.'
        ),
    )
    diagnosis: Text | None = Field(None, description="For finish: one diagnosis.")
    disposition: Annotated[Disposition, AnyCase] | None = Field(
        None, description="For finish: where the patient goes."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_minutes_as_text(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and type(fields.get("target")) in (int, float):
            return {**fields, "target": str(fields["target"])}
        return fields

    @model_validator(mode="after")
    def _is_complete(self) -> "EncounterAction":
        target, diagnosis = self.target or "", self.diagnosis or ""
        if max(len(target), len(diagnosis)) > MAX_TARGET:
            raise ValueError(f"a target or a diagnosis has at most {MAX_TARGET} characters")
        if self.action_type == "finish" and not (diagnosis.strip() and self.disposition):
            raise ValueError("to finish, give a diagnosis and a disposition")
        if self.action_type not in ("finish", "wait") and not target.strip():
            raise ValueError(f"to {self.action_type}, give a target")
        return self

    @classmethod
    def from_tool_call(cls, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"action_type": name, **arguments}


class Report(BaseModel):
    """One thing that the last action brought."""

    kind: Literal["answer", "examination", "result", "treatment", "alert", "notice"]
    subject: str
    text: str = ""
    values: list[LabResult] = []

    def to_text(self) -> str:
        if not self.values:
            return f"{self.subject}: {self.text}"
        values = "; ".join(
            [
                " ".join(
                    filter(None, (lab.name, f"{lab.value:g}", lab.unit, f"({lab.reference_range})"))
                )
                + " CRITICAL" * lab.critical
                for lab in self.values
            ]
        )
        return f"{self.subject}: {'. '.join(filter(None, (values, self.text)))}"


class EncounterObservation(Observation):
    instruction: str
    patient_id: str
    age: float
    sex: Sex
    weight_kg: float
    chief_complaint: str
    triage_note: str
    vitals: Vitals
    """As last taken."""
    reports: list[Report]
    """What the last action brought. Earlier reports are not repeated."""
    pending: dict[str, int]
    """Each test that is not back, and the minute at which it is due."""
    minutes: int
    dollars: int
    step_number: int
    max_steps: int

    def opening(self) -> str:
        return f"{self.instruction}\n\n" + lines(
            ("Patient", f"{person(self.age, self.sex)}, {self.weight_kg:g} kg"),
            ("Complaint", self.chief_complaint),
            ("Triage note", self.triage_note),
            ("Vitals", vitals_text(vars(self.vitals))),
        )

    def news(self) -> str:
        pending = ", ".join([f"{test} at {minute}" for test, minute in self.pending.items()])
        left = self.max_steps - self.step_number
        status = f"Minute {self.minutes}, ${self.dollars:,} spent, steps left: {left}."
        status += f" Due: {pending}." if pending else ""
        return "\n".join([*[report.to_text() for report in self.reports], status])
