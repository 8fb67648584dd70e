import pytest

import medtriage_env as mt
from medtriage_env.clinic import check, reading
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.differential import is_right, named_in


def test_every_wording_is_read_as_its_own_entry():
    assert list(check.wordings()) == []


def test_no_finding_is_named_with_an_article():
    names = [finding.name for finding in CATALOG.findings.values()]
    assert [name for name in names if name.startswith(("a ", "an ", "the "))] == []


@pytest.mark.parametrize(
    "text",
    [
        "Speed matters, so keep the cost low and see how it works in the coming days.",
        "Poorly controlled, on a blood thinner; has cut down and fell asleep as well.",
        "LMP 11/12, takes 81 mg at 8:30, on O2 4 L, fetal heart rate 150, pulses 2+",
    ],
)
def test_ordinary_text_names_no_finding(text):
    assert reading.find_findings(text) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("c/o CP and SOB, no LOC", "chest_pain dyspnea"),
        ("AMS s/p fall", "altered_mental_status fall"),
        ("BP 78/40", "hypotension"),
        ("MAP of 55", "hypotension"),
        ("SBP <90", "hypotension"),
        ("SpO2 88% on RA", "hypoxia"),
        ("86% on room air", "hypoxia"),
        ("lactate 4.2", "high_lactate"),
        ("WBC 18,000", "high_wbc"),
        ("K+ 6.9", "high_potassium"),
        ("ANC 300", "neutropenia"),
        ("glucose 2.1 mmol/L", "low_glucose"),
        ("glucose 15 mmol/L", "high_glucose"),
        ("T 102.4 F", "fever"),
        ("HR 78, BP 122/76, K 4.1", ""),
        ("chest pressure 8/10", "chest_pressure severe_pain"),
        ("thready pulse of 130", "weak_pulse tachycardia"),
        ("fever 39.1", "fever"),
        ("hypotension (BP 78/40)", "hypotension"),
        ("anemia (Hgb 6.1)", "severe_anemia"),
        ("no fever, BP 78/40", "hypotension"),
        ("no fever (T 37.0), vomiting or diarrhea", ""),
        ("no fever (HR 130), vomiting or diarrhea", "tachycardia"),
        ("no hypotension (SBP <90) or vomiting", ""),
        ("no HR 130", ""),
    ],
)
def test_shorthand_and_values_count_once_as_their_findings(text, expected):
    assert [ids[0] for ids in reading.claims(text, 40)] == expected.split()


def test_a_value_is_judged_by_age():
    assert reading.find_findings("HR 130", age=0.1) == []


def pays(entry, condition, stage=None):
    condition = CATALOG.conditions[condition]
    stages = [s for s in condition.stages if stage in (None, s.id)]
    return any(is_right(named_in(entry), condition, s) for s in stages)


@pytest.mark.parametrize(
    ("entry", "condition"),
    [
        ("Acute MI (STEMI)", "stemi"),
        ("Septic shock secondary to pneumonia", "sepsis"),
        ("Septic shock secondary to pneumonia", "pneumonia"),
        ("Hypovolemic shock due to upper GI bleed", "upper_gi_bleed"),
        ("Upper GI bleed with hemorrhagic shock", "upper_gi_bleed"),
        ("AF with RVR", "atrial_fibrillation"),
        ("DKA precipitated by UTI", "diabetic_ketoacidosis"),
        ("Stroke in a patient with atrial fibrillation", "ischemic_stroke"),
        ("Gallstone pancreatitis", "pancreatitis"),
        ("Non-ruptured abdominal aortic aneurysm", "abdominal_aortic_aneurysm"),
        ("Distal radius (Colles) fracture", "wrist_fracture"),
        ("Viral or bacterial pneumonia", "pneumonia"),
    ],
)
def test_one_illness_is_paid_with_its_cause_or_a_gloss(entry, condition):
    assert pays(entry, condition)


