"""Medical facts of the heart, lung, nerve, blood, belly, pelvic and metabolic conditions."""

from dataclasses import replace
from pathlib import PurePosixPath

import pytest

from medtriage_env.clinic import stories
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.check import sample
from medtriage_env.clinic.patient import Listed
from medtriage_env.clinic.prescribing import Prescription, judge

STEMS = {
    "heart", "vessels", "lungs", "nerves", "blood", "digestive", "liver", "urinary", "genital",
    "pregnancy", "metabolic",
}  # fmt: skip
CONDITIONS = [
    condition
    for key, condition in CATALOG.conditions.items()
    if PurePosixPath(CATALOG.files["conditions", key]).stem in STEMS
]
STAGES = {f"{c.id}.{stage.id}": (c, stage) for c in CONDITIONS for stage in c.stages}


def stages_where(is_faulty):
    return [name for name, (_, stage) in STAGES.items() if is_faulty(stage)]


def verdict(name, drugs, dose=None, route=None, allergy=None, known=None):
    """How a prescription is judged in an 80 kg patient with nothing else on the chart."""
    patient = replace(
        sample(*STAGES[name], 5)[0],
        weight_kg=80,
        medicines=(),
        allergies=(Listed(allergy, (allergy,)),) if allergy else (),
        known=(Listed(known, (known,)),) if known else (),
    )
    return judge(Prescription(drugs.split(), dose, route), patient)


def test_every_condition_has_at_least_six_distinct_alternatives():
    assert [c.id for c in CONDITIONS if len(set(c.alternatives) - {c.id}) < 6] == []


def test_a_reserve_is_never_behind_a_treatment_that_nothing_rules_out():
    def is_always_safe(drug):
        return CATALOG.drugs[drug].intervention or "crystalloid" in CATALOG.lineage[drug]

    def hides_a_reserve(stage):
        return any(t.reserve for t in stage.treatments) and any(
            is_always_safe(t.drug) for t in stage.treatments if not t.reserve
        )

    assert stages_where(hides_a_reserve) == []


def test_a_consult_alone_does_not_treat_a_dying_patient():
    assert not stages_where(
        lambda s: s.level == 1 and any(t.drug == "specialist_consult" for t in s.treatments)
    )


def test_no_stage_depends_on_a_culture_that_takes_days():
    cultures = {"positive_blood_culture", "positive_urine_culture"}
    assert not stages_where(lambda s: cultures & {*s.findings, *s.red_flags})


def test_every_adult_stage_has_a_story_for_either_way_of_arriving():
    assert not stages_where(
        lambda s: (
            s.ages[2] >= stories.CHILD
            and all(stories.read(text).by_ambulance is not None for text in s.stories)
        )
    )


def test_what_a_stage_excludes_is_a_known_condition_that_it_does_not_list():
    assert not stages_where(
        lambda s: any(key not in CATALOG.histories or s.history.get(key) for key in s.without)
    )


def test_aspirin_is_never_accepted_at_a_pain_dose():
    """Its rules are an antiplatelet's, so an ulcer or warfarin would not rule that dose out."""
    assert not stages_where(
        lambda s: any(t.drug == "aspirin" and (not t.mg or t.mg[1] > 325) for t in s.treatments)
    )


@pytest.mark.parametrize(
    ("name", "drugs", "chart"),
    [
        ("stemi.typical", "aspirin", {"allergy": "heparin"}),
        ("pneumonia.moderate", "ceftriaxone doxycycline", {"allergy": "azithromycin"}),
        ("meningitis.acute", "ceftriaxone vancomycin", {"allergy": "amoxicillin"}),
        ("aortic_dissection.hypertensive", "diltiazem", {"known": "asthma"}),
        ("atrial_fibrillation.controlled", "warfarin", {"known": "mechanical_valve"}),
        ("asthma_exacerbation.moderate", "albuterol prednisone", {}),
        ("diabetic_ketoacidosis.moderate", "normal_saline insulin_regular", {}),
        ("hyperkalemia.ecg_changes", "calcium_gluconate insulin_regular dextrose", {}),
        ("sepsis.shock", "cefepime vancomycin lactated_ringers norepinephrine", {}),
        ("intracerebral_hemorrhage.on_warfarin", "prothrombin_complex phytonadione", {}),
        ("upper_gi_bleed.variceal", "octreotide ceftriaxone", {}),
        ("miscarriage.stable", "uterine_evacuation doxycycline", {"known": "early_pregnancy"}),
        ("migraine.mild", "rimegepant", {"known": "coronary_disease"}),
        ("dementia_decline.gradual", "donepezil", {}),
    ],
)
def test_guideline_care_is_accepted(name, drugs, chart):
    assert verdict(name, drugs, **chart).accepted


@pytest.mark.parametrize(
    ("name", "drug"),
    [
        ("sepsis.established", "normal_saline"),
        ("influenza.severe", "oxygen"),
        ("ischemic_stroke.early", "specialist_consult"),
        ("tuberculosis.active", "specialist_consult"),
    ],
)
def test_support_alone_is_safe_but_not_the_treatment(name, drug):
    judged = verdict(name, drug)
    assert not judged.dangers and not judged.accepted


@pytest.mark.parametrize(
    ("name", "drug", "chart"),
    [
        ("cardiac_arrest.asystole", "defibrillation", {}),
        ("delirium.agitated", "lorazepam", {}),
        ("pyelonephritis.uncomplicated", "nitrofurantoin", {}),
        ("gastroenteritis.dysentery", "loperamide", {}),
        ("trichomoniasis.uncomplicated", "tinidazole", {"known": "early_pregnancy"}),
        ("migraine.mild", "acetaminophen_aspirin_caffeine", {"known": "peptic_ulcer"}),
    ],
)
def test_harmful_care_is_contraindicated(name, drug, chart):
    assert verdict(name, drug, **chart).dangers


@pytest.mark.parametrize(
    ("name", "drug", "route", "right", "wrong"),
    [
        ("deep_vein_thrombosis.leg", "enoxaparin", "Other", 80, 40),
        ("ischemic_stroke.early", "alteplase", "IV", 72, 40),
        ("copd_exacerbation.severe", "methylprednisolone", "IV", 125, 1000),
    ],
)
def test_the_right_dose_follows_the_illness_and_the_weight(name, drug, route, right, wrong):
    assert [verdict(name, drug, mg, route).right_dose for mg in (right, wrong)] == [True, False]
