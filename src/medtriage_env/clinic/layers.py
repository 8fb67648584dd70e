"""A patient's symptoms and vitals as they open, one layer at a time."""

from typing import Literal

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.generator import unobtainable
from medtriage_env.clinic.notes import Style, Teller, capital
from medtriage_env.clinic.patient import Patient

Channel = Literal["symptoms", "vitals"]
LAYERS = 2
EARLY = 0.6
"""The chance that a finding comes out in its channel's first layer."""
VITALS_BY_LAYER = (
    ("heart_rate", "temperature", "respiratory_rate", "pain_score"),
    ("bp_systolic", "bp_diastolic", "spo2", "gcs_score"),
)


def _obtainable(patient: Patient, names: tuple[str, ...]) -> dict[str, float]:
    missing = unobtainable(patient.vitals, patient.age)
    return {name: patient.vitals[name] for name in names if name not in missing}


class Layers:
    """What is told comes with the symptoms, and what is seen comes with the vitals."""

    def __init__(self, patient: Patient, telling: int) -> None:
        self._telling, roll = telling, patient.dice.fork("layers").roll
        self._late = {key for key in patient.findings if roll() >= EARLY}
        self._told = {patient.complaint}
        teller = Teller(patient, telling)
        style: Style = "chart" if teller.dice.roll() < 0.5 else "plain"
        self.complaint = capital(teller.say(patient.complaint, style))

    def _unfold(self, teller: Teller, findings: list[str]) -> str:
        fresh = teller.dice.shuffled(key for key in findings if key not in self._told)
        self._told.update(fresh)
        return f"{capital('; '.join(teller.say_all(fresh)))}." if fresh else ""

    def open(self, patient: Patient, channel: Channel, layer: int) -> tuple[dict[str, float], str]:
        """The vitals and the words that one layer adds."""
        teller, findings = Teller(patient, f"{self._telling} {channel} {layer}"), CATALOG.findings
        kinds = ("sign",) if channel == "vitals" else ("symptom", "event")
        due = [
            k
            for k in patient.findings
            if findings[k].kind in kinds and (layer or k not in self._late)
        ]
        found = self._unfold(teller, due)
        if channel == "vitals":
            return _obtainable(patient, VITALS_BY_LAYER[layer]), found
        story = (teller.story(), teller.denial(3)) if layer else (teller.onset(),)
        return {}, " ".join(filter(None, (found, *story))) or "Nothing more is found."

    def change(self, before: Patient, after: Patient) -> tuple[dict[str, float], str]:
        """What anyone would notice when the patient turns: the new cues and changed vitals."""
        changed = tuple(name for name in after.vitals if after.vitals[name] != before.vitals[name])
        if "bp_systolic" in changed or "bp_diastolic" in changed:
            changed += ("bp_systolic", "bp_diastolic")
        words = self._unfold(Teller(after, f"{self._telling} change"), after.cues)
        return _obtainable(after, changed), words
