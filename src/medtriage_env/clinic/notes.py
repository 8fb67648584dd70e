"""Putting a patient's facts into words, in the voices that triage notes really have."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal, NamedTuple

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.esi import marked
from medtriage_env.clinic.patient import Patient
from medtriage_env.core.dice import Dice, Weighted

Style = Literal["chart", "short", "plain", "quote"]

CHILD, ELDER = 16, 70
_NEW_WORDING = 0.3
"""On the test split, the share of findings put in words that training never shows."""
_PRONOUNS = {"female": ("she", "her", "her"), "male": ("he", "his", "him")}
_PARENTS = ("Mother", "Mom", "Father", "Dad", "Grandmother")
_COMPANIONS = ("Family", "A friend", "A neighbor", "A relative", "A bystander")
_SPEAKS_FROM_GCS, _SPEAKS_FROM_AGE = 14, 10
_ALWAYS_NOTED = frozenset({"ill_appearing", "unvaccinated", "head_strike", "reported_fever"})


class Note(NamedTuple):
    complaint: str
    history: str


@cache
def _phrases(finding: str, style: Style) -> tuple[str, ...]:
    entry = CATALOG.findings[finding]
    clinical = (entry.name, *entry.chart)
    return clinical if style == "chart" else getattr(entry, style) or clinical


def listed(phrases: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(phrases[:-1])} {last} {phrases[-1]}" if phrases[1:] else phrases[0]


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def age_in_words(age: float) -> str:
    """Such as "12-day-old", "7-month-old" or "54-year-old"."""
    days = round(age * 365)
    if days < 60:
        return f"{days}-day-old"
    return f"{int(age * 12 + 0.02)}-month-old" if age < 3 else f"{int(age)}-year-old"


def duration(hours: float) -> str:
    if hours < 1.5:
        return f"{max(5, 5 * round(hours * 12))} minutes"
    if hours < 36:
        return f"{round(hours)} hours"
    return f"{round(hours / 24)} days" if hours < 24 * 20 else f"{round(hours / 168)} weeks"


@cache
def must_be_noted() -> frozenset[str]:
    """Findings that can decide a level in any illness, so no note leaves them out."""
    deciding = marked("life_threat", "high_risk", "altered", "distress") | _ALWAYS_NOTED
    return frozenset(key for key, implied in CATALOG.implied.items() if implied & deciding)


class Teller:
    """Words for one patient. Each has its own dice, so a telling never changes a fact."""

    __slots__ = ("dice", "patient")

    def __init__(self, patient: Patient, telling: str | int = 0) -> None:
        self.patient = patient
        self.dice = patient.dice.fork(f"words {telling}")

    @property
    def speaks(self) -> bool:
        patient = self.patient
        return (
            patient.age >= _SPEAKS_FROM_AGE
            and patient.vitals["gcs_score"] >= _SPEAKS_FROM_GCS
            and patient.facts.isdisjoint(marked("life_threat", "altered"))
        )

    def say(self, finding: str, style: Style = "chart") -> str:
        phrases = _phrases(finding, style)
        if self.patient.new_wordings and style != "quote" and self.dice.roll() < _NEW_WORDING:
            phrases = CATALOG.findings[finding].unseen or phrases
        return self.dice.pick(phrases).replace("{side}", self.patient.side)

    def say_all(self, findings: Sequence[str], style: Style = "chart") -> list[str]:
        return [self.say(finding, style) for finding in findings]

    def story(self) -> str:
        """A sentence of circumstance, or nothing."""
        patient, stage = self.patient, self.patient.stage
        stories = stage.child_stories if patient.age < CHILD else stage.stories
        stories = stage.elder_stories or stories if patient.age >= ELDER else stories
        he, his, him = _PRONOUNS[patient.sex]
        story = self.dice.pick(stories or ("",))
        return capital(story.format(he=he, his=his, him=him, side=patient.side))

    def onset(self) -> str:
        forms = ("Began {} ago.", "Started about {} ago.", "Onset {} ago.", "It has been {}.")
        return self.dice.pick(forms).format(duration(self.patient.onset_hours))

    def belief(self) -> str:
        forms = ("Thinks it is {}.", "Wonders if it is {}.", "Puts it down to {}.")
        return self.dice.pick(forms).format(self.patient.belief) if self.patient.belief else ""

    def denials(self, most: int) -> list[str]:
        """Pertinent negatives that are true of this patient."""
        patient, findings = self.patient, CATALOG.findings
        absent = [
            key
            for key in patient.stage.denies
            if key not in patient.facts
            and findings[key].ages[0] <= patient.age <= findings[key].ages[1]
            and findings[key].sex in (None, patient.sex)
        ]
        return [findings[key].name for key in self.dice.shuffled(absent)[:most]]

    def noted(self, thoroughness: float) -> list[str]:
        """What is written beside the complaint: all that decides, and a share of the rest."""
        patient, findings, roll = self.patient, CATALOG.findings, self.dice.roll
        sure, cues = must_be_noted(), patient.stage.cues
        at_the_desk = [key for key in patient.findings[1:] if findings[key].kind != "result"]
        return self.dice.shuffled(
            [key for key in at_the_desk if roll() < thoroughness or key in cues or key in sure]
        )

    def report(self, findings: Sequence[str], told_by: str, style: Style) -> list[str]:
        """Sentences on what was told, and then on what was seen."""
        kinds = CATALOG.findings
        told = self.say_all([key for key in findings if kinds[key].kind != "sign"], style)
        seen = self.say_all([key for key in findings if kinds[key].kind == "sign"])
        lead = self.dice.pick(("On exam:", "Noted:", "At the desk:", "Exam shows"))
        return [
            f"{told_by} {listed(told)}." if told else "",
            f"{lead} {', '.join(seen)}." if seen else "",
        ]

    def denial(self, most: int) -> str:
        absent = self.denials(most)
        return f"{'Denies' if self.speaks else 'No'} {listed(absent, 'or')}." if absent else ""


def _shorthand(teller: Teller, noted: list[str]) -> tuple[str, list[str]]:
    patient = teller.patient
    complaint = teller.say(patient.complaint, "short")
    items = [f"x {duration(patient.onset_hours)}", *teller.say_all(noted, "short")]
    return complaint, [", ".join(items) + "."]


def _nurse(teller: Teller, noted: list[str]) -> tuple[str, list[str]]:
    dice = teller.dice
    told_by = dice.pick(("Reports", "Also reports", "Pt c/o", "Presents with", "Describes"))
    return capital(teller.say(teller.patient.complaint)), [
        teller.story(),
        teller.onset(),
        *teller.report(noted, told_by if teller.speaks else "History of", "chart"),
        teller.denial(dice.whole(0, 3)),
    ]


def _own_words(teller: Teller, noted: list[str]) -> tuple[str, list[str]]:
    findings, complaint = CATALOG.findings, teller.patient.complaint
    quoted = [key for key in noted if findings[key].quote]
    speech = " ".join([f"{capital(clause)}." for clause in teller.say_all(quoted, "quote")])
    lead = capital(teller.say(complaint, "quote"))
    return f'"{lead}"' if findings[complaint].quote else lead, [
        teller.story(),
        f'{teller.dice.pick(("Says", "States", "Tells you"))}: "{speech}"' if speech else "",
        teller.onset(),
        *teller.report([key for key in noted if key not in quoted], "Mentions", "plain"),
        teller.denial(teller.dice.whole(0, 2)),
    ]


def _companion(teller: Teller, noted: list[str]) -> tuple[str, list[str]]:
    patient, dice = teller.patient, teller.dice
    who = dice.pick(_PARENTS if patient.age < CHILD else _COMPANIONS)
    return capital(teller.say(patient.complaint, "plain")), [
        teller.story(),
        teller.onset(),
        *teller.report(noted, f"{who} {dice.pick(('reports', 'describes', 'tells of'))}", "plain"),
        teller.denial(dice.whole(0, 2)),
    ]


def _paramedic(teller: Teller, noted: list[str]) -> tuple[str, list[str]]:
    dice = teller.dice
    lead = dice.pick(
        ("Arrives by ambulance.", "Brought in by EMS.", "Paramedic handover.", "BIBA.")
    )
    return capital(teller.say(teller.patient.complaint)), [
        lead,
        teller.story(),
        teller.onset(),
        *teller.report(
            noted, dice.pick(("EMS reports", "Paramedics report", "Crew reports")), "chart"
        ),
    ]


Voice = Callable[[Teller, list[str]], tuple[str, list[str]]]
_THOROUGHNESS: dict[Voice, float] = {
    _shorthand: 0.25,
    _nurse: 0.6,
    _own_words: 0.7,
    _companion: 0.6,
    _paramedic: 0.5,
}
_SPEAKING = Weighted[Voice]([(_shorthand, 2), (_nurse, 4), (_own_words, 4)])
_SPOKEN_FOR = Weighted[Voice]([(_shorthand, 1.5), (_nurse, 2), (_companion, 6)])
_BY_AMBULANCE = Weighted[Voice]([(_shorthand, 1), (_nurse, 1), (_paramedic, 8)])


def write_note(patient: Patient, telling: int = 0, complete: bool = False) -> Note:
    """The triage note. A `complete` one leaves out no symptom or sign."""
    teller = Teller(patient, telling)
    dice: Dice = teller.dice
    voices = _BY_AMBULANCE if patient.by_ambulance else _SPEAKING if teller.speaks else _SPOKEN_FOR
    voice = voices.draw(dice)
    complaint, sentences = voice(teller, teller.noted(1 if complete else _THOROUGHNESS[voice]))
    return Note(complaint, " ".join(filter(None, [*sentences, teller.belief()])))
