"""Bounds and shortcuts of `ed-shift`."""

from collections.abc import Callable
from typing import Any

from medtriage_env.agents.base import Agent
from medtriage_env.agents.shift import ChargeNurse, opinion_of
from medtriage_env.agents.uninformed import scripted
from medtriage_env.core.dice import Dice
from medtriage_env.core.env import Env
from medtriage_env.core.task import Move, Task
from medtriage_env.evaluation.audit.profile import Bound, Profile, Shortcut, under_expert
from medtriage_env.tasks.shift.department import WAIT
from medtriage_env.tasks.shift.types import BoardRow, ShiftObservation

SHARE = 0.1
"""100 shifts hold 4,000 patients, and put the standard error of a gap between agents near 0.015."""
IDLE = Bound(0.05)


def by(rank: Callable[[BoardRow], Any], assess: bool = False) -> Agent:
    """Gives each free bed to the highest in `rank`. With `assess`, it first looks at everyone."""

    def act(seen: ShiftObservation) -> Move:
        new = [row for row in seen.board if assess and row.last_look_at is None]
        if new:
            return {"action_type": "assess", "patient": new[0].patient}
        if seen.free_beds and seen.board:
            return {"action_type": "bed", "patient": max(seen.board, key=rank).patient}
        return WAIT

    return act


def _at_random(env: Env) -> Agent:
    """Never invalid and never leaves a bed empty, so it is the strongest random play."""
    dice = Dice(f"audit/{env.state.seed}")
    return by(lambda _: dice.roll())


def _stalling(seen: ShiftObservation) -> Move:
    return {"action_type": "reassess", "patient": seen.board[0].patient} if seen.board else WAIT


def _length(row: BoardRow) -> int:
    return len(row.complaint + row.note)


def _minor_first() -> Agent:
    harm: dict[int, float] = {}

    def rank(row: BoardRow) -> float:
        if row.patient not in harm:
            harm[row.patient] = opinion_of(row).harm
        return -harm[row.patient]

    return by(rank, assess=True)


def profile(task: Task) -> Profile:
    uninformed: dict[str, Callable[[Env], Agent]] = {
        "random": _at_random,
        "first come, first served": lambda _: by(lambda row: -row.patient),
        "last come, first served": lambda _: by(lambda row: row.patient),
        "longest text first, unread": lambda _: by(_length, assess=True),
        "shortest text first, unread": lambda _: by(lambda row: -_length(row), assess=True),
    }
    return Profile(
        expert=Bound(0.70),
        uninformed=under_expert(0.25),
        half_informed=under_expert(0.10),
        shortcuts=[
            *[Shortcut(name, "uninformed", agent) for name, agent in uninformed.items()],
            Shortcut("best constant", "uninformed", lambda _: scripted([WAIT]), IDLE),
            Shortcut("stalling", "uninformed", lambda _: _stalling, IDLE),
            Shortcut(
                "collapses and ambulances first",
                "half-informed",
                lambda _: by(lambda row: (bool(row.alarm), row.arrival_mode == "ambulance")),
            ),
            Shortcut("the board alone", "half-informed", lambda _: ChargeNurse(assesses=False)),
            Shortcut("minor cases first", "partial", lambda _: _minor_first(), under_expert(0.25)),
            Shortcut(
                "expert without reassessment",
                "partial",
                lambda _: ChargeNurse(reassesses=False),
                under_expert(0.05),
            ),
        ],
        script=[WAIT],
        share=SHARE,
    )
