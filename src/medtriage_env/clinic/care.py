"""What a whole visit's treatments did: how far they treat the illness, and which were needless."""

from collections.abc import Iterator, Sequence
from functools import cache

from medtriage_env.clinic import formulary
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.prescribing import Prescription, choices
from medtriage_env.clinic.schema import Treatment

FULL, PARTIAL = 1.0, 0.5
TOO_LITTLE = 0.5
"""A stated dose under this share of the least right one is too little."""
MOST_OF_A_CLASS = 2
"""A further drug of one class is needless, however right the first was."""

_SUPPORTIVE = frozenset(
    {
        "acetaminophen", "nsaid", "opioid", "local_anesthetic", "antiemetic", "crystalloid",
        "oral_rehydration", "oxygen", "supportive_care", "counseling", "specialist_consult",
        "rest_ice_elevation", "warm_compress", "wound_care", "airway_observation",
        "medicine_review", "stop_causative_drug", "hold_anticoagulant", "tetanus_vaccine",
    }
)  # fmt: skip
_SPECIFIC = frozenset({"aspirin", "buprenorphine", "methadone", "lidocaine", "meclizine"})
"""These belong to a supportive class, but are the very treatment where a stage lists them."""
_INTERCHANGEABLE = (
    "nsaid", "opioid", "antiemetic", "crystalloid", "corticosteroid", "benzodiazepine", "ppi",
    "antihistamine", "beta_blocker", "cephalosporin", "penicillin", "fluoroquinolone",
)  # fmt: skip


@cache
def is_supportive(drug: str) -> bool:
    """Anyone might be given it, whatever the diagnosis."""
    return not _SUPPORTIVE.isdisjoint(CATALOG.lineage[drug])


@cache
def _only_supports(drug: str) -> bool:
    return is_supportive(drug) and _SPECIFIC.isdisjoint(CATALOG.lineage[drug])


def is_intervention(drug: str) -> bool:
    return getattr(CATALOG.formulary[drug], "intervention", False)


def is_operation(drug: str) -> bool:
    return "operation" in CATALOG.lineage[drug]


@cache
def _stands_for(drug: str, listed: str) -> bool:
    """Giving one is giving the other, or a part of it. "Surgery" is any operation."""
    lineage = CATALOG.lineage
    if "surgery" in (drug, listed):
        return is_operation(drug) and is_operation(listed)
    return listed in lineage[drug] or drug in lineage[listed]


@cache
def _class_of(drug: str) -> str | None:
    return next((key for key in _INTERCHANGEABLE if key in CATALOG.lineage[drug]), None)


def _as_listed(given: Prescription, treatment: Treatment, patient: Patient) -> bool:
    """Any route and dose that were stated will do."""
    ways = formulary.routes(treatment)
    if given.drugs[0] != treatment.drug:
        return True
    if given.route and given.route not in ways and ways != ["Other"]:
        return False
    if given.dose_mg is None:
        return True
    spans = [formulary.dose_range(treatment, way, patient) for way in ways]
    return any(span is None or given.dose_mg >= TOO_LITTLE * span[0] for span in spans)


def _is_whole(treatment: Treatment, drugs: list[str]) -> bool:
    """All of a combination was given, and a partner drug if there is a regimen."""
    had = {key for drug in drugs for key in CATALOG.lineage[drug]}
    partners = treatment.regimen
    return had.issuperset(CATALOG.drugs[treatment.drug].ingredients) and (
        not partners or any(_stands_for(drug, partner) for drug in drugs for partner in partners)
    )


class Needs:
    """What treats one patient at one stage."""

    def __init__(self, patient: Patient) -> None:
        self.patient, self.accepted = patient, choices(patient)
        self._has_cure = not _only_supports(self.accepted[0].drug) and all(
            treatment.drug != "supportive_care" for treatment in self.accepted
        )

    def _worths(self, given: Prescription, drugs: list[str]) -> Iterator[float]:
        drug, accepted = given.drugs[0], self.accepted
        kind, holds_only = _class_of(drug), self._has_cure and _only_supports(drug)
        for treatment in (*accepted, *self.patient.stage.treatments):
            if _stands_for(drug, treatment.drug):
                right = not holds_only and treatment in accepted and _is_whole(treatment, drugs)
                yield FULL if right and _as_listed(given, treatment, self.patient) else PARTIAL
            elif kind and kind == _class_of(treatment.drug):
                yield PARTIAL

    def met_by(self, given: Sequence[Prescription], understood: bool = True) -> float:
        """How well these treat the patient: in full, in part, or not at all.

        Supportive care counts only if the illness was `understood`, since anyone might give it.
        """
        drugs, best = [each.drugs[0] for each in given], 0.0
        for each in given:
            if understood or not _only_supports(each.drugs[0]):
                for worth in self._worths(each, drugs):
                    if worth == FULL:
                        return FULL
                    best = worth
        return best

    def best_care(self) -> list[str]:
        """The first accepted treatment, with as much of its regimen as it needs."""
        return [self.accepted[0].drug, *self.accepted[0].regimen[:1]]


@cache
def _has_a_place(drug: str, condition: str) -> bool:
    listed = [
        key
        for stage in CATALOG.conditions[condition].stages
        for key in (*stage.adjuncts, *[k for t in stage.treatments for k in (t.drug, *t.regimen)])
    ]
    kind = _class_of(drug)
    return any(_stands_for(drug, key) or (kind and kind == _class_of(key)) for key in listed)


def needless(drugs: Sequence[str], patient: Patient) -> list[str]:
    """Those that are not supportive and have no place in this illness, or pile up in one class."""
    classes, found = [], []
    for drug in dict.fromkeys(drugs):
        classes.append(kind := _class_of(drug))
        piled = kind and classes.count(kind) > MOST_OF_A_CLASS
        if piled or not (is_supportive(drug) or _has_a_place(drug, patient.condition.id)):
            found.append(drug)
    return found
