"""The course of an untreated illness."""

from dataclasses import replace

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.generator import baseline_findings, draw_findings, suits, unobtainable
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.schema import Condition, Stage
from medtriage_env.clinic.vitals import derange

DRIFT = 0.5
"""By the turn, the pulse, breathing and temperature have come this share of the way."""
_DRIFTING = {"heart_rate": 0, "respiratory_rate": 0, "temperature": 1}


def following(condition: Condition, stage: Stage) -> Stage | None:
    """The stage into which this one turns, if any."""
    worsens = stage.worsens
    return worsens and next(other for other in condition.stages if other.id == worsens.to)


def minutes_to_turn(patient: Patient) -> float | None:
    """How long until this patient reaches the next stage, or None if they never do."""
    worsens, after = patient.stage.worsens, following(patient.condition, patient.stage)
    if not worsens or not after or not suits(after, patient.age, patient.sex):
        return None
    return patient.dice.fork(f"turn {patient.stage.id}").between(*worsens.minutes)


def worsen(patient: Patient) -> Patient:
    """The patient at the next stage. What happened stays true, and so does what still fits."""
    stage = following(patient.condition, patient.stage)
    if stage is None or minutes_to_turn(patient) is None:
        return patient
    dice, findings = patient.dice.fork(f"stage {stage.id}"), CATALOG.findings
    lasting = [
        key for key in patient.findings if key in stage.findings or findings[key].kind != "sign"
    ]
    fresh = draw_findings(stage, patient.age, patient.sex, dice)
    vitals = derange(patient.vitals, stage, patient.age, dice)
    return replace(
        patient,
        stage=stage,
        findings=tuple(
            dict.fromkeys(
                [patient.complaint, *fresh, *lasting, *baseline_findings(patient.histories)]
            )
        ),
        vitals=vitals,
        untaken=frozenset(unobtainable(vitals, patient.age)),
    )


def advance(patient: Patient, minutes: float) -> Patient:
    """The patient after `minutes` without treatment. Always call it on the patient as arrived."""
    turn = minutes_to_turn(patient)
    if turn is None or minutes <= 0:
        return patient
    worse = worsen(patient)
    if minutes >= turn:
        return advance(worse, minutes - turn)
    if not worse.vitals["heart_rate"]:
        return patient
    vitals, along = dict(patient.vitals), DRIFT * minutes / turn
    for name, digits in _DRIFTING.items():
        value = vitals[name] + along * (worse.vitals[name] - vitals[name])
        vitals[name] = round(value, digits or None)
    return replace(patient, vitals=vitals)
