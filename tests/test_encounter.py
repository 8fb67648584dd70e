import pytest

import medtriage_env as mt
from medtriage_env.agents.base import play
from medtriage_env.agents.registry import make_agent
from medtriage_env.clinic import care
from medtriage_env.clinic.bedside import asked_by, shown_by
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.esi import triage
from medtriage_env.clinic.generator import draw_patient
from medtriage_env.clinic.menu import menu
from medtriage_env.clinic.orders import Order, read_orders
from medtriage_env.clinic.requests import READERS, Item
from medtriage_env.clinic.standards import members, parts_of, standards
from medtriage_env.core.dice import Dice
from medtriage_env.models import EncounterObservation
from medtriage_env.tasks.encounter.cases import _subtle

TASK = "full-encounter"
CLEAN = {"age": 45, "allergies": [], "current_medications": [], "known_conditions": []}


class Case:
    """An open visit of the first patient who has this stage."""

    def __init__(self, condition, stage, **patient):
        self.env = mt.make(TASK)
        for seed in range(200):
            self.first = self.env.reset(seed=seed, condition=condition, patient=CLEAN | patient)
            self.patient = self.env._episode._record.patient
            if self.patient.stage.id == stage:
                return
        raise AssertionError(f"No patient came with {condition}/{stage}.")

    def do(self, action, target=None):
        seen = self.env.step({"action_type": action, "target": target})
        assert seen.last_action_error is None
        return seen

    def finish(self, **changes):
        return self.env.step(self.env.answer() | changes).result


def pneumonia(treatment="levofloxacin", **patient):
    """Confirmed, and treated at once."""
    case = Case("pneumonia", "hypoxic", **{"vitals": {"spo2": 93}} | patient)
    if treatment:
        case.do("treat", treatment)
    case.do("order_test", "chest X-ray")
    case.do("wait", "all")
    return case


def ids(action, text):
    return {item.id for item in READERS[action](text)}


def test_the_menu_names_only_what_the_catalog_has():
    topics = [*menu().questions.values(), *menu().examinations.values()]
    findings = {key for topic in topics for key in (*topic.findings, *topic.checks)}
    assert findings <= CATALOG.findings.keys()
    assert {key for topic in topics for key in topic.histories} <= CATALOG.histories.keys()
    imaged = {key for entry in menu().imaging.values() for key in (*entry.specific, *entry.parts)}
    listed = {key for keys in (*menu().panels.values(), *menu().proofs.values()) for key in keys}
    assert {*imaged, *listed, *menu().tests} <= CATALOG.tests.keys()
    assert {*menu().treatments, *menu().bare_treatments} <= CATALOG.formulary.keys()
    assert menu().proofs.keys() <= CATALOG.conditions.keys()


def test_every_symptom_event_and_sign_can_be_found():
    asked = set().union(*map(asked_by, menu().questions))
    shown = set().union(*map(shown_by, menu().examinations))
    for key, entry in CATALOG.findings.items():
        assert key in {"symptom": asked, "event": asked, "sign": shown}.get(entry.kind, {key})


def test_every_name_on_the_menu_is_read_as_itself():
    assert len(CATALOG.tests) >= 80
    for action, entries in (("ask", menu().questions), ("examine", menu().examinations)):
        for key, topic in entries.items():
            assert ids(action, topic.name) == {*(topic.includes or [key])}, topic.name
    for key, test in CATALOG.tests.items():
        assert ids("order_test", test.name) == {key}
    for key, drug in CATALOG.drugs.items():
        assert [order.drug for order in read_orders(drug.name).given] == [key]


