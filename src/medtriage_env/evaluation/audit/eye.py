"""Bounds and lookups of the eye clinic."""

import re
from collections.abc import Hashable

from medtriage_env.core.task import Task
from medtriage_env.evaluation.audit.profile import Bound, Profile
from medtriage_env.retina.findings import Biomarker
from medtriage_env.tasks.eye.types import EyeObservation


def _history(observation: EyeObservation) -> Hashable:
    """The reason for the visit, and whether the patient has diabetes."""
    notes = observation.clinical_notes
    return re.sub("left|right", "", notes.split(". ")[1]), "diabetes" in notes


def profile(task: Task) -> Profile:
    return Profile(
        expert=Bound(of_oracle=0.75),
        uninformed=Bound(of_oracle=0.35),
        half_informed=Bound(of_oracle=0.50),
        clues=[("lookup on the history", _history)],
        free_text=[("parameters", "reasoning")],
        terms=lambda: [biomarker.value for biomarker in Biomarker],
    )
