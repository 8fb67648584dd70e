"""Vital signs: their limits by age, drawing them, and reading findings off them."""

from bisect import bisect
from collections.abc import Collection, Mapping
from functools import cache
from itertools import accumulate
from statistics import NormalDist
from typing import NamedTuple

import orjson

from medtriage_env.clinic.catalog import DATA
from medtriage_env.clinic.schema import Derangement, Stage
from medtriage_env.core.dice import Dice, Weighted

Vitals = dict[str, float]
NAMES = (
    "heart_rate", "bp_systolic", "bp_diastolic", "respiratory_rate", "temperature", "spo2",
    "gcs_score", "pain_score",
)  # fmt: skip

TABLES = DATA / "vitals.json"
"""Counts of ordinary values in each age band, from NHAMCS 2016 to 2019 (scripts/fit_vitals.py)."""
BAND_EDGES = (0.25, 1, 3, 5, 8, 12, 18, 30, 45, 60, 75)

FEVER, HYPOTHERMIA = 38.0, 35.0
LOW_OXYGEN = 92
SEVERE_HYPERTENSION = 180
SEVERE_PAIN = 7
SLOW_BREATH = 9


class Limits(NamedTuple):
    fast_pulse: int
    fast_breath: int
    """Above these lies ESI's danger zone."""
    slow_pulse: int
    shock: int
    """Under this systolic pressure is hypotension."""


_LIMITS = (
    Limits(180, 50, 90, 60),
    Limits(160, 40, 80, 70),
    Limits(160, 40, 70, 72),
    Limits(140, 30, 60, 76),
    Limits(140, 30, 60, 80),
    Limits(100, 20, 55, 86),
    Limits(100, 20, 50, 90),
)
_ADULT = _LIMITS[-1]


def limits(age: float) -> Limits:
    return _LIMITS[min(bisect(BAND_EDGES, age), len(_LIMITS) - 1)]


# The vital that a derangement sets, and its adult values from the mildest to the worst.
_DERANGED: dict[Derangement, tuple[str, float, float]] = {
    "fever": ("temperature", 38.0, 39.4),
    "high_fever": ("temperature", 39.1, 40.4),
    "hyperthermia": ("temperature", 40.3, 42.0),
    "hypothermia": ("temperature", 34.8, 29.0),
    "tachycardia": ("heart_rate", 102, 130),
    "marked_tachycardia": ("heart_rate", 124, 160),
    "extreme_tachycardia": ("heart_rate", 162, 210),
    "bradycardia": ("heart_rate", 49, 42),
    "marked_bradycardia": ("heart_rate", 38, 26),
    "tachypnea": ("respiratory_rate", 22, 28),
    "marked_tachypnea": ("respiratory_rate", 28, 42),
    "bradypnea": ("respiratory_rate", 8, 4),
    "high_pressure": ("bp_systolic", 150, 179),
    "severe_hypertension": ("bp_systolic", 182, 235),
    "soft_pressure": ("bp_systolic", 106, 92),
    "hypotension": ("bp_systolic", 86, 58),
    "low_oxygen": ("spo2", 93, 90),
    "hypoxia": ("spo2", 87, 70),
}
_ORDER = {name: rank for rank, name in enumerate([*_DERANGED, "no_pulse"])}
_PAIN_SCORES = (26, 1, 3, 4, 5, 8, 8, 10, 13, 7, 14)  # Percent of real adult visits at 0 to 10.


@cache
def _bands() -> list[dict[str, tuple[list[float], list[float]]]]:
    """For each vital, its values and the normal scores at which one gives way to the next."""
    score = NormalDist().inv_cdf

    def edges(counts: list[int]) -> list[float]:
        return [round(score(seen / sum(counts)), 6) for seen in accumulate(counts[:-1])]

    return [
        {name: (values, edges(counts)) for name, (values, counts) in band.items()}
        for band in orjson.loads(TABLES.read_bytes())
    ]


@cache
def _pain(low: int, high: int) -> Weighted[int]:
    """People rate one injury very differently, so some scores fall outside the usual range."""
    return Weighted(
        (
            score,
            share * (1 if low <= score <= high else 0.12 * (high > 0) * (score < low or high > 3)),
        )
        for score, share in enumerate(_PAIN_SCORES)
    )