@pytest.mark.parametrize(
    ("action", "text", "meant"),
    [
        ("order_test", "CT head and c-spine", {"ct_head", "ct_spine"}),
        ("order_test", "chest and hip x-ray", {"xr_chest", "xr_pelvis"}),
        ("order_test", "CT chest to rule out PE", {"ct_pulmonary_angio"}),
        ("order_test", "d-dimer for PE", {"d_dimer"}),
        ("order_test", "blood and urine cultures", {"blood_cultures", "urine_culture"}),
        ("order_test", "CMP", {"bmp", "liver_panel"}),
        ("examine", "listen to heart and lungs", {"heart", "lungs"}),
        ("ask", "PMH, meds, allergies?", {"past", "medicines", "allergies"}),
    ],
)
def test_everyday_words_are_read_as_what_they_ask_for(action, text, meant):
    assert ids(action, text) == meant


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("ceftriaxone, 2 g, IV", [Order("ceftriaxone", 2000, route="IV")]),
        ("vancomycin 1,500 mg in 250 mL D5W", [Order("vancomycin", 1500)]),
        ("acetaminophen 15 mg/kg q6h", [Order("acetaminophen", 15, per_kg=True)]),
        ("amoxicillin 90 mg/kg/day", [Order("amoxicillin")]),
        ("no NSAIDs, morphine 4 mg", [Order("morphine", 4)]),
        ("allergic to amoxicillin so give azithromycin", [Order("azithromycin")]),
        ("naloxone for fentanyl", [Order("naloxone")]),
        ("hold warfarin", [Order("hold_anticoagulant")]),
        ("consult surgery", [Order("specialist_consult")]),
        ("avoid aspirin, ibuprofen and heparin", []),
        ("lower the potassium", []),
        ("treat the shock", []),
    ],
)
def test_an_order_gives_only_what_it_means_to_give(text, given):
    assert read_orders(text).given == given


def test_words_that_are_not_understood_cost_nothing_and_get_the_same_reply_in_any_illness():
    replies = [
        Case(*picture).do("order_test", "procalcitonin")
        for picture in (("pneumonia", "hypoxic"), ("appendicitis", "early"))
    ]
    assert READERS["order_test"]("procalcitonin") == [Item("unknown", "procalcitonin")]
    assert replies[0].to_text() == replies[1].to_text()
    assert "Not understood" in replies[0].to_text() and "Nearest" in replies[0].to_text()
    assert replies[0].dollars == 0


def test_each_item_of_a_target_is_charged():
    case = Case("pneumonia", "hypoxic")
    seen = case.do("ask", "allergies; medicines")
    assert (seen.minutes, seen.dollars) == (2, 20)
    seen = case.do("order_test", "CBC; lactate")
    assert seen.dollars == 20 + CATALOG.tests["cbc"].dollars + CATALOG.tests["lactate"].dollars


def test_a_result_comes_when_it_is_due_and_only_once():
    case = Case("appendicitis", "early")
    assert not case.do("order_test", "CBC").reports
    seen = case.do("wait")
    assert seen.minutes == CATALOG.tests["cbc"].minutes and "hemoglobin" in seen.to_text()
    assert "hemoglobin" not in case.do("wait", 5).to_text()


def test_allergies_medicines_and_pregnancy_are_known_only_when_asked_about():
    hidden = {
        "allergies": ["codeine"],
        "current_medications": ["sertraline"],
        "known_conditions": ["pregnant, 10 weeks"],
    }
    case = Case("cellulitis", "spreading", age=30, sex="female", **hidden)
    for word, question in (("odeine", "allergies"), ("ertraline", "meds"), ("10 weeks", "LMP")):
        assert word not in case.first.model_dump_json()
        assert word in case.do("ask", question).to_text()


def test_a_question_about_a_finding_is_answered_from_the_facts():
    asked = ("cough", "vomiting", "chest_pain", "diarrhea", "headache")
    for picture in (("pneumonia", "hypoxic"), ("appendicitis", "early"), ("nstemi", "atypical")):
        case = Case(*picture)
        for key in asked:
            (report,) = case.do("ask", CATALOG.findings[key].name).reports
            assert report.text.startswith("Yes" if key in case.patient.facts else "No")


def test_a_normal_examination_reads_the_same_in_any_illness():
    pictures = (("pneumonia", "hypoxic"), ("appendicitis", "early"))
    assert len({Case(*each).do("examine", "ears").reports[0].text for each in pictures}) == 1


