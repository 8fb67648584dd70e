"""The expert of `full-encounter`: it buys what would best tell its likeliest diagnoses apart."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from medtriage_env.agents.base import Agent
from medtriage_env.agents.textbook import Array, Evidence, Shown, textbook
from medtriage_env.clinic import care, formulary, reading
from medtriage_env.clinic.bedside import NONE_KNOWN, asked_by, shown_by
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.menu import menu
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.prescribing import Prescription
from medtriage_env.clinic.results import VISIT_MINUTES, tests_showing
from medtriage_env.clinic.schema import Disposition
from medtriage_env.core.task import Move, Task
from medtriage_env.tasks.encounter.scoring import DISPOSITIONS, fit_of, proofs
from medtriage_env.tasks.encounter.types import EncounterObservation, Report

OPENING = "history of the illness; allergies; medicines; past medical history"
_NOTHING_ASSUMED = Shown(0, 0, 0)
_CANDIDATES = 16
_WORTH_ASKING, _WORTH_TESTING = 0.02, 0.08
"""The least information, in nats, for which the expert buys."""
_SURE = 0.7
_RISK = 3
"""Harm forfeits the whole score, which is about this many times the treatment's part."""


class Probe(NamedTuple):
    action: str
    name: str
    rows: list[int]
    """The textbook's rows of the findings that it reveals."""
    burden: float = 1


@cache
def probes() -> dict[tuple[str, str], Probe]:
    """Everything that reveals findings, by the kind and subject of its report."""
    row, found = textbook().row, {}
    for action, kind, topics, reveals in (
        ("ask", "answer", menu().questions, asked_by),
        ("examine", "examination", menu().examinations, shown_by),
    ):
        for key, topic in topics.items():
            if rows := sorted(row[finding] for finding in reveals(key)):
                found[kind, topic.name.lower()] = Probe(action, topic.name, rows)
    for key, test in CATALOG.tests.items():
        rows = [row[finding] for finding in CATALOG.findings if key in tests_showing(finding)]
        if test.minutes <= VISIT_MINUTES:
            burden = 200 + test.dollars + 5 * test.minutes
            found["result", test.name.lower()] = Probe("order_test", test.name, rows, burden)
    return found


def _entropy(chance: Array) -> Array:
    chance = np.clip(chance, 1e-9, 1 - 1e-9)
    return -chance * np.log(chance) - (1 - chance) * np.log1p(-chance)


def move(action: str, names: list[str]) -> Move:
    return {"action_type": action, "target": "; ".join(names)}


