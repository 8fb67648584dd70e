"""The medicine of injuries, children, the senses, skin, poisoning and the mind."""

from dataclasses import replace
from pathlib import PurePosixPath

import pytest

from medtriage_env.clinic import formulary
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.check import sample
from medtriage_env.clinic.differential import flags_among, is_right, named_in
from medtriage_env.clinic.esi import triage
from medtriage_env.clinic.patient import Listed
from medtriage_env.clinic.prescribing import Prescription, judge
from medtriage_env.clinic.reading import find_findings
from medtriage_env.clinic.results import is_found_today

STEMS = {
    "trauma", "wounds", "fractures", "joints", "spine", "environment", "children", "eyes", "ent",
    "skin", "poisoning", "mind", "errands", "ailments", "aftercare",
}  # fmt: skip
STAGES = {
    f"{key}/{stage.id}": stage
    for key, condition in CATALOG.conditions.items()
    if PurePosixPath(CATALOG.files["conditions", key]).stem in STEMS
    for stage in condition.stages
}


def where(is_faulty):
    return [name for name, stage in STAGES.items() if is_faulty(stage)]


def patients(name, size=5):
    return sample(CATALOG.conditions[name.partition("/")[0]], STAGES[name], size)


def plain_patient(name, **changes):
    """A patient of this stage whose chart rules nothing out."""
    return replace(patients(name)[0], **{"known": (), "medicines": (), "allergies": (), **changes})


def test_no_reserve_stands_behind_a_treatment_that_nothing_rules_out():
    def is_always_open(treatment):
        drug = treatment.drug
        return CATALOG.drugs[drug].intervention or "crystalloid" in CATALOG.lineage[drug]

    assert not where(
        lambda s: (
            any(t.reserve for t in s.treatments)
            and any(is_always_open(t) for t in s.treatments if not t.reserve)
        )
    )


def test_self_care_needs_no_test_or_procedure():
    assert not where(lambda s: s.setting == "self_care" and s.resources)


def test_whoever_cannot_go_home_needs_an_emergency_room():
    assert not where(lambda s: s.disposition != "home" and s.setting != "emergency_room")


def test_no_stage_lists_a_finding_that_comes_back_after_the_visit():
    assert not where(lambda s: not all(is_found_today(k) for k, p in s.findings.items() if p))


def test_a_temperature_over_40_is_a_red_flag():
    assert not where(lambda s: s.vitals.get("hyperthermia") and not flags_among(["fever"], s))


def test_a_blow_to_the_head_that_can_wait_is_never_anticoagulated():
    reasons = {"atrial_fibrillation", "prior_clot", "mechanical_valve"}
    assert not where(
        lambda s: s.level > 2 and "head_strike" in s.cues and not reasons <= set(s.without)
    )


def test_every_illness_to_be_diagnosed_has_six_fair_alternatives():
    conditions = {CATALOG.conditions[name.partition("/")[0]].id for name in STAGES}
    assert not [
        key
        for key in sorted(conditions)
        if not CATALOG.conditions[key].obvious and len(CATALOG.conditions[key].alternatives) < 6
    ]


@pytest.mark.parametrize(
    ("name", "drug"),
    [
        ("depressive_episode/mild", "sertraline"),
        ("needlestick/high", "bictegravir"),
        ("sexual_assault/acute", "bictegravir"),
        ("opioid_overdose/apneic", "bag_mask"),
        ("traumatic_brain_bleed/anticoagulated", "prothrombin_complex"),
        ("infant_fever/young", "ceftriaxone"),
        ("corneal_abrasion/lens", "ofloxacin_topical"),
    ],
)
def test_a_usual_treatment_is_accepted(name, drug):
    assert judge(Prescription([drug]), plain_patient(name)).accepted


