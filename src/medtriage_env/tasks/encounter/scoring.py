"""The prices of a visit, and its grade."""

from dataclasses import dataclass, field

from medtriage_env.clinic import care
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.differential import is_right, named_in
from medtriage_env.clinic.esi import triage
from medtriage_env.clinic.formulary import Objection
from medtriage_env.clinic.menu import menu
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.prescribing import Prescription
from medtriage_env.clinic.results import workup
from medtriage_env.clinic.schema import Disposition
from medtriage_env.core.task import Grade, Move

DIAGNOSIS, TREATMENT, DISPOSITION = 0.40, 0.35, 0.25
ALTERNATIVE = 0.25
"""The share of the diagnosis part that a fair alternative earns."""
UNPROVEN = 0.5
"""The share that a diagnosis earns where it needs a test, and has none."""
DUE = {1: 30, 2: 120, 3: 240, 4: 240, 5: 240}
"""By triage level, the minute by which treatment is on time."""
LATEST, WORSENED = 0.4, 0.75
FORGIVEN, PER_NEEDLESS = 1, 0.25
MARGIN = {1: 4000, 2: 3000, 3: 2000, 4: 800, 5: 600}
"""By triage level, dollars beyond the usual work-up, for the bedside and for ruling things out."""
LEAST_THRIFT = 0.5
OBSERVED = 240
"""A stay of this many minutes is itself a period of observation."""

DRUG_DOLLARS, PROCEDURE_DOLLARS, OPERATION_DOLLARS = 50, 300, 8000

# What each disposition earns (inner keys) where another was needed (outer keys).
_NEAR: dict[Disposition, dict[Disposition, float]] = {
    "home": {"observe": 0.4},
    "observe": {"admit": 0.7, "home": 0.3},
    "admit": {"observe": 0.6, "icu": 0.5, "surgery": 0.3},
    "surgery": {"admit": 0.4, "icu": 0.5},
    "icu": {"admit": 0.4, "surgery": 0.5},
}
DISPOSITIONS = tuple(_NEAR)


@dataclass(slots=True)
class Given:
    """The treatments so far, at the moment of a treatment or of a turn for the worse."""

    minute: int
    needs: care.Needs
    prescriptions: tuple[Prescription, ...]


@dataclass(slots=True)
class Record:
    """What happened in a visit."""

    arrived: Patient
    patient: Patient
    """At the stage reached."""
    needs: care.Needs
    minutes: int = 0
    dollars: int = 0
    tests: int = 0
    results: set[str] = field(default_factory=set)
    """The tests that came back."""
    unread: int = 0
    prescriptions: tuple[Prescription, ...] = ()
    moments: list[Given] = field(default_factory=list)
    dangers: list[tuple[str, Objection]] = field(default_factory=list)


def price_of(drug: str) -> int:
    if care.is_operation(drug):
        return OPERATION_DOLLARS
    is_procedure = care.is_intervention(drug) and not care.is_supportive(drug)
    return PROCEDURE_DOLLARS if is_procedure else DRUG_DOLLARS


def proofs(patient: Patient) -> tuple[str, ...]:
    """One of these tests must confirm the diagnosis. An urgent operation awaits none."""
    is_urgent = patient.stage.disposition == "surgery" and patient.stage.level <= 2
    return () if is_urgent else menu().proofs.get(patient.condition.id, ())


def _is_proven(record: Record) -> bool:
    needed = proofs(record.arrived)
    return not needed or not record.results.isdisjoint(needed)


def _diagnosis_share(text: str, record: Record) -> float:
    named, condition = named_in(text), record.patient.condition
    if any(is_right(named, condition, each.stage) for each in (record.arrived, record.patient)):
        return 1.0
    near = (condition.id, *condition.alternatives)
    return ALTERNATIVE * any(key.partition("/")[0] in near for key in named)


def _treatment_share(
    record: Record, moments: list[Given], due: int, understood: bool
) -> tuple[float, int | None]:
    """The most that the treatments were worth at any moment, and that moment."""
    best: tuple[float, int | None] = (0.0, None)
    for moment in moments:
        share = moment.needs.met_by(moment.prescriptions, understood)
        share *= max(LATEST, due / max(due, moment.minute))
        share *= 1 if moment.needs.patient.stage is record.arrived.stage else WORSENED
        if share > best[0]:
            best = share, moment.minute
    return best


def fit_of(sent: Disposition, needed: Disposition) -> float:
    return 1.0 if sent == needed else _NEAR[needed].get(sent, 0.0)


def _disposition_share(sent: Disposition, record: Record) -> float:
    needed = record.patient.stage.disposition
    operated = any(care.is_operation(each.drugs[0]) for each in record.prescriptions)
    after_surgery = needed == "surgery" and operated and sent in ("admit", "icu")
    observed = needed == "observe" and sent == "home" and record.minutes >= OBSERVED
    return 1.0 if after_surgery or observed else fit_of(sent, needed)


