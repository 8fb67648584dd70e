"""What a diagnostic answer is measured against: red flags, and the names of the illness."""

from functools import cache

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.reading import diagnosis_lexicon
from medtriage_env.clinic.schema import Condition, Stage


@cache
def _always_flags() -> frozenset[str]:
    return frozenset(
        key for key, entry in CATALOG.findings.items() if entry.red_flag or entry.triage
    )


def flags_among(findings: list[str], stage: Stage) -> list[str]:
    """The warning signs of any illness or of this one. A finer one stands for its broader one."""
    implied, always = CATALOG.implied, _always_flags()
    flags = [
        key
        for key in dict.fromkeys(findings)
        if key in always or not implied[key].isdisjoint(stage.red_flags)
    ]
    return [key for key in flags if not any(key != o and key in implied[o] for o in flags)]


def red_flags(patient: Patient) -> list[str]:
    return flags_among([*patient.findings, *patient.vital_findings], patient.stage)


def named_in(entry: str) -> frozenset[str]:
    """The diagnoses that one entry may mean. One that offers several, or denies one, means none.

    "STEMI (heart attack)" names one diagnosis twice. "Pneumonia or PE" offers two.
    """
    mentions = diagnosis_lexicon().read(entry)
    if not mentions or not all(affirmed for _, affirmed in mentions):
        return frozenset()
    each = [{key.partition("/")[0] for key in ids} for ids, _ in mentions]
    common = set.intersection(*each)
    return frozenset(key for ids, _ in mentions for key in ids if key.partition("/")[0] in common)


def is_right(named: frozenset[str], condition: Condition, stage: Stage) -> bool:
    """The condition is named, or a subtype that is true of this stage."""
    return condition.id in named or f"{condition.id}/{stage.id}" in named
