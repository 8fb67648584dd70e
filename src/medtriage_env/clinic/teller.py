"""The words for one patient's facts, from which notes are put together."""

from collections.abc import Sequence
from functools import cache
from itertools import repeat
from typing import Literal

from medtriage_env.clinic import stories
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.esi import marked
from medtriage_env.clinic.lots import Lots
from medtriage_env.clinic.patient import Patient, finding_fits
from medtriage_env.clinic.schema import Stage
from medtriage_env.core.dice import Dice

Style = Literal["chart", "short", "plain", "quote"]

_NEW_WORDING = 0.3
"""On the test split, the share of findings put in words that training never shows."""
PRONOUNS = {
    "female": {"he": "she", "his": "her", "him": "her"},
    "male": {"he": "he", "his": "his", "him": "him"},
}
_SPEAKS_FROM_GCS, _SPEAKS_FROM_AGE = 14, 10
_ALWAYS_NOTED = frozenset({"ill_appearing", "unvaccinated", "head_strike", "reported_fever"})
_SAID_AS = {"reported_fever": "fever at home"}
"""Names that would read badly after "reports" or "denies"."""
_DAY, _WEEK, _MONTH = 24, 168, 730


@cache
def _phrases(finding: str, style: Style) -> tuple[str, ...]:
    entry = CATALOG.findings[finding]
    clinical = (_SAID_AS.get(finding, entry.name), *entry.chart)
    return clinical if style == "chart" else getattr(entry, style) or clinical


@cache
def _denied(finding: str) -> str:
    name = _phrases(finding, "chart")[0]
    return name.removeprefix("a ").removeprefix("an ").replace("{side} ", "")


@cache
def _deniable(stage: Stage) -> list[str]:
    return [
        key for key in stage.denies if CATALOG.findings[key].kind in ("symptom", "sign", "event")
    ]


@cache
def of_kind(kind: str) -> frozenset[str]:
    return frozenset(key for key, entry in CATALOG.findings.items() if entry.kind == kind)


@cache
def must_be_noted() -> frozenset[str]:
    """Findings that can decide a level in any illness, so no note leaves them out."""
    deciding = marked("life_threat", "high_risk", "altered", "distress") | _ALWAYS_NOTED
    return frozenset(key for key, implied in CATALOG.implied.items() if implied & deciding)


def listed(phrases: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(phrases[:-1])} {last} {phrases[-1]}" if len(phrases) > 1 else phrases[0]


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def age_in_words(age: float) -> str:
    """Such as "12-day-old", "7-month-old" or "54-year-old"."""
    if age >= 3:
        return f"{int(age)}-year-old"
    days = round(age * 365)
    return f"{days}-day-old" if days < 60 else f"{int(age * 12 + 0.02)}-month-old"


def duration(hours: float) -> str:
    if hours < 1.5:
        minutes = max(5, 5 * round(hours * 12))
        return f"{minutes} minutes" if minutes < 55 else "1 hour"
    if hours < 36:
        return f"{round(hours)} hours"
    if hours < 20 * _DAY:
        return f"{round(hours / _DAY)} days"
    return (
        f"{round(hours / _WEEK)} weeks" if hours < 10 * _WEEK else f"{round(hours / _MONTH)} months"
    )


class Teller:
    """Words for one patient. A telling never changes a fact, and a changed fact only its words."""

    __slots__ = ("_dice", "_label", "lots", "patient", "speaks")

    def __init__(self, patient: Patient, telling: str | int = 0) -> None:
        self.patient, self._label = patient, f"words {telling}"
        self._dice: Dice | None = None
        self.lots = Lots(patient.dice, self._label)
        self.speaks = (
            patient.age >= _SPEAKS_FROM_AGE
            and patient.vitals["gcs_score"] >= _SPEAKS_FROM_GCS
            and marked("life_threat", "altered").isdisjoint(patient.findings)
        )

    @property
    def dice(self) -> Dice:
        """For a caller's own choices of wording."""
        self._dice = self._dice or self.patient.dice.fork(self._label)
        return self._dice

    def say(self, finding: str, style: Style = "chart") -> str:
        phrases, patient = _phrases(finding, style), self.patient
        if (
            patient.new_wordings
            and style != "quote"
            and self.lots.roll(f"new {finding}") < _NEW_WORDING
        ):
            phrases = CATALOG.findings[finding].unseen or phrases
        return self.lots.pick(finding, phrases).replace("{side}", patient.side)

    def say_all(self, findings: Sequence[str], style: Style = "chart") -> list[str]:
        return list(map(self.say, findings, repeat(style)))

    def fitting_story(self) -> stories.Story | None:
        patient = self.patient
        if not patient.facts.issuperset(patient.stage.cues):  # A story may tell of a masked cue.
            return None
        return stories.choose(
            patient.stage,
            patient.as_drawn[0] if patient.as_drawn else patient.age,
            patient.age,
            patient.by_ambulance,
            "nursing_home" in patient.histories,
            self.lots.roll("story"),
        )

    def filled(self, story: str) -> str:
        if "{" not in story:
            return story
        return capital(story.format(side=self.patient.side, **PRONOUNS[self.patient.sex]))

    def story(self) -> str:
        """A sentence of circumstance, or nothing."""
        story = self.fitting_story()
        return self.filled(story.text) if story else ""

    def onset(self) -> str:
        if self.patient.complaint not in of_kind("event"):
            forms = ("Began {} ago.", "Started about {} ago.", "Onset {} ago.", "It has been {}.")
        else:
            forms = ("It has been {}.", "That was {} ago.", "About {} ago.", "It dates back {}.")
        return self.lots.pick("onset", forms).format(duration(self.patient.onset_hours))

    def belief(self) -> str:
        forms, belief = (
            ("Thinks it is {}.", "Wonders if it is {}.", "Puts it down to {}."),
            self.patient.belief,
        )
        return self.lots.pick("belief", forms).format(belief) if belief else ""

    def absent(self, most: int) -> list[str]:
        """Pertinent negatives that are true of this patient."""
        patient = self.patient
        asked = sorted(_deniable(patient.stage), key=self.lots.place)[:most] if most else ()
        return [
            k for k in asked if k not in patient.facts and finding_fits(k, patient.age, patient.sex)
        ]

    def denials(self, most: int) -> list[str]:
        """Those negatives in words that fit after "no"."""
        return [_denied(key) for key in self.absent(most)]

    def denied(self, most: int) -> tuple[str, str]:
        """The negatives that were told, and those that were seen. Either may be empty."""
        absent, signs = self.absent(most), of_kind("sign")
        if not absent:
            return "", ""
        told = [_denied(key) for key in absent if key not in signs]
        seen = [_denied(key) for key in absent if key in signs]
        return listed(told, "or") if told else "", listed(seen, "or") if seen else ""

    def denial(self, most: int) -> str:
        told, seen = self.denied(most)
        lead = "Denies" if self.speaks else "No"
        return f"{told and f'{lead} {told}.'} {seen and f'No {seen}.'}".strip()

    def noted(self, thoroughness: float) -> list[str]:
        """What is written beside the complaint: all that decides, and a share of the rest."""
        patient, lots, results, sure = self.patient, self.lots, of_kind("result"), must_be_noted()
        cues = patient.stage.cues
        noted = [
            key
            for key in patient.findings[1:]
            if key not in results and (key in cues or key in sure or lots.roll(key) < thoroughness)
        ]
        noted.sort(key=lots.place)
        return noted
