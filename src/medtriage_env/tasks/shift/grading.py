"""The verdict on a shift."""

from math import log
from statistics import fmean

from medtriage_env.core.task import Grade, Move
from medtriage_env.tasks.shift.arrivals import EMERGENCY, HARM, HORIZON, Arrival
from medtriage_env.tasks.shift.room import Room
from medtriage_env.tasks.shift.types import SHIFT

FLOOR = 0.02
"""This share of the idle harm is added to each harm, so that a quiet shift turns on no minute."""
_WORST_TOLD = 5


def score(harm: float, idle: float, planned: float) -> float:
    """0 for the harm of doing nothing and 1 for the planner's. Each halving earns the same."""
    floor = FLOOR * idle
    return min(1.0, log((idle + floor) / (harm + floor)) / log((idle + floor) / (planned + floor)))


def _fate(arrival: Arrival, room: Room) -> str:
    bed = room.bedded_at.get(arrival.number)
    first, last = arrival.phases[0], arrival.phase(HORIZON if bed is None else bed)
    if bed is not None:
        end = f"got a bed at {bed}"
    else:
        end = f"left at {arrival.leaves}" if arrival.leaves <= room.now else "never got a bed"
    turn = f", level {last.level} from {last.start}" * (last.level != first.level)
    return (
        f"Patient {arrival.number} ({first.patient.condition.name}): level {first.level} on "
        f"arrival at minute {arrival.minute}{turn}, {end}."
    )


def grade(room: Room, plan: Room, answer: Move, counts: dict[str, int]) -> Grade:
    """`plan` is the same shift as the planner ran it."""
    arrivals, bedded = room.arrivals, room.bedded_at
    idle, harm, planned = sum([each.harm(HORIZON) for each in arrivals]), room.harm(), plan.harm()
    earned = score(harm, idle, planned)
    parts = {f"level_{level}": 0.0 for level in HARM}
    waits, left, worsened = [], [], 0
    for each in arrivals:
        until = bedded.get(each.number, min(each.leaves, SHIFT))
        level = each.phase(until).level
        worsened += level < each.phases[0].level
        if level <= EMERGENCY:
            waits.append(until - next(p.start for p in each.phases if p.level <= EMERGENCY))
        if each.number in bedded:
            avoided = each.harm(HORIZON) - each.harm(until)
            parts[f"level_{level}"] += earned * avoided / (idle - harm)
        elif each.leaves <= room.now:
            left.append(level)

    def excess(each: Arrival) -> float:
        mine, best = bedded.get(each.number, HORIZON), plan.bedded_at.get(each.number, HORIZON)
        return each.harm(mine) - each.harm(best)

    worst = [each for each in sorted(arrivals, key=excess)[-_WORST_TOLD:] if excess(each) > 0]
    summary = (
        f"Harm from delay was {harm:,.0f}, against {idle:,.0f} for doing nothing and "
        f"{planned:,.0f} for the planner." + " The costliest waits:" * bool(worst)
    )
    return Grade(
        score=earned,
        parts=parts,
        explanation="\n".join([summary, *[_fate(each, room) for each in reversed(worst)]]),
        answer=answer,
        flags=["critical_under_triage"] * bool(counts["passed_over"])
        + ["emergency_left"] * any(level <= EMERGENCY for level in left),
        facts={
            "arrivals": len(arrivals),
            "bedded": len(bedded),
            "left": len(left),
            "worsened": worsened,
            "emergencies": len(waits),
            "emergency_wait_minutes": round(fmean(waits or [0]), 1),
            "harm": round(harm, 1),
            "idle_harm": round(idle, 1),
            "planner_harm": round(planned, 1),
            **counts,
        },
        unseen=any(each.phases[0].patient.condition.held_out for each in arrivals),
    )
