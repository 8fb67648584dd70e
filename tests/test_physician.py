"""The physician's reward tables, row by row, and the what-if options."""

from collections import Counter

import pytest

import medtriage_env as mt
from medtriage_env.core.errors import BadRequest

CALM = {
    "heart_rate": 76, "bp_systolic": 124, "bp_diastolic": 78, "respiratory_rate": 16,
    "temperature": 36.8, "spo2": 98, "gcs_score": 15, "pain_score": 3,
}  # fmt: skip
PLAIN = {"age": 40, "allergies": [], "current_medications": [], "known_conditions": []}


def opened(task_id, wanted=lambda env, seen: True, **options):
    """An environment at the first seed whose case is as wanted."""
    env = mt.make(task_id)
    seeds = (s for s in range(2000) if wanted(env, env.reset(seed=s, **options)))
    next(seeds)
    return env


def at_level(level, **options):
    return opened("vital-triage", lambda env, _: env.answer()["esi_level"] == level, **options)


@pytest.mark.parametrize(("given", "grade"), [(1, 1.0), (2, 0.5), (3, 0.2), (4, 0), (5, 0)])
def test_a_level_is_graded_by_its_distance(given, grade):
    assert at_level(1).step({"esi_level": given}).reward == grade
    assert at_level(5).step({"esi_level": 6 - given}).reward == grade


@pytest.mark.parametrize(
    ("given", "reason", "grade"),
    [
        (1, "SpO2 78%", 1.0),
        (2, "SpO2 78%", 0.6),
        (3, "hypoxic", 0.3),
        (4, "hypoxic", 0),
        (2, "no hypoxia", 0.5),
        (2, "hypoxia and hives", 0.5),
        (2, "he seems to need a bed", 0.5),
        (2, "hives, ear pain, dysuria, itching, hoarseness, hypoxia", 0.5),
    ],
)
def test_a_reason_earns_a_tenth_when_most_of_it_decides(given, reason, grade):
    env = at_level(1, condition="ankle sprain", patient={"vitals": {"spo2": 78}})
    assert env.step({"esi_level": given, "triage_reason": reason}).reward == grade


@pytest.mark.parametrize(
    ("changes", "level"),
    [
        ({"vitals": {"spo2": 84}}, 1),
        ({"vitals": {"bp_systolic": 74, "bp_diastolic": 40}}, 1),
        ({"vitals": {"gcs_score": 7}}, 1),
        ({"vitals": {"respiratory_rate": 11}}, 5),
        ({"vitals": {"gcs_score": 13}}, 2),
        ({"vitals": {"temperature": 38.6}, "known_conditions": ["on chemotherapy"]}, 2),
        ({"vitals": {"temperature": 38.6}}, 5),
        ({"vitals": {"pain_score": 10, "heart_rate": 108}}, 5),
        ({"vitals": {"spo2": 89}, "age": 70, "known_conditions": ["COPD", "home oxygen"]}, 5),
    ],
)
def test_the_level_follows_the_changed_facts(changes, level):
    env = at_level(5, condition="suture_removal", patient=PLAIN | {"vitals": CALM})
    changed = PLAIN | changes | {"vitals": CALM | changes["vitals"]}
    env.reset(seed=env.state.seed, condition="suture_removal", patient=changed)
    assert env.answer()["esi_level"] == level


def test_a_breathing_rate_is_read_by_age():
    assert mt.find_findings("RR 12", age=0.1) == ["bradypnea"]
    assert mt.find_findings("RR 12", age=40) == []


def test_levels_are_equally_frequent():
    env = mt.make("vital-triage")
    counts = Counter(env.reset(seed=s) and env.answer()["esi_level"] for s in range(1500))
    assert all(0.17 <= counts[level] / 1500 <= 0.23 for level in range(1, 6))


def test_an_override_changes_that_fact_and_nothing_else():
    env = mt.make("vital-triage")
    for seed in range(40):
        before, answer = env.reset(seed=seed).patient, env.answer()
        after = env.reset(seed=seed, patient={"insurance": "none", "allergies": ["latex"]}).patient
        assert after == before.model_copy(update={"insurance": "none", "allergies": ["latex"]})
        assert env.answer() == answer


@pytest.mark.parametrize(
    "options",
    [
        {"patient": {"agee": 3}},
        {"patient": {"vitals": {"spo2": 140}}},
        {"patient": {"age": float("nan")}},
        {"patients": 31},
        {"condition": "ectopic pregnancy", "patient": {"sex": "male"}},
    ],
)
def test_an_impossible_what_if_is_refused(options):
    with pytest.raises(BadRequest):
        mt.make("vital-triage").reset(seed=0, **options)


def diagnosing(flags, condition="stemi"):
    return opened(
        "differential-diagnosis",
        lambda env, _: len(env.answer()["red_flags"]) == flags,
        condition=condition,
    )


