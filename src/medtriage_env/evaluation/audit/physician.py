"""Bounds and lookups of the physician's tasks."""

from collections.abc import Hashable

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.reading import find_findings
from medtriage_env.core.task import Task
from medtriage_env.evaluation.audit.profile import Bound, Profile, under_expert
from medtriage_env.tasks.physician.base import MedTriageObservation


def complaint_key(text: str) -> Hashable:
    """The complaint as a finding, so that one entry of a table serves all its wordings."""
    return tuple(find_findings(text)[:1]) or text


def _complaint(observation: MedTriageObservation) -> Hashable:
    return complaint_key(observation.patient.chief_complaint)


def _diagnosis(observation: MedTriageObservation) -> Hashable:
    return observation.context["confirmed_diagnosis"]


def _terms() -> list[str]:
    kinds = zip(
        CATALOG.findings.values(), CATALOG.conditions.values(), CATALOG.drugs.values(), strict=False
    )
    return [entry.name for entries in kinds for entry in entries]


def profile(task: Task) -> Profile:
    complaint = [("lookup on the complaint", _complaint)]
    if task.id == "vital-triage":
        return Profile(
            Bound(0.90), Bound(0.55), under_expert(0.10), complaint, [("triage_reason",)], _terms
        )
    if task.id == "differential-diagnosis":
        texts = [("diagnoses",), ("red_flags",)]
        return Profile(Bound(0.85), Bound(0.20), under_expert(0.25), complaint, texts, _terms)
    clues = [("one drug for each diagnosis", _diagnosis)]
    return Profile(
        Bound(0.95), Bound(0.30), Bound(0.80), clues, [("drug_name",), ("rationale",)], _terms
    )
