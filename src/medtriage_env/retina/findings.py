"""What a reader reports of a scan: a diagnosis, biomarkers and a box."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import Literal, NamedTuple, get_args

Diagnosis = Literal["CNV", "DME", "DRUSEN", "NORMAL"]
DIAGNOSES: tuple[Diagnosis, ...] = get_args(Diagnosis)


def diagnosis_named(name: str) -> Diagnosis | None:
    """The diagnosis that is this name, in any letter case."""
    return next((known for known in DIAGNOSES if known == name.strip().upper()), None)


class Biomarker(str, Enum):
    """A finding on a B-scan. The value is its name in a report."""

    INTRARETINAL_FLUID = "intraretinal fluid"
    SUBRETINAL_FLUID = "subretinal fluid"
    THICKENING = "retinal thickening"
    BRIGHT_FOCI = "hyperreflective foci"
    RPE_ELEVATION = "RPE elevation"
    SUBRETINAL_MATERIAL = "subretinal hyperreflective material"
    DRUSEN = "drusen"
    FOVEAL_PIT = "foveal pit"
    INTACT_LAYERS = "intact layers"
    NO_FLUID = "no fluid"


class Box(NamedTuple):
    """A rectangle in pixels, from its top left corner to its bottom right."""

    x1: float
    y1: float
    x2: float
    y2: float

    @classmethod
    def around(cls, boxes: Iterable[Box]) -> Box:
        """The smallest box that encloses all of these."""
        x1, y1, x2, y2 = zip(*boxes, strict=True)
        return cls(min(x1), min(y1), max(x2), max(y2))

    @property
    def area(self) -> float:
        return max(0.0, self.x2 - self.x1) * max(0.0, self.y2 - self.y1)

    def within(self, other: Box) -> Box:
        """The part of this box inside the other. Its area is 0 if they do not meet."""
        return Box(
            max(self.x1, other.x1),
            max(self.y1, other.y1),
            min(self.x2, other.x2),
            min(self.y2, other.y2),
        )

    def corners(self) -> list[list[float]]:
        """The box as an agent writes it."""
        x1, y1, x2, y2 = (int(side) if side == int(side) else round(side, 2) for side in self)
        return [[x1, y1], [x2, y2]]


def iou(first: Box | None, second: Box | None) -> float:
    """Intersection over union. None means no lesion, and agrees only with None."""
    if first is None or second is None:
        return float(first is second)
    shared = first.within(second).area
    return shared / (first.area + second.area - shared) if shared else 0.0