@pytest.mark.parametrize(
    ("name", "drug"),
    [
        ("animal_bite/torn", "doxycycline"),
        ("tibia_fracture/open", "clindamycin"),
        ("dental_abscess/local", "clindamycin"),
        ("otitis_media/simple", "azithromycin"),
        ("septic_arthritis/local", "vancomycin"),
    ],
)
def test_the_usual_substitute_is_accepted_after_a_severe_reaction_to_penicillin(name, drug):
    allergy = Listed("penicillin (Stevens-Johnson syndrome)", ("penicillin",), severe=True)
    assert judge(Prescription([drug]), plain_patient(name, allergies=(allergy,))).accepted


@pytest.mark.parametrize(
    ("name", "drug"),
    [
        ("hip_fracture/usual", "morphine"),
        ("nasal_fracture/assaulted", "ibuprofen"),
        ("traumatic_brain_bleed/expanding", "levetiracetam"),
        ("corneal_abrasion/lens", "erythromycin_ophthalmic"),
    ],
)
def test_what_falls_short_of_the_need_is_safe_but_not_accepted(name, drug):
    verdict = judge(Prescription([drug]), plain_patient(name))
    assert not verdict.accepted
    assert not verdict.dangers


@pytest.mark.parametrize(
    ("name", "drug"),
    [
        ("heat_illness/stroke", "acetaminophen"),
        ("chickenpox/simple", "ibuprofen"),
        ("mononucleosis/simple", "amoxicillin"),
        ("mania/cooperative", "paroxetine"),
        ("tinea/local", "triamcinolone"),
        ("infant_fever/newborn", "ceftriaxone"),
    ],
)
def test_a_drug_that_harms_in_the_illness_is_unsafe(name, drug):
    assert not formulary.is_safe(drug, plain_patient(name))


def test_aspirin_is_safe_for_a_child_only_in_kawasaki_disease():
    assert formulary.is_safe("aspirin", plain_patient("kawasaki/acute"))
    assert not formulary.is_safe("aspirin", plain_patient("otitis_media/infant"))


@pytest.mark.parametrize(
    ("name", "drug", "mg", "route", "age", "kg"),
    [
        ("croup/mild", "budesonide", 2, "Inhaled", 1, 9),
        ("allergic_rhinitis/mild", "loratadine", 5, "PO", 3, 13),
        ("acetaminophen_overdose/early", "acetylcysteine", 15_000, "IV", 30, 130),
    ],
)
def test_a_flat_or_capped_dose_is_right_at_the_edge_of_weight(name, drug, mg, route, age, kg):
    patient = plain_patient(name, age=age, weight_kg=kg)
    assert judge(Prescription([drug], mg, route), patient).right_dose


@pytest.mark.parametrize("name", ["concussion/knocked_out", "traumatic_brain_bleed/early"])
def test_a_headache_soon_after_being_knocked_out_is_level_2_whatever_the_scan_shows(name):
    assert {triage(patient).level for patient in patients(name)} == {2}


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("angle_closure_glaucoma/acute", "slit_lamp"),
        ("retinal_detachment/acute", "fundoscopy"),
        ("eye_foreign_body/surface", "slit_lamp"),
        ("spinal_cord_injury/stable", "ct_spine"),
        ("cauda_equina/retention", "bladder_scan"),
        ("electrical_injury/arrest", "ecg"),
    ],
)
def test_a_test_that_must_show_the_illness_is_never_normal(name, test):
    for patient in patients(name):
        assert any(test in CATALOG.findings[key].tests for key in patient.findings)


@pytest.mark.parametrize("words", ["absent pulses", "dusky toes"])
def test_what_is_mostly_said_of_a_limb_is_no_threat_to_life(words):
    (key,) = find_findings(words)
    assert CATALOG.findings[key].triage != "life_threat"


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("strep_throat/simple", "Group A strep tonsillopharyngitis"),
        ("hand_fracture/metacarpal", "Fifth metacarpal neck fracture"),
        ("skin_abscess/simple", "Axillary abscess"),
        ("dental_abscess/spreading", "Odontogenic facial cellulitis"),
        ("child_abuse/bruised", "Non-accidental injury"),
    ],
)
def test_a_clinicians_usual_name_for_the_illness_is_right(name, answer):
    assert is_right(named_in(answer), CATALOG.conditions[name.partition("/")[0]], STAGES[name])
