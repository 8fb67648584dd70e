from functools import cache
from itertools import pairwise

import pytest
from patients import lab_faults, person_faults, tally, vital_faults

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.check import sample
from medtriage_env.clinic.course import advance, minutes_to_turn, worsen
from medtriage_env.clinic.esi import triage

SIZES = [2, pytest.param(25, marks=pytest.mark.slow)]


@cache
def turns(size):
    """Patients of every stage that can turn, each with the patient that they become."""
    return [
        (patient, worsen(patient))
        for condition in CATALOG.conditions.values()
        for stage in condition.stages
        for patient in (sample(condition, stage, size) if stage.worsens else ())
        if minutes_to_turn(patient) is not None
    ]


@pytest.mark.parametrize("size", SIZES)
def test_a_worse_patient_is_still_possible(size):
    assert not list(
        tally([after for _, after in turns(size)], person_faults, vital_faults, lab_faults)
    )


@pytest.mark.parametrize("size", SIZES)
def test_the_past_does_not_change(size):
    for before, after in turns(size):
        assert (after.known, after.medicines, after.age) == (
            before.known,
            before.medicines,
            before.age,
        )
        happened = [
            {k for k in p.findings if CATALOG.findings[k].kind == "event"} for p in (before, after)
        ]
        sure = {
            *after.stage.cues,
            *(k for k, chance in after.stage.findings.items() if chance == 1),
        }
        assert happened[0] <= happened[1] <= happened[0] | sure, before.condition.id


@pytest.mark.parametrize("size", SIZES)
def test_vitals_never_improve_as_the_illness_worsens(size):
    for before, after in turns(size):
        old, new, can = before.vitals, after.vitals, after.stage.vitals.keys()
        where = before.condition.id, old, new
        assert new["spo2"] <= old["spo2"] and new["gcs_score"] <= old["gcs_score"], where
        assert new["pain_score"] >= old["pain_score"], where
        assert new["temperature"] >= old["temperature"] or "hypothermia" in can, where
        slowing = can & {"bradycardia", "marked_bradycardia"} or "av_dissociation" in after.facts
        assert new["heart_rate"] >= old["heart_rate"] or slowing or not new["heart_rate"], where
        rising = can & {"high_pressure", "severe_hypertension"}
        assert new["bp_systolic"] <= old["bp_systolic"] or rising, where


def test_a_turn_brings_the_next_stages_cues():
    for before, after in turns(2):
        assert after.stage.id == before.stage.worsens.to
        assert set(after.stage.cues) <= set(after.findings), before.condition.id
        assert triage(after).level <= after.stage.level


def test_vitals_drift_one_way_until_the_turn():
    for before, after in turns(2):
        turn = minutes_to_turn(before)
        course = [advance(before, turn * share) for share in (0, 0.3, 0.6, 0.99, 1)]
        assert course[0] is before and course[3].stage is before.stage
        assert (course[4].stage, course[4].vitals) == (after.stage, after.vitals)
        for name in before.vitals:
            steps = [b.vitals[name] - a.vitals[name] for a, b in pairwise(course)]
            assert min(steps) >= 0 or max(steps) <= 0


def test_an_illness_that_does_not_turn_stays_as_it_is():
    stable = [(c, s) for c in CATALOG.conditions.values() for s in c.stages if not s.worsens]
    for patient in [p for pair in stable[::10] for p in sample(*pair, 1)]:
        assert advance(patient, 10_000) is patient and worsen(patient) is patient
