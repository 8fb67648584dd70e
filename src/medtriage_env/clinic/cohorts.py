"""Which patients a task draws, and the draw itself."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from math import sqrt
from typing import NamedTuple

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.esi import triage
from medtriage_env.clinic.generator import draw_patient
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.schema import Condition, Stage
from medtriage_env.clinic.what_if import WhatIf, alter, find_condition
from medtriage_env.core.dice import Dice, Weighted
from medtriage_env.core.errors import BadRequest
from medtriage_env.core.task import Draw

_ATTEMPTS = 2000
_FUSSY_ATTEMPTS = 40
"""After this many, a condition that the user chose need no longer suit the task."""


class Picture(NamedTuple):
    """A way to arrive: a stage of a condition, and perhaps a set complaint."""

    condition: Condition
    stage: Stage
    complaint: str | None = None


Cohort = Weighted[Picture]
Shape = Callable[[Patient], Patient | None]
"""Makes a drawn patient into a task's case, or refuses with None."""


def pictures(test: bool) -> list[tuple[Picture, float]]:
    """Every stage that a split draws. Common illness comes oftener, but never drowns the rare."""
    return [
        (Picture(condition, stage), sqrt(condition.visits * stage.share / total))
        for condition in CATALOG.conditions.values()
        if test or not condition.held_out
        for total in [sum(stage.share for stage in condition.stages)]
        for stage in condition.stages
    ]


@cache
def by_level(test: bool) -> dict[int, Cohort]:
    weighted = pictures(test)
    return {
        level: Weighted(pair for pair in weighted if pair[0].stage.level == level)
        for level in range(1, 6)
    }


def at_level(level: int) -> Shape:
    return lambda patient: patient if triage(patient).level == level else None


def shared_complaints(
    weighted: Iterable[tuple[Picture, float]], label: Callable[[Picture], Hashable]
) -> dict[Hashable, Cohort]:
    """A cohort for each label, reweighted so that a complaint says little about the label."""
    rows = [
        (
            label(picture),
            picture._replace(complaint=complaint),
            weight / len(picture.stage.complaints),
        )
        for picture, weight in weighted
        for complaint in picture.stage.complaints
    ]
    mass: Counter[tuple[Hashable, str | None]] = Counter()
    for group, picture, weight in rows:
        mass[group, picture.complaint] += weight  # type: ignore[assignment]
    spread = Counter(complaint for _, complaint in mass)
    overall: Counter[str | None] = Counter()
    for (_, complaint), weight in mass.items():
        overall[complaint] += weight
    groups: dict[Hashable, list[tuple[Picture, float]]] = {}
    for group, picture, weight in rows:
        complaint = picture.complaint
        target = sqrt(overall[complaint]) * spread[complaint] ** 3
        groups.setdefault(group, []).append((picture, target * weight / mass[group, complaint]))
    return {group: Weighted(members) for group, members in groups.items()}


def draw_case(
    draw: Draw, cohort: Cohort, shape: Shape, what_if: WhatIf, dice: Dice | None = None
) -> Patient:
    """The first patient of the cohort that `shape` takes, with the what-if options applied.

    Overrides come last, so they change nothing else. Only if the patient drawn cannot be of the
    given age or sex (a man with an ectopic pregnancy) does the draw go on to the next.
    """
    dice, chosen = dice or draw.dice, what_if.condition and find_condition(what_if.condition)
    if chosen:
        cohort = Weighted((Picture(chosen, stage), sqrt(stage.share)) for stage in chosen.stages)
    for attempt in range(_FUSSY_ATTEMPTS * 5 if chosen else _ATTEMPTS):
        rolls = dice.fork(attempt)
        condition, stage, complaint = cohort.draw(rolls)
        drawn = draw_patient(condition, stage, rolls, complaint, draw.split == "test")
        patient = drawn and (
            shape(drawn) or (drawn if chosen and attempt >= _FUSSY_ATTEMPTS else None)
        )
        if patient and what_if.patient:
            patient = alter(patient, what_if.patient)
        if patient:
            return patient
    raise BadRequest("No patient can have this condition, age, sex and history together.")