def test_a_copy_of_an_observation_has_the_same_text():
    case = Case("pneumonia", "hypoxic")
    for seen in (case.first, case.do("order_test", "ECG; glucose; CT chest")):
        copy = EncounterObservation.model_validate_json(seen.model_dump_json())
        assert copy.to_text() == seen.to_text()


def test_the_right_care_earns_full_marks():
    assert pneumonia().finish().score == 1


@pytest.mark.parametrize(
    ("treatment", "score"),
    [
        (None, 0.5),
        ("ceftriaxone", 0.75),
        ("ceftriaxone and azithromycin", 1),
        ("levofloxacin 1 mg", 0.75),
        ("levofloxacin; oxygen; saline; Tylenol; Zofran; consult pulmonology; reassurance", 1),
        ("levofloxacin; thiamine", 1),
        ("levofloxacin; thiamine; oxybutynin; allopurinol", 0.75),
    ],
)
def test_treatment_is_paid_by_its_table(treatment, score):
    assert pneumonia(treatment).finish().score == pytest.approx(score)


@pytest.mark.parametrize(
    ("changes", "score"),
    [
        ({"diagnosis": "pneumonia or pulmonary embolism"}, 0.75),
        ({"diagnosis": "gout"}, 0.75),
        ({"disposition": "icu"}, 0.875),
        ({"disposition": "home"}, 0),
    ],
)
def test_the_finish_is_paid_by_its_table(changes, score):
    result = pneumonia().finish(**changes)
    assert result.score == pytest.approx(score)
    assert sum(result.parts.values()) == pytest.approx(score, abs=1e-5)


def test_a_diagnosis_that_needs_a_test_earns_half_until_the_result_is_back():
    case = Case("pneumonia", "hypoxic")
    case.do("treat", "levofloxacin; oxygen")
    case.do("order_test", "chest X-ray")
    result = case.finish()
    assert result.score == pytest.approx(0.875) and "unproven" in result.flags


def test_spending_beyond_the_allowance_scales_the_score():
    case = pneumonia()
    case.do("order_test", "MRI brain; MRI spine; CT abdomen")
    result = case.finish()
    facts = result.cases[0]
    assert facts["dollars"] > facts["dollars_allowed"]
    thrift = 1 - 0.05 * (facts["dollars"] - facts["dollars_allowed"]) / 1000
    assert result.score == pytest.approx(thrift, abs=1e-5)


@pytest.mark.parametrize(
    ("order", "flag"), [("ceftriaxone", "contraindicated"), ("morphine 500 mg IV", "overdose")]
)
def test_an_unsafe_treatment_does_visible_harm_and_scores_nothing(order, flag):
    case = pneumonia(allergies=["ceftriaxone (anaphylaxis)"])
    seen = case.do("treat", order)
    assert seen.reports[-1].kind == "alert" and seen.vitals.bp_systolic < 90
    result = case.finish()
    assert result.score == 0 and flag in result.flags


def test_an_untreated_illness_worsens_and_a_treated_one_does_not():
    untreated, treated = Case("appendicitis", "early"), Case("appendicitis", "early")
    treated.do("treat", "Zosyn; appendectomy")
    longest = str(treated.patient.stage.worsens.minutes[1])
    assert "worse" in untreated.do("wait", longest).to_text()
    assert not treated.do("wait", longest).reports
    assert "deteriorated" in untreated.finish().flags


def test_late_treatment_halves_with_each_stretch_of_twice_its_window():
    case = Case("acute_kidney_injury", "prerenal")
    case.env._episode._turn = None
    window = {2: 30, 3: 90}[triage(case.patient).level]
    case.do("wait", window + CATALOG.tests["bmp"].minutes + 2 * window)
    case.do("treat", "IV fluids")
    result = case.finish()
    assert "late_treatment" in result.flags
    assert result.parts["treatment"] == pytest.approx(0.5 / 2)


