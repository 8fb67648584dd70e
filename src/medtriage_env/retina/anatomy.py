"""An eye as one scan frames it: the geometry that the pixels, box and biomarkers all come from."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from medtriage_env.core.dice import Dice
from medtriage_env.retina import lesions
from medtriage_env.retina.curves import Curve, ripple, spread
from medtriage_env.retina.findings import Biomarker, Box, Diagnosis
from medtriage_env.retina.layers import Layer, Retina, Spot, healthy_retina

HEIGHT = 496
MARGIN = 14  # rows kept free above the retina; three times as many are kept under it
MAX_BIOMARKERS = 5

# In µm. Below FAINT a space is not a lesion; a finding counts from the others up.
FAINT = 14.0
VISIBLE = 28.0
THICK = 440.0  # the retina proper, anywhere; a healthy one stays under 420
BORDERLINE = 385.0
# Central edema starts at 305 in women and 320 in men (Chalam 2012).
NORMAL_CENTRE = 305.0
CENTRAL_EDEMA = 320.0
PIT_DEPTH = 25.0

_DISEASES = {
    "CNV": lesions.add_neovascular,
    "DME": lesions.add_edema,
    "DRUSEN": lesions.add_drusen,
}


class Lesion(NamedTuple):
    """The rows that a lesion fills in each column. Where it is absent, top equals bottom."""

    kind: Biomarker
    top: Curve
    bottom: Curve

    def box(self) -> Box:
        columns = np.flatnonzero(self.bottom > self.top)
        top, bottom = math.floor(self.top[columns].min()), math.ceil(self.bottom[columns].max())
        return Box(int(columns[0]), top, int(columns[-1]) + 1, bottom)


@dataclass(frozen=True)
class Eye:
    """Hidden anatomy, placed in a scan's frame."""

    diagnosis: Diagnosis
    retina: Retina
    edges: Curve  # the row of each layer's top: layers by columns
    row_um: float
    scanner_seed: int

    @property
    def size(self) -> tuple[int, int]:
        return self.edges.shape[1], HEIGHT

    @property
    def column_um(self) -> float:
        return float(self.retina.x[1] - self.retina.x[0])

    def locate(self, spot: Spot) -> Box:
        """Where a bright dot lies in the scan."""
        column = round((spot.x - self.retina.x[0]) / self.column_um)
        top, bottom = self.edges[spot.layer : spot.layer + 2, column].tolist()
        row = top + spot.depth * (bottom - top)
        across, down = spot.radius / self.column_um, 0.6 * spot.radius / self.row_um
        return Box(column - across, row - down, column + across, row + down)

    @cached_property
    def cysts(self) -> list[Lesion]:
        """One entry for each row of `retina.cysts`."""
        rows = []
        for row in self.retina.cysts:
            top = self.edges[row.first]
            room = self.edges[row.last + 1] - top
            kind = Biomarker.INTRARETINAL_FLUID
            rows.append(Lesion(kind, top + room * row.top, top + room * row.bottom))
        return rows

    @cached_property
    def lesions(self) -> list[Lesion]:
        """Every lesion large enough to be seen."""
        found = list(self.cysts)
        for kind, first, space in (
            (Biomarker.SUBRETINAL_FLUID, Layer.FLUID_SPACE, Layer.FLUID_SPACE),
            (Biomarker.SUBRETINAL_MATERIAL, Layer.MATERIAL_SPACE, Layer.MATERIAL_SPACE),
            (Biomarker.RPE_ELEVATION, Layer.RPE, Layer.SUB_RPE_SPACE),
        ):
            depth = self.retina.thickness[space]
            if depth.max() >= VISIBLE:
                top = self.edges[first]
                found.append(Lesion(kind, top, np.where(depth > FAINT, self.edges[space + 1], top)))
        for spot in self.retina.foci:
            x1, y1, x2, y2 = self.locate(spot)
            top = np.full(self.size[0], y1)
            bottom = top.copy()
            bottom[math.floor(x1) : math.ceil(x2)] = y2
            found.append(Lesion(Biomarker.BRIGHT_FOCI, top, bottom))
        return found

    @cached_property
    def box(self) -> Box | None:
        """The box around the lesions, or None for a normal scan."""
        return Box.around(lesion.box() for lesion in self.lesions) if self.lesions else None

    @cached_property
    def biomarkers(self) -> tuple[Biomarker, ...]:
        """What a full report of this scan names, most telling first."""
        if self.diagnosis == "NORMAL":
            return Biomarker.FOVEAL_PIT, Biomarker.INTACT_LAYERS, Biomarker.NO_FLUID
        seen = {lesion.kind for lesion in self.lesions}
        if self.diagnosis == "DRUSEN":
            seen |= {Biomarker.DRUSEN, Biomarker.NO_FLUID}
        elif self._peak_thickness >= THICK or self._centre_is_swollen:
            seen.add(Biomarker.THICKENING)
        if Biomarker.SUBRETINAL_MATERIAL in seen and self.retina.elevation().max() < 3 * VISIBLE:
            seen.discard(Biomarker.RPE_ELEVATION)  # A low one is hidden by what lies on it.
        return tuple(marker for marker in _BY_WEIGHT if marker in seen)[:MAX_BIOMARKERS]

    @cached_property
    def true_findings(self) -> frozenset[Biomarker]:
        """The biomarkers, and whatever else a careful reader could say without being wrong."""
        true = {*self.biomarkers, *(lesion.kind for lesion in self.lesions)}
        if self.diagnosis == "NORMAL":
            return frozenset(true)
        if self._peak_thickness >= BORDERLINE or self.retina.central_thickness() >= NORMAL_CENTRE:
            true.add(Biomarker.THICKENING)
        if not true & {Biomarker.INTRARETINAL_FLUID, Biomarker.SUBRETINAL_FLUID}:
            true.add(Biomarker.NO_FLUID)
        if self.retina.has_drusen:
            true.add(Biomarker.DRUSEN)
        if self.pit_depth >= PIT_DEPTH:
            true.add(Biomarker.FOVEAL_PIT)
        return frozenset(true)

    @cached_property
    def pit_depth(self) -> float:
        """How far the fovea lies below the lower of its two rims, in µm."""
        x, height = self.retina.x, self.retina.height()
        rims = (height[(side * x > 250) & (side * x < 1300)].max() for side in (-1, 1))
        return float(min(rims) - height[np.abs(x) < 250].min())

    @property
    def _centre_is_swollen(self) -> bool:
        return self.diagnosis == "DME" and self.retina.central_thickness() >= CENTRAL_EDEMA

    @cached_property
    def _peak_thickness(self) -> float:
        return float((self.retina.height() - self.retina.elevation()).max())


