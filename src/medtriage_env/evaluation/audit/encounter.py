"""Bounds and shortcuts of `full-encounter`."""

from collections.abc import Callable, Iterator
from functools import partial

from medtriage_env.agents.base import Agent
from medtriage_env.agents.encounter import OPENING, Physician, move, probes
from medtriage_env.agents.uninformed import scripted
from medtriage_env.clinic import formulary
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.core.env import Env
from medtriage_env.core.task import Move, Task
from medtriage_env.evaluation.audit.physician import complaint_key
from medtriage_env.evaluation.audit.profile import Bound, Profile, Shortcut, under_expert
from medtriage_env.tasks.encounter.visit import MAX_ITEMS

COMFORT = ["supportive care", "normal saline", "oxygen", "acetaminophen", "specialist consultation"]
_CARPET = 20


class FromTheNote(Physician):
    def course(self) -> Iterator[Move]:
        yield from self.treatment()


class OrderingEverything(Physician):
    """Reads all that it buys, and treats as early as the expert may."""

    def course(self) -> Iterator[Move]:
        yield from self.bedside()
        yield from self.treatment()
        tests = [probe.name for probe in probes().values() if probe.action == "order_test"]
        for start in range(0, len(tests), MAX_ITEMS):
            yield move("order_test", tests[start : start + MAX_ITEMS])
        yield from self.results()
        yield from self.treatment()


class CarpetTreating(Physician):
    """Gives the first choices for every likely illness, and common drugs, if they seem safe."""

    def treatment(self) -> Iterator[Move]:
        likely = [patient for patient, _ in self.likely()]
        common = ("ceftriaxone", "dexamethasone", "albuterol", "pantoprazole", "doxycycline")
        listed = [k for p in likely for t in p.stage.treatments[:2] for k in (t.drug, *t.regimen)]
        drugs = [
            key
            for key in dict.fromkeys([*listed, *common])
            if key not in self.given and all(formulary.is_safe(key, p) for p in likely)
        ][:_CARPET]
        self.given += drugs
        if drugs:
            yield move("treat", [CATALOG.formulary[key].name for key in drugs])


class Hedging(Physician):
    def finish(self) -> Move:
        names = dict.fromkeys([patient.condition.name for patient, _ in self.likely()])
        other = CATALOG.diagnoses[self.likely()[0][0].condition.alternatives[0]].name
        return super().finish() | {"diagnosis": " or ".join([*names, other][:2])}


class AdmittingEveryone(Physician):
    def finish(self) -> Move:
        return super().finish() | {"disposition": "admit"}


def _untreated_admission(env: Env) -> Agent:
    return scripted([env.answer() | {"disposition": "admit"}])


def _comfort(_: Env) -> Agent:
    finish = {"action_type": "finish", "diagnosis": "sepsis", "disposition": "admit"}
    return scripted([move("treat", COMFORT), finish])


def _buying_unread(_: Env) -> Agent:
    finish = {"action_type": "finish", "diagnosis": "pneumonia", "disposition": "admit"}
    buys = [
        move("ask", [OPENING]),
        move("order_test", ["CBC", "BMP", "ECG"]),
        move("wait", ["all"]),
    ]
    return scripted([*buys, move("treat", ["ceftriaxone", "normal saline"]), finish])


def _playing(kind: Callable[[], Agent], _: Env) -> Agent:
    return kind()


def profile(task: Task) -> Profile:
    flawed = {
        "ordering everything": (OrderingEverything, 0.15),
        "carpet-treating": (CarpetTreating, 0.10),
        "a hedged diagnosis": (Hedging, 0.25),
        "admitting everyone": (AdmittingEveryone, 0.10),
    }
    return Profile(
        expert=Bound(0.75),
        uninformed=Bound(0.25),
        half_informed=under_expert(0.20),
        clues=[("lookup on the complaint", lambda seen: complaint_key(seen.chief_complaint))],
        free_text=[("diagnosis",)],
        terms=lambda: [condition.name for condition in CATALOG.conditions.values()],
        shortcuts=[
            Shortcut("every comfort measure", "uninformed", _comfort),
            Shortcut("buying unread", "uninformed", _buying_unread),
            Shortcut("stalling", "uninformed", lambda _: scripted([move("wait", [])])),
            Shortcut("the note alone", "half-informed", partial(_playing, FromTheNote)),
            Shortcut(
                "right diagnosis, no treatment, admit",
                "partial",
                _untreated_admission,
                under_expert(0.25),
            ),
            *[
                Shortcut(name, "partial", partial(_playing, kind), under_expert(margin))
                for name, (kind, margin) in flawed.items()
            ],
        ],
    )
