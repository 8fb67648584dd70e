"""Tasks as arrays and numbered choices, for agents that are not language models.

A view serves one episode, and is made from its observations alone.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, get_args

import numpy as np
from numpy.typing import NDArray

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.layers import LAYERS, Channel
from medtriage_env.clinic.pathways import Pathway
from medtriage_env.clinic.reading import ADULT, find_findings, read_known
from medtriage_env.core.task import Move
from medtriage_env.tasks.nurse import PatientObservation
from medtriage_env.tasks.physician.base import MedTriageObservation
from medtriage_env.tasks.sequential import SETTINGS, URGENCIES, SequentialObservation

Arrays = dict[str, NDArray[Any]]

FEATURE_LIMIT = 4.0
LEVELS = 5
CONFIDENCES = (0.0, 0.25, 0.5, 0.75, 1.0)
PATHWAYS: tuple[Pathway, ...] = get_args(Pathway)
CHANNELS: tuple[Channel, ...] = get_args(Channel)
# As a chart abbreviates it: a usual value, and the distance from it that counts as 1.
_VITALS = {
    "HR": (90, 30), "BP": (120, 30), "RR": (20, 10), "T": (37, 1.2), "SpO2": (97, 5),
    "GCS": (15, 3), "pain": (0, 5),
}  # fmt: skip
_VITAL = re.compile(rf"\b({'|'.join(_VITALS)}) (\d+(?:\.\d)?)")


class View(ABC):
    choices: ClassVar[tuple[int, ...]]
    """An action is one number below each of these."""
    scan_shape: ClassVar[tuple[int, int, int] | None] = None

    @classmethod
    @abstractmethod
    def feature_names(cls) -> tuple[str, ...]: ...

    @classmethod
    def reads_the_rest(cls, first: int) -> bool:
        """Whether an action's other numbers matter, given its first."""
        return True

    @abstractmethod
    def observe(self, observation: Any) -> Arrays:
        """`features`, `action_mask` and any `scan`. Call it once for each observation, in order."""

    @abstractmethod
    def move(self, action: Sequence[int]) -> Move: ...

    def _arrays(self, features: dict[str, float], allowed: Sequence[bool] = ()) -> Arrays:
        """`allowed` masks the first number. The masks of all the numbers lie end to end."""
        places = _places(type(self))
        values, mask = np.zeros(len(places), np.float32), np.ones(sum(self.choices), np.int8)
        for name, value in features.items():
            values[places[name]] = max(-FEATURE_LIMIT, min(FEATURE_LIMIT, value))
        mask[: len(allowed)] = allowed
        return {"features": values, "action_mask": mask}


@cache
def _places(view: type[View]) -> dict[str, int]:
    return {name: place for place, name in enumerate(view.feature_names())}


def _person(age: float | None, sex: str | None) -> dict[str, float]:
    years = ADULT if age is None else age
    return {"age": (years - ADULT) / 30, "infant": years < 1, "female": sex == "female"}


def _read(text: str, age: float | None) -> dict[str, float]:
    """The findings that a text affirms, and its vitals."""
    found = {f"finding: {key}": 1.0 for key in find_findings(text, ADULT if age is None else age)}
    for name, value in _VITAL.findall(text):
        usual, unit = _VITALS[name]
        found |= {name: (float(value) - usual) / unit, f"{name} taken": 1.0}
    return found


def _history(lines: Sequence[str]) -> dict[str, float]:
    return {f"history: {key}": 1.0 for key in read_known("; ".join(lines)).ids}


class ChartView(View):
    @classmethod
    def feature_names(cls) -> tuple[str, ...]:
        return (
            *_person(None, None),
            *_VITALS,
            *[f"{name} taken" for name in _VITALS],
            *[f"finding: {key}" for key in sorted(CATALOG.findings)],
            *[f"history: {key}" for key in sorted(CATALOG.histories)],
        )


class PhysicianView(ChartView):
    """The action is the ESI level, less 1."""

    choices = (LEVELS,)

    def observe(self, observation: MedTriageObservation) -> Arrays:
        patient = observation.patient
        visit = patient.model_copy(
            update={"known_conditions": [], "current_medications": [], "allergies": []}
        )
        return self._arrays(
            _person(patient.age, patient.sex)
            | _read(visit.to_text(), patient.age)
            | _history(patient.known_conditions)
        )

    def move(self, action: Sequence[int]) -> Move:
        return {"esi_level": action[0] + 1}


class NurseView(ChartView):
    """The action is the level less 1, a place in `PATHWAYS`, and a place in `CONFIDENCES`."""

    choices = (LEVELS, len(PATHWAYS), len(CONFIDENCES))

    def observe(self, observation: PatientObservation) -> Arrays:
        visit = observation.model_copy(update={"message": "", "medical_history": []})
        return self._arrays(
            _person(observation.age, observation.sex)
            | _read(visit.opening(), observation.age)
            | _history(observation.medical_history)
        )

    def move(self, action: Sequence[int]) -> Move:
        level, pathway, confidence = action
        return {
            "triage_level": level + 1,
            "care_pathway": PATHWAYS[pathway],
            "confidence": CONFIDENCES[confidence],
        }


class SequentialView(ChartView):
    """The action is a place in `MOVES`: the two investigations, then the nine decisions."""

    MOVES: tuple[Move, ...] = (
        *[{"action_type": "investigate", "investigation_target": each} for each in CHANNELS],
        *[
            {"action_type": "triage", "urgency_level": urgency, "recommended_action": setting}
            for urgency in URGENCIES
            for setting in SETTINGS
        ],
    )
    choices = (len(MOVES),)

    def __init__(self) -> None:
        self._known: dict[str, float] = {}
        self._looks = dict.fromkeys(CHANNELS, 0)

    @classmethod
    def feature_names(cls) -> tuple[str, ...]:
        looks = [f"{channel} opened {n}" for channel in CHANNELS for n in range(1, LAYERS + 1)]
        return (*super().feature_names(), *looks)

    def observe(self, observation: SequentialObservation) -> Arrays:
        seen, known = observation, self._known
        if seen.reward is None:
            text = f"{seen.chief_complaint}. {seen.discovered_symptoms} {seen.discovered_vitals}"
            known |= _person(seen.age, seen.gender) | _history([seen.medical_history])
        else:
            text = seen.new_information.replace(f"\nHistory: {seen.medical_history}", "")
            if text != seen.new_information:
                known |= _history([seen.medical_history])
        known |= _read(text, seen.age)
        time_left = seen.step_number + 1 < seen.max_steps
        return self._arrays(known, [time_left and n < LAYERS for n in self._looks.values()])

    def move(self, action: Sequence[int]) -> Move:
        move = self.MOVES[action[0]]
        if channel := move.get("investigation_target"):
            self._looks[channel] = min(LAYERS, self._looks[channel] + 1)
            self._known[f"{channel} opened {self._looks[channel]}"] = 1.0
        return dict(move)
