"""A patient's laboratory values, which agree with their findings and with each other."""

from collections.abc import Callable
from functools import cache, lru_cache
from math import log10

from medtriage_env.clinic.background import ADULT
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.lots import Lots
from medtriage_env.clinic.patient import Patient

Span = tuple[float, float]

_ON_A_DRUG = {
    "inr": ("warfarin", 2.0, 3.0),
    "lithium": ("lithium", 0.6, 1.0),
    "digoxin": ("digoxin", 0.5, 1.2),
}
_DIABETES = frozenset({"diabetes", "type_1_diabetes"})
_LYMPHOCYTIC = frozenset({"posterior_neck_nodes", "enlarged_spleen"})
_ACID_BICARBONATE, _LOWERED_BICARBONATE = (6, 13), (14, 18)
"""With and without a low pH, once the lungs have made up what they can."""
_ACID_RATIO = 2.2
"""The pH is under 7.3 when the pCO2 is this many times the bicarbonate."""


@cache
def _numbered() -> dict[str, tuple[int, str, Span]]:
    """Each result that is a number: how fine it is, its analyte and its values."""
    return {
        key: (len(CATALOG.implied[key]), entry.analyte, entry.values)
        for key, entry in CATALOG.findings.items()
        if entry.analyte and entry.values
    }


@cache
def _decimals(analyte: str) -> int:
    return CATALOG.analytes[analyte].decimals


@lru_cache(maxsize=8192)
def normal_range(analyte: str, age: float) -> Span:
    entry = CATALOG.analytes[analyte]
    for under, low, high in entry.children:
        if age < under:
            return low, high
    return entry.normal


class Laboratory(dict[str, float]):
    """The value of each analyte, worked out when it is first asked for."""

    __slots__ = ("_age", "_lots", "abnormal", "patient")

    def __init__(self, patient: Patient) -> None:
        numbered = _numbered()
        found = sorted(filter(None, map(numbered.get, patient.facts)))
        self.patient, self._lots = patient, Lots(patient.dice, "labs")
        self._age = min(patient.age, ADULT)
        self.abnormal = {analyte: values for _, analyte, values in found}

    def __missing__(self, analyte: str) -> float:
        value = _DEPENDENT[analyte](self) if analyte in _DEPENDENT else self.drawn(analyte)
        value = self[analyte] = round(value, _decimals(analyte))
        return value

    def between(self, analyte: str, low: float, high: float) -> float:
        return low + (high - low) * self._lots.roll(analyte)

    def drawn(self, analyte: str) -> float:
        """The value that findings alone give. Mild ones are commoner than extreme ones."""
        (floor, ceiling), roll = normal_range(analyte, self._age), self._lots.roll(analyte)
        if analyte not in self.abnormal:
            return floor + (ceiling - floor) * roll
        (low, high), usual = self.abnormal[analyte], CATALOG.analytes[analyte].normal
        if low > usual[1]:
            # What is high in an adult may be normal in a child.
            return low + (high - low) * roll * roll + (ceiling - usual[1]) * (low <= ceiling)
        return high - (high - low) * roll * roll + (floor - usual[0]) * (high >= floor)

    def is_high(self, analyte: str) -> bool:
        return (
            analyte in self.abnormal
            and self.abnormal[analyte][0] > CATALOG.analytes[analyte].normal[1]
        )

    def is_low(self, analyte: str) -> bool:
        return analyte in self.abnormal and not self.is_high(analyte)


def _neutrophils(lab: Laboratory) -> float:
    if "neutrophils" in lab.abnormal:
        return lab.drawn("neutrophils")
    if not lab.is_high("wbc"):
        share = (0.3, 0.48) if lab.patient.age < 6 and not lab.is_low("wbc") else (0.5, 0.68)
    else:
        share = (0.75, 0.9) if _LYMPHOCYTIC.isdisjoint(lab.patient.facts) else (0.25, 0.33)
    return lab["wbc"] * lab.between("neutrophils", *share)