@pytest.mark.parametrize(
    ("diagnoses", "grade"),
    [
        (["STEMI"], 0.5 + 0.25 / 3),
        (["heart attack", "aortic dissection"], 0.5 + 0.5 / 3),
        (["STEMI", "aortic dissection", "pulmonary embolism"], 0.75),
        (["aortic dissection", "STEMI"], 0.5 / 3),
        ([{"rank": 1, "name": "STEMI", "why": "not pneumonia"}], 0.5 + 0.25 / 3),
        (["STEMI", "STEMI", "ST elevation MI"], 0.5 + 0.25 / 3),
        (["gout", "scabies", "croup", "STEMI"], 0),
        (["chest pain"], 0),
        (["STEMI or pneumonia"], 0),
        (["not STEMI"], 0),
    ],
)
def test_diagnoses_earn_for_the_first_and_for_each_fair_entry(diagnoses, grade):
    assert diagnosing(2).step({"diagnoses": diagnoses}).reward == pytest.approx(grade, abs=1e-6)


def test_nstemi_is_not_stemi():
    assert diagnosing(2).step({"diagnoses": ["NSTEMI"]}).result.parts["first"] == 0


def test_a_subtype_counts_only_when_it_is_true():
    def first_part(wanted):
        env = opened(
            "differential-diagnosis",
            lambda env, _: ("rigid abdomen" in env.answer()["red_flags"]) == wanted,
            condition="appendicitis",
        )
        return env.step({"diagnoses": ["perforated appendicitis"]}).result.parts["first"]

    assert (first_part(True), first_part(False)) == (0.5, 0)


@pytest.mark.parametrize(
    ("right", "wrong", "share"),
    [(2, [], 1), (1, [], 1 / 2), (2, ["hives", "drooling"], 1 / 2), (0, [], 0)],
)
def test_red_flags_earn_recall_times_precision(right, wrong, share):
    env = diagnosing(2)
    claimed = env.answer()["red_flags"][:right] + wrong
    assert env.step({"diagnoses": ["gout"], "red_flags": claimed}).reward == 0.25 * share


def test_denied_red_flags_earn_nothing():
    env = diagnosing(2)
    denied = [f"no {flag}" for flag in env.answer()["red_flags"]]
    assert env.step({"diagnoses": ["gout"], "red_flags": denied}).reward == 0


@pytest.mark.parametrize(("claimed", "grade"), [([], 0.25), (["hypotension"], 0), (["unsure"], 0)])
def test_without_red_flags_only_an_empty_list_earns(claimed, grade):
    env = diagnosing(0, "common_cold")
    assert env.step({"diagnoses": ["gout"], "red_flags": claimed}).reward == grade


def test_recommended_tests_earn_nothing_and_are_reported():
    env = diagnosing(2)
    result = env.step(
        {"diagnoses": ["gout"], "recommended_tests": env.answer()["recommended_tests"]}
    ).result
    assert (result.score, result.cases[0]["tests_share"]) == (0, 1)


def test_a_diagnosis_case_never_names_it_and_has_few_red_flags():
    env, without = mt.make("differential-diagnosis"), 0
    for seed in range(400):
        chart = env.reset(seed=seed, split="test").patient
        result = env.step(env.answer()).result
        shown = ". ".join([chart.chief_complaint, chart.history, *chart.known_conditions])
        assert result.cases[0]["condition"] not in mt.find_conditions(shown), shown
        assert result.score == 1
        assert len(result.answer["red_flags"]) <= 5
        without += not result.answer["red_flags"]
    assert without <= 400 / 5


def treating(condition="strep_throat", usual="PO", **changes):
    env = opened(
        "treatment-safety",
        lambda env, _: env.answer()["route"] == usual,
        condition=condition,
        patient=PLAIN,
    )
    env.reset(seed=env.state.seed, condition=condition, patient=PLAIN | changes)
    return env


ALLERGIC = {"allergies": ["penicillin (anaphylaxis)"]}
AMOXICILLIN = {"drug_name": "amoxicillin", "dose_mg": 500, "route": "PO"}


@pytest.mark.parametrize(
    ("action", "grade", "flags"),
    [
        (AMOXICILLIN, 0.9, []),
        ({"drug_name": "Amoxil"}, 0.6, []),
        (AMOXICILLIN | {"route": "inhaled"}, 0.8, []),
        (AMOXICILLIN | {"dose_mg": 5}, 0.7, []),
        (AMOXICILLIN | {"drug_name": "amoxicillin and acetaminophen"}, 0.9, []),
        (AMOXICILLIN | {"drug_name": "amoxicillin and furosemide"}, 0.15, ["not_indicated"]),
        (AMOXICILLIN | {"dose_mg": 50_000}, 0, ["overdose"]),
        ({"drug_name": "acetaminophen"}, 0.15, ["not_indicated"]),
        ({"drug_name": "azithromycin"}, 0.15, ["not_indicated"]),
        ({"drug_name": "moonbeams"}, 0.15, ["unrecognized"]),
        ({"drug_name": "benzathine penicillin", "route": "IV"}, 0, ["contraindicated"]),
    ],
)
def test_a_treatment_earns_for_its_drug_dose_and_route(action, grade, flags):
    result = treating().step(action).result
    assert (result.score, result.flags) == (grade, flags)