_BY_WEIGHT = (
    Biomarker.DRUSEN,
    Biomarker.RPE_ELEVATION,
    Biomarker.SUBRETINAL_MATERIAL,
    Biomarker.INTRARETINAL_FLUID,
    Biomarker.SUBRETINAL_FLUID,
    Biomarker.THICKENING,
    Biomarker.BRIGHT_FOCI,
    Biomarker.NO_FLUID,
)


def _draw_retina(dice: Dice, x: Curve, diagnosis: Diagnosis) -> Retina:
    while True:
        retina = healthy_retina(dice, x)
        if retina.central_thickness() >= NORMAL_CENTRE:
            continue
        if diagnosis == "NORMAL":
            return retina
        if dice.roll() < 0.14:
            lesions.add_membrane(dice, retina)
        _DISEASES[diagnosis](dice, retina)
        if diagnosis != "DME" or retina.cysts or len(retina.foci) >= 5:
            return retina


def draw_eye(dice: Dice, diagnosis: Diagnosis) -> Eye:
    """Draw an eye with this diagnosis. The framing is drawn first, so it is blind to the class."""
    scanner_seed = int(dice.token(8), 16)
    columns = 768 if dice.roll() < 0.1 else 512
    field = dice.between(7500, 9200) if columns == 768 else dice.between(4600, 7000)
    row_um = dice.between(3.4, 4.1) if dice.roll() < 0.8 else dice.between(2.3, 3.5)
    across = np.linspace(-1, 1, columns)
    x = (across + dice.between(-1, 1) * dice.pick((0.08, 0.15, 0.4))) * field / 2
    bow = dice.between(-25, 40) if dice.roll() < 0.85 else spread(dice, 40, 180)
    tilt = dice.between(-1, 1) * dice.pick((15, 25, 45, 100))
    floor = tilt * across - bow * across**2 + dice.between(1, 9) * ripple(dice, x, 1900)
    place = (dice.roll() + dice.roll()) / 2

    retina = _draw_retina(dice, x, diagnosis)
    tops = np.array([np.zeros(columns), *accumulate(retina.thickness[:-1])])
    # The tallest lesions would leave the frame at a fine pitch, so the operator zooms out.
    room = HEIGHT - 4 * MARGIN
    row_um = max(row_um, float(tops[Layer.BRUCH].max()) / (0.8 * room))
    edges = (tops - tops[Layer.BRUCH]) / row_um
    while (floor.max() - (floor + edges[0]).min()) > room:
        floor = floor * 0.7
    edges += floor
    slack = room - (floor.max() - edges[0].min())
    edges += MARGIN + slack * place**1.25 - edges[0].min()
    return Eye(diagnosis, retina, edges, row_um, scanner_seed)
