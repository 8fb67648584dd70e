"""The drug rules: what is unsafe for a patient, what treats them, and at what dose."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.patient import Listed, Patient, remembered
from medtriage_env.clinic.schema import Dose, Hazard, Route, Treatment

ADULT_KG = 40
"""From this weight up, a patient gets adult doses."""
TYPICAL_KG = 70
ROUNDING = 0.1
"""A dose worked out by weight may be rounded by this share."""
LAST_RESORT = Treatment(drug="specialist_consult")
"""What is accepted when a what-if has ruled out every listed treatment."""


class Rules(NamedTuple):
    """A drug's or class's rules, with all that it inherits."""

    lineage: frozenset[str]
    hazards: tuple[Hazard, ...]
    histories: frozenset[str]
    """The known conditions that raise one of its hazards."""
    causes: frozenset[str]
    """Those, and the findings and illnesses that do."""
    clashes: dict[str, str]
    """The harm that it does with each drug or class."""
    min_age: float
    harmful_routes: frozenset[str]


class Objection(NamedTuple):
    """One reason that a drug is unsafe for this patient."""

    kind: str
    why: str
    facts: tuple[str, ...] = ()
    """Ids of what on the chart raises it."""


@cache
def rules(drug: str) -> Rules:
    lineage = CATALOG.lineage[drug]
    entries = [CATALOG.formulary[key] for key in sorted(lineage)]
    hazards = tuple(CATALOG.hazards[key] for key in sorted({h for e in entries for h in e.avoid}))
    clashes = {
        partner: pair.harm
        for pair in CATALOG.interactions.values()
        for mine, theirs in ((pair.one, pair.other), (pair.other, pair.one))
        if not lineage.isdisjoint(mine)
        for partner in theirs
    }
    return Rules(
        lineage,
        hazards,
        frozenset(key for hazard in hazards for key in hazard.histories),
        frozenset(key for h in hazards for key in (*h.histories, *h.findings, *h.conditions)),
        clashes,
        max(entry.min_age for entry in entries),
        frozenset(route for entry in entries for route in entry.harmful_routes),
    )


@cache
def clash(drug: str, other: str) -> str | None:
    """The harm that two different drugs do together, if any."""
    clashes = rules(drug).clashes
    shared = sorted(clashes.keys() & CATALOG.lineage[other]) if drug != other else None
    return clashes[shared[0]] if shared else None


@cache
def ruled_out_by(allergen: str, severe: bool) -> frozenset[str]:
    """The drugs and classes that an allergy extends to."""
    classes = CATALOG.drug_classes
    return frozenset(
        key
        for key in CATALOG.lineage[allergen]
        if key == allergen
        or key not in classes
        or classes[key].cross_reactive
        or (severe and classes[key].severe_cross_reactive)
    )


def reacts(allergy: Listed, drug: str) -> bool:
    lineage = CATALOG.lineage[drug]
    return any(not lineage.isdisjoint(ruled_out_by(key, allergy.severe)) for key in allergy.ids)


def _raised_by(hazard: Hazard, patient: Patient) -> tuple[str, ...]:
    return (
        *[key for key in hazard.histories if key in patient.histories],
        *[key for key in hazard.findings if key in patient.facts],
        *([patient.condition.id] if patient.condition.id in hazard.conditions else ()),
    )


def _is_needed(drug: str, patient: Patient) -> bool:
    """It saves lives, has no substitute, and treats this illness."""
    stage = patient.stage
    return getattr(CATALOG.formulary[drug], "life_saving", False) and (
        drug in stage.adjuncts or any(drug in (t.drug, *t.regimen) for t in stage.treatments)
    )


def objections(drug: str, patient: Patient, route: Route | None = None) -> list[Objection]:
    """Every reason that a drug, or a whole class, is contraindicated for this patient."""
    if drug not in patient.memory:
        patient.memory[drug] = [] if _is_needed(drug, patient) else list(_against(drug, patient))
    found: list[Objection] = patient.memory[drug]
    if route and route in rules(drug).harmful_routes:
        return [Objection("route", f"it does harm by the {route} route"), *found]
    return found


def _against(drug: str, patient: Patient) -> Iterator[Objection]:
    own = rules(drug)
    for allergy in patient.allergies:
        if reacts(allergy, drug):
            yield Objection("allergy", f"the allergy to {allergy.text}", allergy.ids)
    exempt = drug in patient.stage.exempt
    clear = own.causes.isdisjoint((*patient.histories, *patient.facts, patient.condition.id))
    for hazard in () if exempt or clear else own.hazards:
        if causes := _raised_by(hazard, patient):
            yield Objection(hazard.kind, hazard.name, (hazard.id, *causes))
    if not own.lineage.isdisjoint(patient.stage.harmful):
        yield Objection("diagnosis", "it does harm in this illness", (patient.condition.id,))
    if patient.age < own.min_age and not exempt:
        yield Objection("age", f"it is not for patients under {own.min_age:g} years", ("age",))
    if own.clashes:
        for line in patient.medicines:
            for taken in line.ids:
                if harm := clash(drug, taken):
                    name = CATALOG.formulary[taken].name
                    yield Objection("interaction", f"with {name} it risks {harm}", (taken,))


def is_safe(drug: str, patient: Patient) -> bool:
    return not objections(drug, patient)


def _can_give(treatment: Treatment, patient: Patient) -> bool:
    partners = treatment.regimen
    return is_safe(treatment.drug, patient) and (
        not partners or any(is_safe(partner, patient) for partner in partners)
    )


@remembered
def accepted(patient: Patient) -> list[Treatment]:
    """The safe usual treatments, or the safe reserves when there is none. It may be empty."""
    treatments = patient.stage.treatments
    for reserve in (False, True):
        tier = [treatment for treatment in treatments if treatment.reserve == reserve]
        if safe := [treatment for treatment in tier if _can_give(treatment, patient)]:
            return safe
    return []


def routes(treatment: Treatment) -> list[Route]:
    return [treatment.route] if treatment.route else list(CATALOG.drugs[treatment.drug].doses)


def _has_kidney_failure(patient: Patient) -> bool:
    return bool(_raised_by(CATALOG.hazards["kidney_failure"], patient))


def dose_range(treatment: Treatment, route: Route, patient: Patient) -> tuple[float, float] | None:
    """One right dose in milligrams, or None for what is not dosed by mass."""
    dose, weight = CATALOG.drugs[treatment.drug].doses[route], patient.weight_kg
    adult, per_kg = treatment.mg or dose.mg, treatment.per_kg or dose.per_kg
    if treatment.per_kg and not treatment.mg and weight >= ADULT_KG:
        adult = dose.mg if dose.mg and treatment.per_kg[0] * weight > dose.mg[1] else None
    if dose.kidney_mg and _has_kidney_failure(patient):
        adult = dose.kidney_mg
    if adult and weight >= ADULT_KG:
        return adult
    if per_kg:
        low, high = per_kg[0] * weight * (1 - ROUNDING), per_kg[1] * weight * (1 + ROUNDING)
        cap = adult or dose.mg
        return (min(low, cap[1] * (1 - ROUNDING)), min(high, cap[1])) if cap else (low, high)
    return adult and (adult[0] * weight / TYPICAL_KG, adult[1] * weight / ADULT_KG)


def _toxic(dose: Dose, patient: Patient) -> float:
    weight, limits = patient.weight_kg, [dose.toxic_mg]
    share = min(1, weight / ADULT_KG)
    if dose.toxic_per_kg and (weight < ADULT_KG or not dose.mg):
        limits.append(dose.toxic_per_kg * weight)
    elif dose.toxic_mg:
        limits.append(dose.toxic_mg * share)
    if dose.kidney_toxic_mg and _has_kidney_failure(patient):
        limits.append(dose.kidney_toxic_mg * share)
    if dose.pulse_toxic_mg and "pulseless" not in patient.facts:
        limits.append(dose.pulse_toxic_mg * share)
    return min((limit for limit in limits if limit), default=float("inf"))


def toxic_dose(drug: str, route: Route | None, patient: Patient) -> float:
    """More than this is an overdose. With no route that the drug has, the highest limit holds."""
    doses = getattr(CATALOG.formulary[drug], "doses", {})
    ways = [route] if route in doses else list(doses)
    limits = [_toxic(doses[way], patient) for way in ways]
    if route not in doses:
        limits = [limit for limit in limits if limit < float("inf")]
    right = [
        span[1]
        for treatment in patient.stage.treatments
        if treatment.drug == drug
        for way in routes(treatment)
        if way in ways and (span := dose_range(treatment, way, patient))
    ]
    return max(limits + right) if limits else float("inf")


def usual_dose(treatment: Treatment, route: Route, patient: Patient) -> float | None:
    """A round figure inside the right range."""
    span = dose_range(treatment, route, patient)
    if span is None:
        return None
    middle = (span[0] + span[1]) / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in (1, 2, 3, 4))
    return next((dose for dose in rounded if span[0] <= dose <= span[1]), middle)