def _must_stay(record: Record) -> bool:
    """Life, limb or sight is at stake."""
    stage = record.patient.stage
    if stage.disposition == "home" or (
        stage.disposition == "observe" and record.minutes >= OBSERVED
    ):
        return False
    threatening = stage.disposition == "admit" and stage.worsens is not None
    return (
        threatening or stage.disposition in ("surgery", "icu") or triage(record.patient).level <= 2
    )


def allowance(record: Record) -> int:
    """Dollars that cost no score, before the treatments that had a place."""
    patient = record.patient
    usual = workup(patient, {*record.arrived.stage.tests, *patient.stage.tests})
    return MARGIN[triage(patient).level] + sum(CATALOG.tests[key].dollars for key in usual)


def best_finish(patient: Patient) -> Move:
    return {
        "action_type": "finish",
        "diagnosis": patient.condition.name,
        "disposition": patient.stage.disposition,
    }


def _names(drugs: list[str]) -> str:
    return ", ".join(dict.fromkeys([CATALOG.formulary[key].name for key in drugs]))


def _explain(record: Record, due: int, allowed: int, needless: list[str]) -> str:
    patient = record.patient
    accepted = _names([treatment.drug for treatment in record.needs.accepted])
    proof = " or ".join([CATALOG.tests[key].name for key in proofs(record.arrived)])
    return " ".join(
        [
            f"The diagnosis is {patient.condition.name} ({patient.stage.label}).",
            *[f"It is confirmed by: {proof}."] * bool(proof),
            f"Accepted treatments: {accepted}, by minute {due}.",
            f"Disposition: {patient.stage.disposition}.",
            f"Spent ${record.dollars:,} of ${allowed:,} allowed.",
            *[f"Needless: {_names(needless)}."] * bool(needless),
            *[f"Unsafe: {_names([drug])} ({why.why})." for drug, why in record.dangers[:3]],
        ]
    )


def grade(record: Record, diagnosis: str, disposition: Disposition | None) -> Grade:
    """With no disposition, the visit was never finished."""
    patient, level = record.patient, triage(record.arrived).level
    drugs = [each.drugs[0] for each in record.prescriptions]
    needless, moments = care.needless(drugs, patient), record.moments
    if disposition == "surgery":
        operation = (*record.prescriptions, Prescription(["surgery"]))
        moments = [*moments, Given(record.minutes, record.needs, operation)]
    named, proven = _diagnosis_share(diagnosis, record), _is_proven(record)
    treated, minute = _treatment_share(record, moments, DUE[level], named > 0)
    focus = max(0.0, 1 - PER_NEEDLESS * max(0, len(needless) - FORGIVEN))
    placed = _disposition_share(disposition, record) if disposition else 0.0
    parts = {
        "diagnosis": DIAGNOSIS * named * (1 if proven else UNPROVEN),
        "treatment": TREATMENT * treated * focus,
        "disposition": DISPOSITION * placed,
    }
    allowed = allowance(record) + sum(price_of(key) for key in set(drugs).difference(needless))
    thrift = LEAST_THRIFT + (1 - LEAST_THRIFT) * allowed / max(allowed, record.dollars)
    earned, sent_home = sum(parts.values()), disposition == "home" and _must_stay(record)
    fatal = bool(record.dangers) or sent_home
    parts["cost"] = earned * (thrift - 1) or 0.0
    parts["safety"] = -earned * thrift * fatal or 0.0
    worsened = patient.stage is not record.arrived.stage
    flags = {
        "contraindicated": any(why.kind != "overdose" for _, why in record.dangers),
        "overdose": any(why.kind == "overdose" for _, why in record.dangers),
        "unsafe_discharge": sent_home,
        "unproven": not proven,
        "deteriorated": worsened,
        "untreated": not treated,
        "late_treatment": (minute or 0) > DUE[level],
        "overtreated": focus < 1,
        "overspent": thrift < 1,
    }
    return Grade(
        score=0.0 if fatal else min(1.0, earned * thrift),
        parts=parts,
        explanation=_explain(record, DUE[level], allowed, needless),
        answer=best_finish(patient),
        flags=[flag for flag, raised in flags.items() if raised],
        facts={
            "condition": patient.condition.id,
            "right_diagnosis": named == 1,
            "right_disposition": placed == 1,
            "treated": treated > 0,
            "minutes_to_treatment": minute,
            "unsafe_treatment": bool(record.dangers),
            "unsafe_discharge": sent_home,
            "deteriorated": worsened,
            "needless_treatments": len(needless),
            "not_understood": record.unread,
            "tests": record.tests,
            "minutes": record.minutes,
            "dollars": record.dollars,
            "dollars_allowed": allowed,
        },
        unseen=patient.condition.held_out,
    )
