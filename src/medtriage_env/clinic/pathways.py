"""Where a patient should go. Each follows from the facts, and the level alone fixes none."""

from typing import Literal

from medtriage_env.clinic.schema import Setting, Stage

Pathway = Literal["resuscitation", "acute", "fast_track", "observation", "discharge_likely"]
Urgency = Literal["low", "medium", "high"]

_QUICK_FIXES = frozenset({"xray", "procedure", "parenteral_drugs", "consult"})


def care_pathway(stage: Stage, level: int) -> Pathway:
    if level == 1:
        return "resuscitation"
    if stage.disposition == "observe":
        return "observation"
    if level == 2 or stage.disposition != "home":
        return "acute"
    if stage.resources and _QUICK_FIXES.issuperset(stage.resources):
        return "fast_track"
    return "observation" if level == 3 else "discharge_likely"


def first_level(stage: Stage, level: int) -> tuple[Urgency, Setting]:
    """How soon and where, when an emergency room is far away."""
    if level <= 2 or stage.disposition in ("admit", "surgery", "icu"):
        return "high", "emergency_room"
    if level == 3 or stage.setting == "emergency_room":
        return "medium", "clinic_visit" if stage.setting == "self_care" else stage.setting
    return "medium" if level == 4 and stage.setting == "clinic_visit" else "low", stage.setting
