"""The patients that the tasks draw, and what would make one impossible."""

import re
import sys
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import medtriage_env as mt
from medtriage_env.clinic import cohorts, formulary
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.results import measure
from medtriage_env.clinic.vitals import limits

TASKS = (
    "vital-triage", "differential-diagnosis", "treatment-safety", "classic-presentations",
    "ambiguous-cases", "masked-presentations", "direct-triage", "investigative-triage",
    "time-critical-triage",
)  # fmt: skip
SPLITS = ("train", "validation", "test")
SLOW_HEARTS = {
    "bradycardia", "marked_bradycardia", "bradypnea", "hypothermia", "shallow_breathing",
    "pinpoint_pupils", "paralysis_below_injury",
}  # fmt: skip
NEVER_TOGETHER = (
    ("well_appearing", "ill_appearing"),
    ("well_appearing", "altered_mental_status"),
    ("walks_unaided", "unable_to_bear_weight"),
    ("clear_lungs", "wheezing"),
    ("soft_abdomen", "rigid_abdomen"),
    ("dry_cough", "productive_cough"),
    ("unresponsive", "agitation"),
    ("symptoms_resolved", "unresponsive"),
    ("high_wbc", "low_wbc"),
)


def drawn(task, seeds, **options):
    """The hidden patient of each seed, as the task gets it."""
    env, patients = mt.make(task), []

    def recording(*arguments, **keywords):
        patients.append(cohorts.draw_case(*arguments, **keywords))
        return patients[-1]

    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("medtriage_env.tasks") and hasattr(module, "draw_case"):
                stack.enter_context(patch.object(module, "draw_case", recording))
        for seed in seeds:
            env.reset(seed=seed, split=SPLITS[seed % 3], **options).to_text()
    assert len(patients) == len(seeds)
    return patients


def fits(entry, patient):
    return entry.ages[0] <= patient.age <= entry.ages[1] and entry.sex in (None, patient.sex)


def person_faults(p):
    drugs = [key for line in p.medicines for key in line.ids]
    histories = [CATALOG.histories[key] for key in p.histories]
    weeks = [int(n) for line in p.known for n in re.findall(r"pregnant, (\d+) weeks", line.text)]
    lightest, heaviest = (1.5, 15) if p.age < 1 else (5, 65) if p.age < 12 else (25, 200)
    return {
        "complaint is not first": p.findings[0] != p.complaint,
        "finding twice": len(set(p.findings)) < len(p.findings),
        "finding of another age or sex": not all(fits(CATALOG.findings[k], p) for k in p.findings),
        "history of another age or sex": not all(fits(entry, p) for entry in histories),
        "histories exclude each other": any(p.histories & set(e.excludes) for e in histories),
        "history of another stage": not p.histories.isdisjoint(p.stage.without),
        "weeks of another illness": p.stage.weeks
        and not all(p.stage.weeks[0] <= n <= p.stage.weeks[1] for n in weeks),
        "opposite findings": any(p.facts.issuperset(pair) for pair in NEVER_TOGETHER),
        "weight": not lightest <= p.weight_kg <= heaviest,
        "ill before birth": p.onset_hours > p.age * 365 * 24 + 1e-6,
        "medicine twice": len(set(drugs)) < len(drugs),
        "two anticoagulants": sum("anticoagulant" in CATALOG.lineage[k] for k in drugs) > 1,
        "two beta-blockers": sum("beta_blocker" in CATALOG.lineage[k] for k in drugs) > 1,
        "too young for a medicine": any(p.age < formulary.rules(k).min_age for k in drugs),
        "takes an allergen": any(formulary.reacts(a, k) for a in p.allergies for k in drugs),
        "adult dose in a child": p.age < 12
        and any(re.search(r"\d mg", m.text) for m in p.medicines),
        "adult BMI in a child": p.age < 18 and any("BMI" in line.text for line in p.known),
    }


def vital_faults(p):
    v, facts = p.vitals, p.facts
    if not v["heart_rate"]:
        return {"awake without a pulse": v["gcs_score"] > 3 or v["bp_systolic"] > 0}
    gap, limit = v["bp_systolic"] - v["bp_diastolic"], limits(p.age)
    slowed = p.takes("beta_blocker") or SLOW_HEARTS & {*p.stage.vitals, *p.stage.findings, *facts}
    slowed = slowed or "av_dissociation" in facts
    slow_breath = facts & {"bradypnea", "shallow_breathing"}
    return {
        "pulse out of range": not 15 <= v["heart_rate"] <= 280,
        "pulseless with a pulse": "pulseless" in facts,
        "pulse pressure": not 0.2 * v["bp_systolic"] <= gap <= 0.7 * v["bp_systolic"],
        "child's pressure": p.age < 8
        and v["bp_systolic"] > 125
        and not {"high_pressure", "severe_hypertension"} & set(p.stage.vitals),
        "shock with a calm pulse": "hypotension" in facts
        and v["heart_rate"] <= limit.fast_pulse
        and not slowed,
        "fever with a slow pulse": v["temperature"] >= 38.5 and v["heart_rate"] < 88 and not slowed,
        "distress at a calm rate": "respiratory_distress" in facts
        and v["respiratory_rate"] <= limit.fast_breath
        and not slow_breath,
        "blue with good oxygen": "cyanosis" in facts and v["spo2"] >= 90,
        "unresponsive but awake": "unresponsive" in facts and v["gcs_score"] > 8,
        "confused at GCS 15": "confusion" in facts and v["gcs_score"] == 15,
        "pain without pain": CATALOG.findings[p.complaint].painful and not v["pain_score"],
        "pain rated in coma": v["gcs_score"] <= 8 and p.taken()["pain_score"] is not None,
    }


def lab_faults(p):
    names = {entry.name: key for key, entry in CATALOG.analytes.items()}
    rows = {names[row["name"]]: row for row in measure(p, CATALOG.tests)}
    lab = {key: row["value"] for key, row in rows.items()}
    ranges = {
        key: tuple(map(float, row["reference_range"].split("-"))) for key, row in rows.items()
    }
    results = [CATALOG.findings[key] for key in p.facts if CATALOG.findings[key].values]
    return {
        "negative value": min(lab.values()) < 0,
        "more neutrophils than white cells": lab["neutrophils"] > lab["wbc"],
        "white cells that are no neutrophils": "high_wbc" in p.facts
        and lab["neutrophils"] < 0.7 * lab["wbc"]
        and not p.facts & {"posterior_neck_nodes", "enlarged_spleen"},
        "gas does not balance": abs(
            24 * lab["pco2"] / lab["bicarbonate"] / 10 ** (9 - lab["ph"]) - 1
        )
        > 0.03,
        "ketones without a gap": lab["ketones"] > 3 and lab["anion_gap"] <= 12,
        "wide gap with full bicarbonate": lab["anion_gap"] > 18 and lab["bicarbonate"] >= 22,
        "kidney failure with low urea": lab["creatinine"] > 2 and lab["bun"] <= 20,
        "adult creatinine in an infant": p.age < 2
        and lab["creatinine"] > 0.5
        and "high_creatinine" not in p.facts,
        **{
            f"{entry.id} with a normal value": low <= lab[entry.analyte] <= high
            for entry in results
            for low, high in [ranges[entry.analyte]]
        },
    }


def tally(patients, *checks):
    """How often each fault occurs, by condition and stage."""
    return Counter(
        (fault, p.condition.id, p.stage.id)
        for p in patients
        for check in checks
        for fault, found in check(p).items()
        if found
    )
