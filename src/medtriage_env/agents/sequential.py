"""The expert at a health post: it looks further only while doubt costs more than a look."""

import re
from collections import Counter
from functools import cache

import numpy as np

from medtriage_env.agents.base import Agent
from medtriage_env.agents.textbook import Array, Evidence, Shown, textbook
from medtriage_env.clinic.esi import triage
from medtriage_env.clinic.layers import EARLY, LAYERS, Channel
from medtriage_env.clinic.pathways import first_level
from medtriage_env.core.task import Move, Task
from medtriage_env.tasks import sequential
from medtriage_env.tasks.chart import read_vitals
from medtriage_env.tasks.sequential import BY_DISTANCE, SETTINGS, URGENCIES, SequentialObservation

_PLACINGS = sequential.MIX.items
_SHOWN_BY_LAYERS = (0.0, EARLY, 1.0)
_RECOVERED = 0.5
"""The share of the expected loss that one more look is taken to win back."""
_TURN = re.compile(r"The patient is getting worse\.")


@cache
def _payoffs() -> Array:
    """The reward of each placing given (rows) against each true one."""
    return np.array(
        [
            [
                (BY_DISTANCE[abs(URGENCIES.index(urgency) - URGENCIES.index(true_urgency))]
                + BY_DISTANCE[abs(SETTINGS.index(setting) - SETTINGS.index(true_setting))])
                * ((setting, true_setting) != ("self_care", "emergency_room"))
                for true_urgency, true_setting in _PLACINGS
            ]
            for urgency, setting in _PLACINGS
        ]
    )  # fmt: skip


class Expert:
    def __init__(self, task: sequential.SequentialTask) -> None:
        self._task = task
        self._looks: Counter[Channel] = Counter()

    def _chances(self, observation: SequentialObservation) -> Array:
        """The chance of each placing."""
        evidence = Evidence(observation.age, observation.gender)
        evidence.read_complaint(observation.chief_complaint)
        before, *after = _TURN.split(observation.discovered_vitals)
        evidence.read(f"{observation.discovered_symptoms} {before} {' '.join(after)}")
        evidence.read_vitals(read_vitals(observation.discovered_vitals))
        evidence.read_background(observation.medical_history.split("; "))
        told, signs = (
            _SHOWN_BY_LAYERS[self._looks[channel] if self._task.hidden else LAYERS]
            for channel in ("symptoms", "vitals")
        )
        chances = np.full(len(_PLACINGS), 1e-9)
        for patient, chance in textbook().likeliest(evidence, Shown(told, signs, cues=0), most=12):
            level = min(triage(patient).level, patient.stage.level)
            placing = first_level(patient.stage, min(level, 2) if after and level > 3 else level)
            chances[_PLACINGS.index(placing)] += chance
        return chances / chances.sum()  # type: ignore[no-any-return]

    def _next_look(self, loss: float) -> Channel | None:
        task, looks = self._task, self._looks
        order: tuple[Channel, ...] = ("symptoms", "vitals")
        channel = min(order, key=looks.__getitem__)
        if not task.hidden or looks[channel] == LAYERS:
            return None
        bonus = (-sequential.BLIND, sequential.THOROUGH, 0)[min(2, looks.total())]
        risk = 0.03 * task.worsening
        return channel if _RECOVERED * loss + bonus > task.cost + risk else None

    def __call__(self, observation: SequentialObservation) -> Move:
        expected = _payoffs() @ self._chances(observation)
        if channel := self._next_look(loss=2 * BY_DISTANCE[0] - expected.max()):
            self._looks[channel] += 1
            return {"action_type": "investigate", "investigation_target": channel}
        return sequential.decision(*_PLACINGS[int(expected.argmax())])


class SetCourse(Expert):
    """Reads as well as the expert, but always looks the same number of times."""

    def __init__(self, task: sequential.SequentialTask, looks: int) -> None:
        super().__init__(task)
        self._planned = looks

    def _next_look(self, loss: float) -> Channel | None:
        done = self._looks.total()
        return None if done == self._planned else "vitals" if done % 2 else "symptoms"


def expert(task: Task) -> Agent:
    assert isinstance(task, sequential.SequentialTask)
    return Expert(task)