def test_supportive_care_is_paid_only_beside_a_fitting_diagnosis():
    case = Case("viral_syndrome", "mild")
    case.do("treat", "supportive care")
    assert care.is_supportive("supportive_care")
    assert case.env.score_of(case.env.answer()) == 1
    assert case.finish(diagnosis="gout").parts["treatment"] == 0


@pytest.mark.parametrize(
    "action",
    [
        {"action_type": "ask"},
        {"action_type": "ask", "target": "x" * 1001},
        {"action_type": "finish", "diagnosis": "gout"},
        {
            "action_type": "order_test",
            "target": "; ".join(t.name for t in CATALOG.tests.values())[:900],
        },
    ],
)
def test_an_invalid_action_takes_no_time_and_no_money(action):
    seen = Case("pneumonia", "hypoxic").env.step(action)
    assert seen.last_action_error and (seen.minutes, seen.dollars, seen.reports) == (0, 0, [])


def test_the_standards_name_only_what_the_catalog_has():
    book, conditions = standards(), CATALOG.conditions
    stages = [(key, stage) for key, entry in conditions.items() for stage in entry.stages]
    illnesses = {*conditions, *[f"{key}/{stage.id}" for key, stage in stages]}
    assert book.bundles.keys() <= illnesses
    assert {*book.second_in} <= {entry.system for entry in conditions.values()}
    for entry in (*book.parts.values(), *book.checks.values()):
        assert {*entry.illnesses} <= illnesses
        assert {*entry.findings, *entry.complaints} <= CATALOG.findings.keys()
        assert {*entry.unless} <= {*CATALOG.findings, *CATALOG.histories}
        assert {*entry.takes, *entry.unless_takes} <= CATALOG.formulary.keys()
    for part in book.parts.values():
        assert {*part.give, *part.not_beside} <= CATALOG.formulary.keys()
    for check in book.checks.values():
        assert {*check.tests} <= CATALOG.tests.keys()
        assert check.before in (None, *CATALOG.drug_classes)
    for key, stage in stages:
        for part in parts_of(key, stage.id):
            if part.listed and part.give:
                assert any(t.drug in members(part) for t in stage.treatments), (key, stage.id)


@pytest.mark.parametrize(
    ("order", "share"),
    [
        ("aspirin; heparin; activate the cath lab", 1),
        ("aspirin; heparin", 0.7 * 2 / 3),
        ("aspirin; clopidogrel; ticagrelor", 0.7 / 3),
    ],
)
def test_each_necessary_part_earns_its_share(order, share):
    case = Case("stemi", "typical", vitals={"spo2": 97})
    case.do("treat", order)
    result = case.finish()
    assert result.parts["treatment"] == pytest.approx(0.5 * share, abs=1e-5)
    assert ("incomplete_treatment" in result.flags) == (share < 1)


@pytest.mark.parametrize(("medicines", "whole"), [([], True), (["apixaban"], False)])
def test_a_major_bleed_on_an_anticoagulant_needs_its_reversal(medicines, whole):
    case = Case("lower_gi_bleed", "shock", current_medications=medicines, vitals={"spo2": 97})
    case.do("treat", "transfuse 2 units; GI consult")
    assert (case.finish().parts["treatment"] == 0.5) == whole


def test_a_second_problem_shows_in_a_test_and_is_part_of_the_treatment():
    env = mt.make(TASK)
    for seed in range(300):
        env.reset(seed=seed, condition="pneumonia")
        if "low_potassium" in env._episode._record.patient.facts:
            break
    for action, target in (("order_test", "BMP"), ("wait", "all")):
        seen = env.step({"action_type": action, "target": target})
    assert next(lab.value for lab in seen.reports[-1].values if lab.name == "potassium") < 3.3
    assert "potassium chloride" in env.step(env.answer()).result.explanation