@pytest.mark.parametrize(
    ("entry", "condition"),
    [
        ("NSTEMI", "stemi"),
        ("Acute MI (STEMI)", "nstemi"),
        ("Chronic appendicitis", "appendicitis"),
        ("History of stroke", "ischemic_stroke"),
        ("Pleural effusion cancer", "pleural_effusion"),
        ("Portal hypertension", "uncontrolled_hypertension"),
        ("Non-viral hepatitis", "viral_hepatitis"),
        ("DKA precipitated by UTI", "cystitis"),
        ("Pneumonia, not PE", "pneumonia"),
        ("Pneumonia or sarcoidosis", "pneumonia"),
        ("Sepsis, pneumonia", "sepsis"),
    ],
)
def test_another_diagnosis_is_not_paid(entry, condition):
    assert not pays(entry, condition)


def test_a_cause_named_after_a_grave_complication_is_not_paid_in_a_mild_case():
    mildest = max(CATALOG.conditions["cellulitis"].stages, key=lambda stage: stage.level)
    assert not pays("Septic shock due to cellulitis", "cellulitis", mildest.id)


@pytest.mark.parametrize(
    "joint",
    [" or ", ", ", " and ", "/", " ", "; ", "\n", " vs ", " (", " with ", " due to ", " in "],
)
def test_stuffing_several_guesses_into_one_entry_earns_nothing(joint):
    assert named_in(joint.join(["pneumonia", "PE", "CHF"])) == frozenset()
    assert not pays(f"pneumonia{joint}PE", "pulmonary_embolism")


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("ceftriaxone 1 g in D5W", "ceftriaxone"),
        ("Ceftriaxone sodium 2 g IV in 100 mL NS", "ceftriaxone"),
        ("IV fluids", "crystalloid"),
        ("Piperacillin/tazobactam (Zosyn)", "piperacillin_tazobactam"),
        ("amoxicillin/clavulanic acid", "amoxicillin_clavulanate"),
        ("Azithromycin (penicillin allergy)", "azithromycin"),
        ("Aztreonam (allergic to penicillin)", "aztreonam"),
        ("Warfarin reversal with PCC", "prothrombin_complex"),
        ("acetaminophen; do not give ibuprofen or ketorolac", "acetaminophen"),
        ("ibuprofen unless contraindicated", "ibuprofen"),
        ("no allergies, amoxicillin", "amoxicillin"),
        ("preservative-free morphine", "morphine"),
        ("ketoralac", "ketorolac"),
        ("madeupolol", "beta_blocker"),
    ],
)
def test_an_order_is_read_as_the_drugs_that_it_gives(order, expected):
    assert reading.ordered_drugs(order) == expected.split()


def treat(condition, action, **patient):
    env = mt.make("treatment-safety")
    chart = {"age": 40, "sex": "male", "allergies": [], "current_medications": []}
    env.reset(seed=0, condition=condition, patient=chart | {"known_conditions": []} | patient)
    return env.step(env.answer() | action).result


def test_a_bare_name_by_another_route_is_the_local_form_that_the_illness_calls_for():
    drops = treat("corneal_abrasion", {"drug_name": "erythromycin", "route": "Other"})
    tablets = treat("corneal_abrasion", {"drug_name": "erythromycin", "route": "PO"})
    assert (drops.parts["drug"], tablets.parts["drug"]) == (0.6, 0.15)


@pytest.mark.parametrize(
    ("rationale", "paid"),
    [
        ("Avoid NSAIDs in CKD", True),
        ("NSAIDs are contraindicated in chronic kidney disease", True),
        ("Has CKD; ketorolac could cause bleeding", True),
        ("No kidney disease", False),
        ("CKD, asthma, cirrhosis, pregnancy", False),
    ],
)
def test_a_rationale_is_paid_for_the_fact_that_rules_a_drug_out(rationale, paid):
    known = ["chronic kidney disease"]
    result = treat("gout_flare", {"rationale": rationale}, known_conditions=known)
    assert bool(result.parts["rationale"]) == paid
