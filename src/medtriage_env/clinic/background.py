"""Who the patient was before today: known conditions, home medicines, allergies and weight."""

from bisect import bisect
from collections.abc import Collection, Iterable
from functools import cache

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.formulary import clash, reacts, rules
from medtriage_env.clinic.patient import PREGNANCIES, Listed
from medtriage_env.clinic.schema import History, Sex, Stage
from medtriage_env.core.dice import Dice, Weighted

_PREVALENCE_EDGES = (18, 45, 65)
_TAKING = (0.9, 0.5, 0.3, 0.3)
"""The chance of a medicine from a history's first group, its second, and so on."""
_CHANGED_BY_PREGNANCY = frozenset({"abdomen", "pelvis", "genitals", "urinary", "back"})
WEEKS = {"early_pregnancy": (5, 19), "late_pregnancy": (20, 40)}

# Median weight in kilograms by age, after the CDC's growth charts.
_AGES = (0, 0.25, 0.5, 1, 2, 5, 8, 11, 14, 17, 25, 55, 95, 121)
_KILOS = (3.4, 6.0, 7.7, 9.8, 12.4, 18.4, 26, 37, 52, 63, 76, 83, 65, 60)

ALLERGIC = 0.25
_ALLERGENS = Weighted(
    {
        "penicillin": 30, "amoxicillin": 7, "sulfonamide_antibiotic": 14, "codeine": 8,
        "morphine": 6, "aspirin": 4, "ibuprofen": 4, "cephalexin": 3, "ciprofloxacin": 3,
        "erythromycin": 3, "lisinopril": 3, "tramadol": 2, "doxycycline": 1, "latex": 6,
        "shellfish": 3, "adhesive tape": 3, "iodinated contrast": 3,
    }.items()
)  # fmt: skip
_REACTIONS = ("anaphylaxis", "hives", "hives", "facial swelling", "wheezing and hives", "")
SEVERE_REACTIONS = ("Stevens-Johnson syndrome", "DRESS", "toxic epidermal necrolysis")


def weight_at(age: float, sex: Sex, score: float) -> float:
    """The weight of someone `score` standard deviations from the median."""
    upper = bisect(_AGES, age)
    along = (age - _AGES[upper - 1]) / (_AGES[upper] - _AGES[upper - 1])
    median = _KILOS[upper - 1] + along * (_KILOS[upper] - _KILOS[upper - 1])
    if age < 14:
        return round(median * (1 + 0.11 * score), 1)
    kilos = median * (1.08 if sex == "male" else 0.93) * (1 + 0.19 * score + 0.025 * score * score)
    return float(max(42, round(kilos)))


def fits(history: History, age: float, sex: Sex) -> bool:
    return history.ages[0] <= age <= history.ages[1] and history.sex in (None, sex)


@cache
def _conflicts() -> dict[str, frozenset[str]]:
    histories = CATALOG.histories
    return {
        key: frozenset({key, *entry.excludes}).union(
            other.id for other in histories.values() if key in other.excludes
        )
        for key, entry in histories.items()
    }


def may_add(history: str, age: float, sex: Sex, others: Collection[str]) -> bool:
    return fits(CATALOG.histories[history], age, sex) and _conflicts()[history].isdisjoint(others)


@cache
def _common(age: int, sex: Sex) -> list[tuple[str, float]]:
    band = bisect(_PREVALENCE_EDGES, age)
    return [
        (key, entry.prevalence[band])
        for key, entry in CATALOG.histories.items()
        if entry.prevalence[band] and fits(entry, age, sex)
    ]


@cache
def reasons_for(drug: str) -> list[str]:
    """The known conditions for which the drug is a home medicine."""
    histories = CATALOG.histories.items()
    return [key for key, entry in histories if any(drug in group for group in entry.medicines)]


def known_line(history: str, dice: Dice) -> Listed:
    entry = CATALOG.histories[history]
    if history in PREGNANCIES:
        return Listed(f"pregnant, {dice.whole(*WEEKS[history])} weeks", (history,))
    return Listed(dice.pick((entry.name, *entry.chart)), (history,))


def medicine_line(drug: str, dice: Dice) -> Listed:
    entry = CATALOG.drugs[drug]
    return Listed(dice.pick(entry.charted or (entry.name,)), (drug,))


def allergy_line(allergen: str, dice: Dice, severe: bool = False) -> Listed:
    entry = CATALOG.formulary.get(allergen)
    reaction = dice.pick(SEVERE_REACTIONS if severe else _REACTIONS)
    name = entry.name if entry else allergen
    return Listed(f"{name} ({reaction})" if reaction else name, (allergen,) * bool(entry), severe)


def may_take(drug: str, age: float, histories: Collection[str], others: Iterable[str]) -> bool:
    """A doctor would have prescribed it beside the patient's other conditions and medicines."""
    own = rules(drug)
    return (
        age >= own.min_age
        and own.histories.isdisjoint(histories)
        and not any(other == drug or clash(drug, other) or _alike(drug, other) for other in others)
    )


@cache
def _alike(drug: str, other: str) -> bool:
    classes = CATALOG.drugs[drug].classes
    return bool(classes) and classes[0] != "insulin" and classes[0] in CATALOG.lineage[other]


def may_be_pregnant(stage: Stage) -> bool:
    """Pregnancy may be a coincidence only where it would not change the triage."""
    findings = CATALOG.findings
    return stage.level > 2 and all(
        findings[key].region not in _CHANGED_BY_PREGNANCY and findings[key].kind != "event"
        for key in (*stage.cues, *stage.complaints)
    )


def draw_background(
    stage: Stage, age: float, sex: Sex, dice: Dice
) -> tuple[tuple[Listed, ...], tuple[Listed, ...], tuple[Listed, ...]]:
    """Known conditions, home medicines and allergies that fit the patient and each other."""
    roll = dice.roll
    drugs = [key for key, p in stage.medicines.items() if roll() < p and age >= rules(key).min_age]
    wanted = sorted(stage.history, key=stage.history.__getitem__, reverse=True)
    wanted = [key for key in wanted if roll() < stage.history[key]]
    for drug in drugs:
        reasons = [key for key in reasons_for(drug) if may_add(key, age, sex, wanted)]
        if reasons and not set(wanted).intersection(reasons_for(drug)):
            wanted.append(dice.pick(reasons))
    wanted += [
        key
        for key, prevalence in _common(int(age), sex)
        if roll() < prevalence and (key not in PREGNANCIES or may_be_pregnant(stage))
    ]
    histories: list[str] = []
    for key in wanted:
        if may_add(key, age, sex, histories):
            histories.append(key)
    if "home_oxygen" in histories and "copd" not in histories:
        histories.append("copd")

    for key in histories:
        for group, chance in zip(CATALOG.histories[key].medicines, _TAKING, strict=False):
            drug = dice.pick(group)
            lacking = roll() < chance and set(drugs).isdisjoint(group)
            if lacking and may_take(drug, age, histories, drugs):
                drugs.append(drug)

    allergies = []
    if roll() < ALLERGIC * min(1, age / 30):
        allergy = allergy_line(_ALLERGENS.draw(dice), dice)
        allergies += [] if any(reacts(allergy, drug) for drug in drugs) else [allergy]
    return (
        tuple([known_line(key, dice) for key in dice.shuffled(histories)]),
        tuple([medicine_line(key, dice) for key in dice.shuffled(drugs)]),
        tuple(allergies),
    )