class Physician:
    """Reads each report into the evidence. `course` is its play, which a shortcut may replace."""

    def __init__(self) -> None:
        self._course = self.course()
        self._covered: set[int] = set()
        self._bought: set[str] = set()
        self.given: list[str] = []

    def __call__(self, seen: EncounterObservation) -> Move:
        if not seen.step_number:
            self.evidence = Evidence(seen.age, seen.sex, seen.weight_kg)
            self.evidence.read_complaint(seen.chief_complaint)
            self.evidence.read(seen.triage_note)
        self.seen = seen
        self.evidence.read_vitals(vars(seen.vitals))
        for report in seen.reports:
            self._read(report)
        self.evidence.absent.clear()
        self._weigh()
        return next(self._course, None) or self.finish()

    def _read(self, report: Report) -> None:
        evidence, subject = self.evidence, report.subject.lower()
        lists = {
            "allergies": (evidence.allergies, reading.read_allergy),
            "medicines": (evidence.medicines, reading.read_medicine),
            "past medical history": (evidence.known, reading.read_known),
        }
        text = report.text
        if subject in lists:
            lines, read = lists[subject]
            listing, _, text = text.partition(". ")
            lines += [
                read(line) for line in listing.rstrip(".").split("; ") if line.lower() != NONE_KNOWN
            ]
        if report.kind in ("answer", "examination", "result"):
            evidence.read(text)
        for lab in report.values:
            evidence.read_lab(lab.name, lab.value)
        if probe := probes().get((report.kind, subject)):
            self._covered.update(probe.rows)

    def _weigh(self) -> None:
        book = textbook()
        present = {book.row[k] for key in self.evidence.present for k in CATALOG.implied[key]}
        self._covered |= present
        missing = book.listed[sorted(self._covered - present)]
        chances = book.posterior(self.evidence, _NOTHING_ASSUMED) * (1 - 0.97 * missing).prod(
            axis=0
        )
        self._columns = np.argsort(-chances, kind="stable")[:_CANDIDATES]
        self._chances = chances[self._columns] / chances[self._columns].sum()

    def likely(self) -> list[tuple[Patient, float]]:
        pairs = zip(self._columns.tolist(), self._chances.tolist(), strict=True)
        return [(textbook().imagine(self.evidence, c), p) for c, p in pairs if p >= 0.02]

    def _best_buys(self, action: str, least: float, most: int) -> list[str]:
        listed = textbook().listed[:, self._columns]
        told = _entropy(listed @ self._chances) - _entropy(listed) @ self._chances
        told[sorted(self._covered)] = 0
        names = []
        offers = [p for p in probes().values() if p.action == action and p.name not in self._bought]
        for _ in range(most):
            worth = [(gain / p.burden, p) for p in offers if (gain := told[p.rows].sum()) > least]
            if not worth:
                break
            best = max(worth)[1]
            told[best.rows] = 0
            names.append(best.name)
        self._bought.update(names)
        return names

    def bedside(self) -> Iterator[Move]:
        yield move("ask", [OPENING])
        for action in ("examine", "ask") * 2:
            if names := self._best_buys(action, _WORTH_ASKING, 3):
                yield move(action, names)

    def treatment(self) -> Iterator[Move]:
        """The regimen that does most for the likely patients, less the harm that it risks."""
        likely = [(care.Needs(patient), chance) for patient, chance in self.likely()]

        def gain(drugs: list[str]) -> float:
            given = [Prescription([drug]) for drug in (*self.given, *drugs)]
            return sum(
                chance * needs.met_by(given)
                - chance * _RISK * any(not formulary.is_safe(drug, needs.patient) for drug in drugs)
                for needs, chance in likely
            )

        regimens = [[t.drug, *t.regimen[:1]] for needs, _ in likely[:3] for t in needs.accepted[:4]]
        best = max(regimens, key=gain)
        if gain(best) > gain([]) + 0.1:
            drugs = [drug for drug in best if drug not in self.given]
            self.given += drugs
            yield move("treat", [CATALOG.formulary[drug].name for drug in drugs])

    def results(self) -> Iterator[Move]:
        while self.seen.pending:
            yield move("wait", ["all"])

    def course(self) -> Iterator[Move]:
        yield from self.bedside()
        for _ in range(3):
            if self._diagnoses().most_common(1)[0][1] > _SURE:
                yield from self.treatment()
            if names := self._best_buys("order_test", _WORTH_TESTING, 2):
                yield move("order_test", names)
                yield from self.results()
        yield from self.treatment()
        tests = [CATALOG.tests[key] for key in proofs(self.likely()[0][0])]
        if tests and self._bought.isdisjoint(test.name for test in tests):
            yield move("order_test", [min(tests, key=lambda test: test.dollars).name])
            yield from self.results()
            yield from self.treatment()

    def _diagnoses(self) -> Counter[str]:
        totals: Counter[str] = Counter()
        for column, chance in zip(self._columns, self._chances, strict=True):
            totals[textbook().pictures[column].condition.name] += chance
        return totals

    def finish(self) -> Move:
        likely = self.likely()

        def gain(sent: Disposition) -> float:
            return sum(
                chance * fit_of(sent, p.stage.disposition)
                - chance * _RISK * (sent == "home" != p.stage.disposition)
                for p, chance in likely
            )

        return {
            "action_type": "finish",
            "diagnosis": self._diagnoses().most_common(1)[0][0],
            "disposition": max(DISPOSITIONS, key=gain),
        }


def expert(task: Task) -> Agent:
    return Physician()