def _for_age(name: str, adult: float, limit: Limits) -> float:
    if name == "temperature":
        return round(adult, 1)
    if name == "respiratory_rate":
        return 2 * round((adult + (limit.fast_breath - 20) * (adult > 20)) / 2)
    if name == "heart_rate" and adult > 100:
        return round(limit.fast_pulse + (adult - 100) * (1 if limit.fast_pulse == 100 else 0.7))
    if name == "heart_rate":
        return int(adult * limit.slow_pulse / _ADULT.slow_pulse)
    return round(adult * limit.shock / _ADULT.shock if name == "bp_systolic" else adult)


def draw_vitals(stage: Stage, age: float, histories: Collection[str], dice: Dice) -> Vitals:
    """Ordinary values with their real correlations, and then the stage's derangements."""
    normal = dice.normal
    pulse, systolic = normal(), normal()
    scores = (
        pulse,
        systolic,
        0.6 * systolic + 0.16 * pulse + 0.78 * normal(),
        0.15 * pulse + 0.99 * normal(),
        0.15 * pulse + 0.99 * normal(),
        -0.08 * pulse + normal(),
    )
    band = _bands()[bisect(BAND_EDGES, age)]
    vitals = {
        name: values[bisect(edges, score)]
        for (name, (values, edges)), score in zip(band.items(), scores, strict=True)
    }
    if "home_oxygen" in histories:
        vitals["spo2"] = 89 + vitals["spo2"] % 5
    if "late_pregnancy" in histories or "postpartum" in histories:
        set_systolic(vitals, min(vitals["bp_systolic"], 108 + vitals["bp_systolic"] % 28))
    return derange(vitals, stage, age, dice)


def set_systolic(vitals: Vitals, systolic: float) -> None:
    """Set the systolic pressure, and let the diastolic follow."""
    diastolic = vitals["bp_diastolic"] * (0.25 + 0.75 * systolic / (vitals["bp_systolic"] or 1))
    vitals["bp_diastolic"] = round(max(0.33 * systolic, min(diastolic, 0.8 * systolic, 140)))
    vitals["bp_systolic"] = systolic


def derange(before: Vitals, stage: Stage, age: float, dice: Dice) -> Vitals:
    """The vitals at a stage. Those that it does not touch stay as they were."""
    vitals, roll = dict(before), dice.roll
    vitals["gcs_score"] = dice.whole(*stage.gcs)
    vitals["pain_score"] = _pain(*stage.pain).draw(dice)
    for derangement in sorted(stage.vitals, key=_ORDER.__getitem__):
        happens, depth = roll() < stage.vitals[derangement], roll()
        if happens and derangement == "no_pulse":
            return vitals | dict.fromkeys(NAMES[:4], 0) | {"spo2": 0, "gcs_score": 3}
        if happens:
            name, mildest, worst = _DERANGED[derangement]
            adult = mildest + (worst - mildest) * depth * (0.4 + 0.6 * depth)
            vitals[name] = _for_age(name, adult, limits(age))
    systolic, vitals["bp_systolic"] = vitals["bp_systolic"], before["bp_systolic"]
    set_systolic(vitals, systolic)
    return vitals


def findings_of(vitals: Mapping[str, float | None], age: float) -> list[str]:
    """The findings that the given values amount to."""
    limit, found = limits(age), []
    if (temperature := vitals.get("temperature")) is not None:
        if temperature >= FEVER:
            found.append("fever")
        elif temperature < HYPOTHERMIA:
            found.append("hypothermia")
    if (pulse := vitals.get("heart_rate")) is not None:
        if pulse > limit.fast_pulse:
            found.append("tachycardia")
        elif pulse < limit.slow_pulse:
            found.append("bradycardia" if pulse else "pulseless")
    if (breaths := vitals.get("respiratory_rate")) is not None:
        if breaths > limit.fast_breath:
            found.append("tachypnea")
        elif breaths < SLOW_BREATH:
            found.append("bradypnea" if breaths else "apnea")
    if (systolic := vitals.get("bp_systolic")) is not None:
        if systolic < limit.shock:
            found.append("hypotension")
        elif systolic >= SEVERE_HYPERTENSION:
            found.append("severe_hypertension")
    if (oxygen := vitals.get("spo2")) is not None and oxygen < LOW_OXYGEN:
        found.append("hypoxia")
    if (gcs := vitals.get("gcs_score")) is not None and gcs < 15:
        found.append("low_gcs")
    if (pain := vitals.get("pain_score")) is not None and pain >= SEVERE_PAIN:
        found.append("severe_pain")
    return found
