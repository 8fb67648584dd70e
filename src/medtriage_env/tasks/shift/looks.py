"""What the nurse sees at the door, at an assessment and at a reassessment."""

from dataclasses import replace

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.course import advance
from medtriage_env.clinic.esi import triage
from medtriage_env.clinic.generator import unobtainable
from medtriage_env.clinic.notes import Teller, capital, duration, must_be_noted
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.vitals import Vitals, findings_of
from medtriage_env.core.dice import Dice
from medtriage_env.tasks.chart import texts
from medtriage_env.tasks.shift.arrivals import Arrival, collapsed
from medtriage_env.tasks.shift.types import BoardRow

ITEMS_ASSESSED, ITEMS_REASSESSED = (3, 6), (3, 4)
"""How many items a look reports is drawn apart from the illness, so that length tells nothing."""
_WOBBLE = {"heart_rate": 4, "bp_systolic": 6, "bp_diastolic": 3}
_STEADY_BELOW = 60


def alarm(patient: Patient) -> str:
    return "; ".join([CATALOG.findings[key].name for key in collapsed(patient)])


def at_the_door(arrival: Arrival) -> BoardRow:
    patient = arrival.phases[0].patient
    teller = Teller(patient, "door")
    return BoardRow(
        patient=arrival.number,
        arrived_at=arrival.minute,
        age=patient.age,
        sex=patient.sex,
        arrival_mode="ambulance" if patient.by_ambulance else "walk-in",
        complaint=teller.say(patient.complaint, teller.dice.pick(("chart", "plain"))),
        alarm=alarm(patient),
    )


def _measured(arrival: Arrival, minute: int, dice: Dice) -> Vitals:
    """Vitals drift before a turn, and no two readings agree. Neither changes the level."""
    start, level, patient, pace = arrival.phase(minute)
    drifted = advance(patient, (minute - start) / pace)
    if drifted is not patient and triage(drifted).level != level:
        drifted = patient
    true = drifted.vitals
    read = dict(true)
    for name, spread in _WOBBLE.items():
        read[name] += round(spread * dice.normal()) * (true[name] >= _STEADY_BELOW)
    read["temperature"] = round(true["temperature"] + 0.1 * dice.whole(-1, 1), 1)
    read["respiratory_rate"] += dice.pick((-2, 0, 0, 2)) * (true["respiratory_rate"] > 14)
    same = findings_of(read, patient.age) == drifted.vital_findings
    same = same and triage(replace(drifted, vitals=read)).level == level
    missing = unobtainable(true, patient.age)
    return {name: value for name, value in (read if same else true).items() if name not in missing}


def _findings(teller: Teller, span: tuple[int, int]) -> list[str]:
    """All that decides the level, made up to the drawn number with other findings and negatives."""
    patient, dice = teller.patient, teller.dice
    size, cues, sure = dice.whole(*span), patient.stage.cues, must_be_noted()
    noted = teller.noted(1)
    deciding = [key for key in noted if key in cues or key in sure]
    # What belonged only to an earlier stage, such as feeling well again, is no longer reported.
    others = [key for key in noted if key in patient.stage.findings and key not in deciding]
    told = teller.say_all(dice.shuffled(deciding + others[: max(0, size - len(deciding))]))
    return told + [f"no {name}" for name in teller.denials(size - len(told))] * (len(told) < size)


def assess(arrival: Arrival, row: BoardRow, minute: int) -> BoardRow:
    patient = arrival.phase(minute).patient
    teller = Teller(patient, "assessment")
    story = Teller(arrival.phases[0].patient, "story").story()
    onset = f"Began {duration(patient.onset_hours)} before arrival."
    found = "; ".join(_findings(teller, ITEMS_ASSESSED))
    medicines = [CATALOG.drugs[line.ids[0]].name for line in patient.medicines]
    history = [", ".join(texts(patient.known)), medicines and f"takes {', '.join(medicines)}"]
    note = (story, onset, found and f"{capital(found)}.", teller.belief())
    return row.model_copy(
        update={
            "last_look_at": minute,
            "vitals": _measured(arrival, minute, teller.dice),
            "note": " ".join(filter(None, note)),
            "history": "; ".join([part for part in history if part]) or "none",
        }
    )


def reassess(arrival: Arrival, row: BoardRow, minute: int) -> BoardRow:
    """It never says "worse" or "the same": the findings and the numbers do."""
    teller = Teller(arrival.phase(minute).patient, f"reassessment {minute}")
    found = [teller.say(teller.patient.complaint), *_findings(teller, ITEMS_REASSESSED)]
    return row.model_copy(
        update={
            "last_look_at": minute,
            "vitals": _measured(arrival, minute, teller.dice),
            "reassessment": f"{capital('; '.join(found))}.",
        }
    )