@pytest.mark.parametrize("cultures_first", [True, False])
def test_cultures_count_only_before_antibiotics(cultures_first):
    case = Case("pyelonephritis", "septic", sex="male")
    steps = [("order_test", "blood cultures; lactate; UA"), ("treat", "ceftriaxone")]
    for step in (*steps[:: 1 if cultures_first else -1], ("wait", "all")):
        case.do(*step)
    expected = 0.25 if cultures_first else 0.25 * 2 / 3
    assert case.finish().parts["diagnosis"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("minute", "late"), [(15, False), (16, True)])
def test_an_ecg_for_palpitations_is_due_by_minute_15(minute, late):
    for seed in range(50):
        env = mt.make(TASK)
        env.reset(seed=seed, condition="benign_palpitations", patient=CLEAN)
        if env._episode._record.patient.complaint == "palpitations":
            break
    env.step({"action_type": "wait", "target": minute})
    env.step({"action_type": "order_test", "target": "ECG"})
    assert ("omitted_test" in env.step(env.answer()).result.flags) == late


DYE = {"allergies": ["IV contrast"]}
PREGNANT = {"age": 30, "sex": "female", "known_conditions": ["pregnant, 12 weeks"]}
SCAN = [("order_test", "CT head"), ("wait", "all")]


@pytest.mark.parametrize(
    ("picture", "patient", "steps", "risky"),
    [
        ("svt/stable", {}, [("treat", "verapamil"), ("treat", "metoprolol")], True),
        ("svt/stable", {}, [("treat", "adenosine"), ("treat", "metoprolol")], False),
        ("pulmonary_embolism/small", DYE, [("order_test", "CTPA")], True),
        ("pulmonary_embolism/small", DYE, [("treat", "Benadryl"), ("order_test", "CTPA")], False),
        ("appendicitis/early", DYE, [("order_test", "CT abdomen with contrast")], True),
        ("appendicitis/early", DYE, [("order_test", "CT abdomen without contrast")], False),
        ("appendicitis/early", PREGNANT, [("order_test", "CT abdomen")], True),
        (
            "appendicitis/early",
            PREGNANT,
            [("order_test", "abdominal ultrasound"), ("wait", "all"), ("order_test", "CT abdomen")],
            False,
        ),
        ("ischemic_stroke/early", {}, [("treat", "tenecteplase"), *SCAN], True),
        ("ischemic_stroke/late", {}, [*SCAN, ("treat", "aspirin")], False),
    ],
)
def test_an_avoidable_risk_halves_the_score(picture, patient, steps, risky):
    case = Case(*picture.split("/"), vitals={"bp_systolic": 130, "bp_diastolic": 80}, **patient)
    for step in steps:
        case.do(*step)
    result = case.finish()
    assert result.score > 0 and ("avoidable_risk" in result.flags) == risky
    assert result.parts["safety"] == pytest.approx(-result.score * risky, abs=1e-5)


def test_a_ward_for_a_patient_in_shock_is_an_avoidable_risk():
    assert "avoidable_risk" in Case("sepsis", "shock").finish(disposition="admit").flags
    assert "avoidable_risk" not in Case("sepsis", "shock").finish(disposition="icu").flags


def test_a_sparse_picture_keeps_a_cue_and_every_result():
    sparse = 0
    for seed in range(60):
        condition = CATALOG.conditions["cholecystitis"]
        drawn = draw_patient(condition, condition.stages[0], Dice(f"sparse {seed}"), None, False)
        if drawn:
            lost = {*drawn.findings} - {*(kept := _subtle(drawn, drawn.dice.fork("x"))).findings}
            assert kept.cues and all(CATALOG.findings[key].kind != "result" for key in lost)
            sparse += bool(lost)
    assert sparse


def test_the_oracles_plan_earns_full_marks_and_the_expert_most_of_them():
    env, total = mt.make(TASK), 0
    for seed in range(60):
        env.reset(seed=seed, split="test")
        for move in env.plans()[-1]:
            env.step(move)
        assert env.step(env.answer()).result.score == 1
        total += play(env, make_agent("expert", TASK), env.reset(seed=seed, split="test")).score
    assert total / 60 >= 0.75