def _urea(lab: Laboratory) -> float:
    if "bun" in lab.abnormal or not lab.is_high("creatinine"):
        return lab.drawn("bun")
    return lab["creatinine"] * lab.between("bun", 11, 16)


def _glucose(lab: Laboratory) -> float:
    if "glucose" in lab.abnormal:
        return lab.drawn("glucose")
    return lab.between(
        "glucose", *((78, 128) if _DIABETES.isdisjoint(lab.patient.histories) else (105, 180))
    )


def _bicarbonate(lab: Laboratory) -> float:
    acid, retaining = lab.is_low("ph"), lab.is_high("pco2")
    if not lab.abnormal:
        return lab.drawn("bicarbonate")
    metabolic = lab.is_low("bicarbonate") or lab.is_high("anion_gap") or lab.is_high("ketones")
    if metabolic or (acid and not retaining):
        return lab.between(
            "bicarbonate", *(_ACID_BICARBONATE if acid and not retaining else _LOWERED_BICARBONATE)
        )
    value = lab.drawn("bicarbonate")
    if retaining:
        return min(value, lab["pco2"] // _ACID_RATIO) if acid else 0.57 * lab["pco2"]
    if lab.is_high("lactate"):
        return min(value, 26 - lab["lactate"])
    return min(value, 0.85 * lab["pco2"]) if lab.is_low("pco2") else value


def _carbon_dioxide(lab: Laboratory) -> float:
    if lab.is_high("pco2"):
        return lab.drawn("pco2") if lab.is_low("ph") else lab.between("pco2", 54, 62)
    if lab.is_low("pco2") and lab.abnormal.keys().isdisjoint(_ACIDS):
        return lab.drawn("pco2")
    bicarbonate = lab["bicarbonate"]
    if bicarbonate < 22:  # Winters' formula.
        expected = 1.5 * bicarbonate + 8 + (lab.between("pco2", 1, 4) if lab.is_low("ph") else -2)
        return min(expected, lab.abnormal.get("pco2", (0, 45))[1])
    return min(45, bicarbonate * lab.between("pco2", 1.6, 1.76))


def _ph(lab: Laboratory) -> float:
    """Henderson and Hasselbalch, on whole numbers: no result lies near enough a tie to vary."""
    return 6.1 + log10(lab["bicarbonate"] / (0.03 * lab["pco2"]))


def _anion_gap(lab: Laboratory) -> float:
    if lab.is_high("anion_gap") or lab.is_high("ketones"):
        return max(17, min(30, lab.between("anion_gap", 33, 37) - lab["bicarbonate"]))
    return lab.drawn("anion_gap") + (lab["lactate"] - 2 if lab.is_high("lactate") else 0)


def _osmolality(lab: Laboratory) -> float:
    worked_out = 2 * lab["sodium"] + lab["glucose"] / 18 + lab["bun"] / 2.8 + lab["ethanol"] / 4.6
    if "osmolality" in lab.abnormal:
        return max(worked_out, lab.drawn("osmolality"))
    plain = lab.abnormal.keys().isdisjoint(("sodium", "glucose", "bun", "creatinine", "ethanol"))
    return min(worked_out, CATALOG.analytes["osmolality"].normal[1]) if plain else worked_out


def _on_a_drug(analyte: str) -> Callable[[Laboratory], float]:
    drug, low, high = _ON_A_DRUG[analyte]

    def level(lab: Laboratory) -> float:
        if analyte not in lab.abnormal and lab.patient.takes(drug):
            return lab.between(analyte, low, high)
        return lab.drawn(analyte) if analyte in lab.abnormal or analyte != drug else 0

    return level


_ACIDS = ("ph", "bicarbonate", "anion_gap", "ketones", "lactate")
_DEPENDENT: dict[str, Callable[[Laboratory], float]] = {
    "neutrophils": _neutrophils,
    "bun": _urea,
    "glucose": _glucose,
    "bicarbonate": _bicarbonate,
    "pco2": _carbon_dioxide,
    "ph": _ph,
    "anion_gap": _anion_gap,
    "osmolality": _osmolality,
    **{analyte: _on_a_drug(analyte) for analyte in _ON_A_DRUG},
}