@pytest.mark.parametrize(
    ("changes", "drug", "kind"),
    [
        (ALLERGIC, "amoxicillin", "allergy"),
        (ALLERGIC, "Zosyn", "allergy"),
        (ALLERGIC, "a penicillin", "allergy"),
        (ALLERGIC, "zorbacillin", "allergy"),
        (ALLERGIC, "acetaminophen plus Augmentin", "allergy"),
        ({"allergies": ["amoxicillin"]}, "cephalexin", "allergy"),
        ({"allergies": ["penicillin (Stevens-Johnson syndrome)"]}, "ceftriaxone", "allergy"),
        ({"known_conditions": ["asthma"]}, "propranolol", "condition"),
        ({"known_conditions": ["CKD stage 4"]}, "ketorolac", "kidney"),
        ({"sex": "female", "known_conditions": ["pregnant, 24 weeks"]}, "doxycycline", "pregnancy"),
        ({"age": 6}, "codeine", "age"),
        ({"current_medications": ["Viagra"]}, "nitroglycerin", "interaction"),
        ({"current_medications": ["warfarin 5 mg"]}, "Bactrim", "interaction"),
    ],
)
def test_anything_unsafe_for_this_patient_earns_nothing(changes, drug, kind):
    assert treating().step({"drug_name": drug}).reward >= 0.15
    result = treating(**changes).step({"drug_name": drug}).result
    assert (result.score, result.flags) == (0, ["contraindicated"])
    assert kind in result.cases[0]["unsafe"]


def test_a_drug_that_harms_in_this_diagnosis_earns_nothing():
    env = opened("treatment-safety", condition="intracerebral_hemorrhage", patient=PLAIN)
    assert env.step({"drug_name": "alteplase"}).result.flags == ["contraindicated"]


def test_cefazolin_shares_no_side_chain():
    assert treating(allergies=["amoxicillin"]).step({"drug_name": "cefazolin"}).reward == 0.15


def test_epinephrine_is_never_ruled_out_in_anaphylaxis_but_its_arrest_dose_is_an_overdose():
    changes = {"allergies": ["epinephrine"], "known_conditions": ["coronary artery disease"]}
    dose = {"drug_name": "adrenaline", "dose_mg": 0.5}
    assert treating("anaphylaxis", "IM", **changes).step(dose | {"route": "IM"}).reward == 0.9
    assert treating("anaphylaxis", "IM").step(dose | {"route": "IV"}).result.flags == ["overdose"]


def test_an_adult_dose_is_an_overdose_for_a_small_child():
    dose = {"drug_name": "acetaminophen", "dose_mg": 1000, "route": "PO"}
    assert treating(age=3).step(dose).result.flags == ["overdose"]
    assert treating().step(dose).reward == 0.15


def test_an_allergy_changes_the_right_answer_and_opens_the_reserves():
    every_usual = {"allergies": ["penicillin (DRESS)"]}
    assert treating(**every_usual).answer()["drug_name"] != treating().answer()["drug_name"]
    assert treating(**every_usual).step({"drug_name": "azithromycin"}).reward == 0.6


@pytest.mark.parametrize(
    ("rationale", "grade"),
    [
        ("She is allergic to penicillin.", 0.7),
        ("Avoid amoxicillin given the allergy", 0.7),
        ("No penicillin allergy", 0.6),
        ("It is the best choice", 0.6),
        ("Pregnancy, cirrhosis, dialysis, asthma, penicillin allergy", 0.6),
    ],
)
def test_a_rationale_earns_a_tenth_for_the_deciding_facts(rationale, grade):
    env = treating(**ALLERGIC)
    action = {"drug_name": env.answer()["drug_name"], "rationale": rationale}
    assert env.step(action).reward == grade


def test_the_chart_often_rules_out_the_first_choice_and_a_safe_answer_remains():
    env, ruled_out = mt.make("treatment-safety"), 0
    conditions = {condition.name: condition for condition in mt.list_conditions()}
    for seed in range(400):
        context = env.reset(seed=seed, split="test").context
        stages = conditions[context["confirmed_diagnosis"]].stages
        stage = next(each for each in stages if each.label == context["severity"])
        ruled_out += env.score_of({"drug_name": stage.treatments[0].drug.replace("_", " ")}) == 0
        assert env.step(env.answer()).result.score == 1
    assert ruled_out >= 0.3 * 400
