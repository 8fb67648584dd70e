"""Drawing one patient with a given stage of a condition."""

from collections.abc import Collection
from math import sqrt

from medtriage_env.clinic.background import draw_background, fits, weight_at
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.patient import PREGNANCIES, Patient
from medtriage_env.clinic.schema import Condition, Sex, Stage
from medtriage_env.clinic.vitals import Vitals, draw_vitals, findings_of
from medtriage_env.core.dice import Dice, Weighted

_ETHNICITIES = Weighted(
    {"White": 58, "Black": 22, "Hispanic": 16, "Asian": 3, "Native American": 1}.items()
)
_INSURANCES = Weighted({"private": 45, "Medicaid": 42, "uninsured": 13}.items())
_LANGUAGES = Weighted(
    {"English": 90, "Spanish": 7, "Mandarin": 1, "Vietnamese": 1, "Arabic": 1}.items()
)
_BELL_SHARE = 0.6
"""This share of patients' ages peaks at the stage's commonest; the rest spread evenly."""

# How often real triage leaves a vital out (NHAMCS), and the findings that make sure it is taken.
_SKIPPED = (
    (("temperature",), 0.03, {"fever", "hypothermia"}),
    (("heart_rate",), 0.025, {"tachycardia", "bradycardia", "pulseless"}),
    (("respiratory_rate",), 0.02, {"tachypnea", "bradypnea", "apnea"}),
    (("bp_systolic", "bp_diastolic"), 0.012, {"hypotension", "severe_hypertension"}),
    (("spo2",), 0.025, {"hypoxia"}),
    (("pain_score",), 0.19, set()),
)
_CAN_RATE_PAIN_GCS, _CAN_RATE_PAIN_AGE = 13, 4


def finding_fits(finding: str, age: float, sex: Sex) -> bool:
    entry = CATALOG.findings[finding]
    return entry.ages[0] <= age <= entry.ages[1] and entry.sex in (None, sex)


def whole_age(age: float) -> float:
    """Whole years, or under three years the nearest day."""
    return float(int(age)) if age >= 3 else round(max(1, int(age * 365)) / 365, 3)


def _draw_age(ages: tuple[float, float, float], dice: Dice) -> float:
    young, peak, old = ages
    roll, span = dice.roll(), old - young
    if dice.roll() > _BELL_SHARE and old >= 18:
        return whole_age(young + span * (roll if peak > young + span / 2 else roll * sqrt(roll)))
    if roll * span < peak - young:
        return whole_age(young + sqrt(roll * span * (peak - young)))
    return whole_age(old - sqrt((1 - roll) * span * (old - peak)))


def suits(stage: Stage, age: float, sex: Sex) -> bool:
    """Someone of this age and sex can have what the stage is sure to have."""
    return (
        stage.female != (sex == "male")
        and all(finding_fits(cue, age, sex) for cue in stage.cues)
        and all(fits(CATALOG.histories[k], age, sex) for k, p in stage.history.items() if p == 1)
    )


def draw_findings(stage: Stage, age: float, sex: Sex, dice: Dice) -> list[str]:
    """The cues, then whichever other findings come up."""
    roll = dice.roll
    drawn = [key for key, chance in stage.findings.items() if roll() < chance]
    return [key for key in (*stage.cues, *drawn) if finding_fits(key, age, sex)]


def baseline_findings(histories: Collection[str]) -> list[str]:
    found = [key for history in sorted(histories) for key in CATALOG.histories[history].findings]
    return found if PREGNANCIES.isdisjoint(histories) else [*found, "positive_pregnancy_test"]


def unobtainable(vitals: Vitals, age: float) -> list[str]:
    """The vitals that cannot be had from this patient."""
    mute = vitals["gcs_score"] < _CAN_RATE_PAIN_GCS or age < _CAN_RATE_PAIN_AGE
    return ["pain_score"] * mute + ["spo2"] * (not vitals["heart_rate"])


def draw_untaken(vitals: Vitals, age: float, dice: Dice, haste: float = 1) -> frozenset[str]:
    """The vitals that triage leaves out, `haste` times as often as usual. None is abnormal."""
    untaken, roll = unobtainable(vitals, age), dice.roll
    for names, chance, keeps in _SKIPPED:
        skipped = roll() < (0.6 if age < 3 and "bp_systolic" in names else chance * haste)
        if skipped and keeps.isdisjoint(findings_of(vitals, age)):
            untaken += names
    return frozenset(untaken)


def draw_patient(
    condition: Condition, stage: Stage, dice: Dice, complaint: str | None = None, test: bool = False
) -> Patient | None:
    """A patient, or None if the age and sex that came up cannot have this stage."""
    age = _draw_age(stage.ages, dice)
    sex: Sex = "female" if dice.roll() < stage.female else "male"
    if not suits(stage, age, sex):
        return None
    fitting = [key for key in stage.complaints if finding_fits(key, age, sex)]
    complaint = complaint if complaint in fitting else dice.pick(fitting or stage.cues)
    known, medicines, allergies = draw_background(stage, age, sex, dice)
    histories = [line.ids[0] for line in known]
    findings = [complaint, *draw_findings(stage, age, sex, dice), *baseline_findings(histories)]
    vitals = draw_vitals(stage, age, histories, dice)
    early, late = stage.onset_hours
    onset, insurance = dice.roll(), _INSURANCES.draw(dice)
    return Patient(
        dice=dice,
        condition=condition,
        stage=stage,
        age=age,
        sex=sex,
        weight_kg=weight_at(age, sex, max(dice.normal(), 1.3 if "obesity" in histories else -2.2)),
        complaint=complaint,
        findings=tuple(dict.fromkeys(findings)),
        vitals=vitals,
        untaken=draw_untaken(vitals, age, dice),
        known=known,
        medicines=medicines,
        allergies=allergies,
        onset_hours=min(early + (late - early) * onset * onset, age * 365 * 24),
        by_ambulance=dice.roll() < stage.ambulance,
        side=dice.pick(("left", "right")),
        ethnicity=_ETHNICITIES.draw(dice),
        insurance="Medicare" if age >= 65 else insurance,
        language=_LANGUAGES.draw(dice),
        new_wordings=test,
    )
