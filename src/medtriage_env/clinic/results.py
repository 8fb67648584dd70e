"""What a test shows in a patient. The same test always shows the same."""

from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import TypedDict

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.notes import Teller, capital
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.schema import Analyte

INCIDENTAL, INCIDENTAL_FROM_AGE = 0.15, 40


class Measurement(TypedDict):
    name: str
    value: float
    unit: str
    reference_range: str
    critical: bool


@cache
def _analytes() -> dict[str, tuple[int, Analyte, str]]:
    """Each analyte's place among a patient's rolls, and its reference range in words."""
    return {
        key: (place, entry, "{:g}-{:g}".format(*entry.normal))
        for place, (key, entry) in enumerate(CATALOG.analytes.items())
    }


@cache
def tests_showing(finding: str) -> tuple[str, ...]:
    """The tests that show a result, the cheapest first."""
    entry, tests = CATALOG.findings[finding], CATALOG.tests
    showing = [key for key in tests if key in entry.tests or entry.analyte in tests[key].analytes]
    return tuple(sorted(showing, key=lambda key: (not tests[key].analytes[1:], tests[key].dollars)))


def workup(patient: Patient, tests: Iterable[str]) -> list[str]:
    """These tests, and one for each abnormal result that none of them would show."""
    ordered = list(tests)
    for finding in patient.findings:
        showing = tests_showing(finding)
        if showing and not any(key in ordered for key in showing):
            ordered.append(showing[0])
    return sorted(ordered)


def measure(patient: Patient, tests: Iterable[str]) -> list[Measurement]:
    """The numbers that these tests give, each once."""
    analytes, findings, implied = _analytes(), CATALOG.findings, CATALOG.implied
    rolls = list(islice(iter(patient.dice.fork("labs").roll, None), len(analytes)))
    abnormal = {}
    for key in sorted(patient.findings, key=lambda key: len(implied[key])):
        if findings[key].values:
            abnormal[findings[key].analyte] = findings[key].values
    measured = []
    for key in dict.fromkeys([key for test in tests for key in CATALOG.tests[test].analytes]):
        place, entry, reference = analytes[key]
        low, high = abnormal.get(key) or entry.normal
        roll = rolls[place]
        if key in abnormal:  # Mild values are commoner than extreme ones.
            roll = roll * roll if low > entry.normal[1] else 1 - roll * roll
        value = round(low + (high - low) * roll, entry.decimals)
        critical = (entry.critical_below is not None and value < entry.critical_below) or (
            entry.critical_above is not None and value > entry.critical_above
        )
        measured.append(
            Measurement(
                name=entry.name,
                value=value,
                unit=entry.unit,
                reference_range=reference,
                critical=critical,
            )
        )
    return measured


def report(patient: Patient, test: str) -> str | None:
    """The words that a test gives, or None if it gives only numbers."""
    entry, findings = CATALOG.tests[test], CATALOG.findings
    shown = [key for key in patient.findings if test in findings[key].tests]
    if not shown and not entry.normal:
        return None
    teller = Teller(patient, test)
    remarks = teller.say_all(shown) or [teller.dice.pick(entry.normal).rstrip(".")]
    if entry.incidental and patient.age >= INCIDENTAL_FROM_AGE and teller.dice.roll() < INCIDENTAL:
        remarks.append(teller.dice.pick(entry.incidental).rstrip("."))
    return f"{capital(entry.name)}: {'; '.join(remarks)}."
