"""What a person needs to play a task, worked out from the task's own types."""

from functools import cache
from typing import Any

from pydantic import BaseModel, Field

from medtriage_env.core.task import Offer, Task
from medtriage_env.tasks.registry import get_task

Schema = dict[str, Any]


class Form(BaseModel):
    label: str
    price: str
    about: str
    fixed: dict[str, Any] = Field(description="The part of the action that is not filled in.")
    under: str | None = Field(description="The field that holds what is filled in, if one does.")
    fields: Schema = Field(description="A JSON Schema of what is filled in.")


class AgeBand(BaseModel):
    from_age: float
    limits: dict[str, tuple[float | None, float | None]] = Field(
        description="The least and the most of each vital that the triage rules pass over."
    )


class Guide(BaseModel):
    forms: list[Form]
    rewards: str = Field(description="In Markdown.")
    vitals: list[AgeBand]
    suggestions: dict[str, list[str]] = Field(description="Values for options of reset.")


def _form(task: Task, offer: Offer) -> Form:
    under, model = offer.nested or (None, task.action_type)
    fields = model.model_json_schema()
    if not under:
        named = {name: fields["properties"][name] for name in (*offer.required, *offer.optional)}
        if offer.about:  # A field's own description covers every kind of action.
            for field in named.values():
                field.pop("description", None)
        fields |= {"properties": named, "required": list(offer.required)}
    return Form(**offer._asdict(), under=under, fields=fields)


def _plain_offer(task: Task) -> Offer:
    fields = task.action_type.model_fields
    required = task.action_fields[:1] or tuple(n for n in fields if fields[n].is_required())
    optional = tuple(name for name in task.action_fields or fields if name not in required)
    return Offer("Submit", {}, required=required, optional=optional)


def _age_band(age: float) -> AgeBand:
    from medtriage_env.clinic import vitals

    limit = vitals.limits(age)
    return AgeBand(
        from_age=age,
        limits={
            "heart_rate": (limit.slow_pulse, limit.fast_pulse),
            "bp_systolic": (limit.shock, limit.severe_pressure - 1),
            "respiratory_rate": (limit.slow_breath, limit.fast_breath),
            "temperature": (vitals.HYPOTHERMIA, round(vitals.FEVER - 0.1, 1)),
            "spo2": (vitals.LOW_OXYGEN, None),
            "gcs_score": (15, 15),
            "pain_score": (None, vitals.SEVERE_PAIN - 1),
        },
    )


@cache
def guide_to(task_id: str) -> bytes:
    from medtriage_env.clinic.catalog import CATALOG
    from medtriage_env.clinic.vitals import BAND_EDGES

    task = get_task(task_id)
    known = {"condition": sorted(condition.name for condition in CATALOG.conditions.values())}
    guide = Guide(
        forms=[_form(task, offer) for offer in task.offers or [_plain_offer(task)]],
        rewards=task.rewards,
        vitals=[_age_band(age) for age in (0, *BAND_EDGES)],
        suggestions={name: known[name] for name in task.options_type.model_fields if name in known},
    )
    return guide.model_dump_json().encode()
