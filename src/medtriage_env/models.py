"""Every action, observation and state type."""

from medtriage_env.core.types import Action, Observation, Result, State
from medtriage_env.tasks.chart import LabResult, PatientInfo, Vitals
from medtriage_env.tasks.encounter.types import EncounterAction, EncounterObservation
from medtriage_env.tasks.eye.types import EyeAction, EyeObservation
from medtriage_env.tasks.nurse import PatientObservation, TriageAction, TriageState
from medtriage_env.tasks.physician.base import MedTriageAction, MedTriageObservation
from medtriage_env.tasks.physician.vital_triage import OwnCase
from medtriage_env.tasks.sequential import SequentialAction, SequentialObservation
from medtriage_env.tasks.shift.types import BoardRow, ShiftAction, ShiftObservation

__all__ = [
    "Action",
    "BoardRow",
    "EncounterAction",
    "EncounterObservation",
    "EyeAction",
    "EyeObservation",
    "LabResult",
    "MedTriageAction",
    "MedTriageObservation",
    "Observation",
    "OwnCase",
    "PatientInfo",
    "PatientObservation",
    "Result",
    "SequentialAction",
    "SequentialObservation",
    "ShiftAction",
    "ShiftObservation",
    "State",
    "TriageAction",
    "TriageState",
    "Vitals",
]
