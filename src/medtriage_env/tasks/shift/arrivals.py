"""Who comes, when, and what would become of them. The seed fixes all of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from math import ceil, inf
from typing import NamedTuple

from medtriage_env.clinic import disguises
from medtriage_env.clinic.cohorts import Cohort, Picture, by_level, draw_case, pictures
from medtriage_env.clinic.course import following, minutes_to_turn, worsen
from medtriage_env.clinic.esi import marked, triage
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.what_if import WhatIf
from medtriage_env.core.dice import Dice, Weighted
from medtriage_env.core.task import Draw
from medtriage_env.tasks.shift.types import SHIFT

HORIZON = SHIFT + 120
"""Harm to those who never get a bed is counted up to this minute."""
HARM = {1: 60, 2: 20, 3: 2, 4: 0.6, 5: 0.3}
"""For each minute of waiting, by the level that is true in that minute."""
EMERGENCY = 2

LEVELS = Weighted({1: 1.3, 2: 14.1, 3: 52.6, 4: 27.8, 5: 4.1}.items())  # NHAMCS, 2016 to 2019.
ARRIVALS, ARRIVALS_SPREAD = 40, 3
AT_THE_START = 3
LAST_ARRIVAL = SHIFT - 20
SURGES, SURGE_MINUTES, IN_SURGES = 2, 30, 0.3
STAY = {1: (120, 200), 2: (100, 180), 3: (80, 160), 4: (50, 100), 5: (40, 70)}
PATIENCE = {1: (600, 600), 2: (240, 600), 3: (150, 480), 4: (100, 330), 5: (80, 270)}
"""Minutes in a bed, and minutes before leaving, by the level on arrival."""
MASKED = 0.3
VOLATILE = {3: 0.6, 4: 0.15}
"""At these levels, this share is drawn from the illnesses that can become emergencies."""
SOON = 360
PACES = {0.2: 0.3, 8.0: 0.7}
"""Until an illness is an emergency, its time to worsen is multiplied by one of these, by chance.
So knowing the illness tells whom to watch, and only looking again tells who has turned."""

_PACES = Weighted(PACES.items())
_NO_WHAT_IF = WhatIf()


class Phase(NamedTuple):
    """A stage of the untreated illness, from minute `start` of the shift."""

    start: int
    level: int
    patient: Patient
    pace: float


@dataclass(slots=True, eq=False)
class Arrival:
    minute: int
    phases: list[Phase]
    stay: int
    leaves: float
    """The minute at which they give up, or infinity."""
    number: int = 0

    def phase(self, minute: float) -> Phase:
        for phase in self.phases[:0:-1]:
            if phase.start <= minute:
                return phase
        return self.phases[0]

    def harm(self, until: float, since: float = 0) -> float:
        """The harm of waiting until a minute, from arrival or from `since` if that is later."""
        total = 0.0
        for start, level, _, _ in reversed(self.phases):
            if start <= since:
                return total + HARM[level] * (until - since)
            if start < until:
                total += HARM[level] * (until - start)
                until = start
        return total


def collapsed(patient: Patient) -> list[str]:
    """The threats to life that can be seen without an assessment."""
    threats = marked("life_threat")
    return [key for key in patient.findings if key in threats]


def _turns_soon(picture: Picture) -> bool:
    after, worsens = following(picture.condition, picture.stage), picture.stage.worsens
    return bool(after and worsens and after.level <= EMERGENCY and worsens.minutes[0] <= SOON)


@cache
def _volatile(test: bool, level: int) -> Cohort:
    return Weighted(p for p in pictures(test) if p[0].stage.level == level and _turns_soon(p[0]))


def _course(patient: Patient, level: int, minute: int, pace: float) -> Iterator[Phase]:
    """A turn after the shift could never be seen, so none is counted."""
    while True:
        pace = pace if level > EMERGENCY else 1
        yield Phase(minute, level, patient, pace)
        turn = minutes_to_turn(patient)
        if turn is None or (minute := minute + ceil(turn * pace)) >= SHIFT:
            return
        patient = worsen(patient)
        level = min(level, triage(patient).level)


def _arrival(draw: Draw, dice: Dice, minute: int) -> Arrival:
    level, test = LEVELS.draw(dice), draw.split == "test"
    volatile, masked = dice.roll() < VOLATILE.get(level, 0), dice.roll() < MASKED

    def shape(drawn: Patient) -> Patient | None:
        patient = (masked and disguises.masked(drawn)) or drawn
        return patient if triage(patient).level == level else None

    cohort = _volatile(test, level) if volatile else by_level(test)[level]
    patient, pace = draw_case(draw, cohort, shape, _NO_WHAT_IF, dice), _PACES.draw(dice)
    phases = list(_course(patient, level, minute, pace))
    arrival = Arrival(minute, phases, dice.whole(*STAY[level]), inf)
    gives_up = minute + dice.whole(*PATIENCE[level])
    _, then_level, then, _ = arrival.phase(gives_up)
    if then_level > 1 and then.vitals["gcs_score"] == 15 and not then.by_ambulance:
        arrival.leaves = gives_up
    return arrival


def _arrivals(draw: Draw, dice: Dice, load: float) -> list[Arrival]:
    """A greater load brings the same people at the same times, and more."""
    size = round(load * (ARRIVALS + dice.whole(-ARRIVALS_SPREAD, ARRIVALS_SPREAD)))
    surges = [dice.whole(20, LAST_ARRIVAL - 2 * SURGE_MINUTES) for _ in range(SURGES)]
    arrivals = []
    for index in range(size):
        own = dice.fork(f"arrival {index}")
        if index < AT_THE_START:
            minute = 0
        elif own.roll() < IN_SURGES:
            minute = own.pick(surges) + own.whole(0, SURGE_MINUTES)
        else:
            minute = own.whole(1, LAST_ARRIVAL)
        arrivals.append(_arrival(draw, own, minute))
    return sorted(arrivals, key=lambda arrival: arrival.minute)


def _has_emergency(arrivals: list[Arrival]) -> bool:
    return any(each.phase(min(each.leaves, LAST_ARRIVAL)).level <= EMERGENCY for each in arrivals)


def draw_arrivals(draw: Draw, load: float) -> list[Arrival]:
    """A shift's arrivals, in order. One with no emergency, so no harm to avert, is drawn again."""
    drawn = (_arrivals(draw, draw.dice.fork(f"shift {attempt}"), load) for attempt in count())
    arrivals = next(filter(_has_emergency, drawn))
    for number, arrival in enumerate(arrivals, 1):
        arrival.number = number
    return arrivals


def draw_beds(draw: Draw, beds: int) -> list[int]:
    """The minute at which each bed first comes free. One is free at the start."""
    dice = draw.dice.fork("beds")
    return [0, *[dice.whole(10, STAY[3][1]) for _ in range(beds - 1)]]
