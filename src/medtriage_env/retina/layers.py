"""A healthy retina, as a stack of layers with a thickness and a brightness in each column.

Thicknesses follow PMC6042244. Greys are on a Spectralis display's scale of 0 to 255.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from medtriage_env.core.dice import Dice
from medtriage_env.retina.curves import Curve, bell, ramp, ripple, smooth, spread


class Layer(IntEnum):
    """From the vitreous down. The three spaces are empty in a healthy eye."""

    NERVE_FIBER = 0
    GANGLION = 1
    INNER_PLEXIFORM = 2
    INNER_NUCLEAR = 3
    OUTER_PLEXIFORM = 4
    OUTER_NUCLEAR = 5
    LIMITING_MEMBRANE = 6
    MYOID = 7
    ELLIPSOID = 8
    OUTER_SEGMENTS = 9
    INTERDIGITATION = 10
    FLUID_SPACE = 11
    MATERIAL_SPACE = 12
    RPE = 13
    SUB_RPE_SPACE = 14
    BRUCH = 15
    CHOROID = 16
    SCLERA = 17


INNER = slice(Layer.GANGLION, Layer.OUTER_NUCLEAR)
PHOTORECEPTORS = slice(Layer.LIMITING_MEMBRANE, Layer.FLUID_SPACE)


class Spot(NamedTuple):
    """A bright dot, `depth` of the way down its layer. Sizes are in µm."""

    x: float
    layer: Layer
    depth: float
    radius: float
    grey: float


class Cysts(NamedTuple):
    """A row of cysts, each reaching from `top` to `bottom` of the span between two layers."""

    first: Layer
    last: Layer
    top: Curve
    bottom: Curve
    grey: float


@dataclass
class Retina:
    """One slice through a macula. `x` is 0 at the fovea, and all lengths are in µm."""

    x: Curve
    thickness: Curve  # layers by columns
    grey: Curve  # layers by columns
    vessels: list[Spot] = field(default_factory=list)
    foci: list[Spot] = field(default_factory=list)
    cysts: list[Cysts] = field(default_factory=list)
    has_drusen: bool = False

    def height(self, layer: Layer = Layer.NERVE_FIBER) -> Curve:
        """How far the top of a layer lies above Bruch's membrane."""
        total: Curve = self.thickness[layer : Layer.BRUCH].sum(axis=0)
        return total

    def elevation(self) -> Curve:
        """How far the RPE is lifted off Bruch's membrane."""
        lifted: Curve = self.thickness[Layer.SUB_RPE_SPACE]
        return lifted

    def central_thickness(self) -> float:
        """From the surface to Bruch's membrane: the mean of the central millimetre."""
        return float(self.height()[np.abs(self.x) <= 500].mean())

    def fade(self, layers: slice | Layer, grey: float, amount: Curve) -> None:
        """Blend layers toward one grey, as when they break down."""
        self.grey[layers] += (grey - self.grey[layers]) * np.minimum(amount, 1.0)

    def shade(self, below: Layer, light: Curve) -> None:
        """Scale the light that reaches this layer and all under it."""
        self.grey[below:] *= light

    def drape(self, before: Curve, stiffness: float) -> None:
        """Settle over what has grown since `before`: thin on the peaks, and fill the hollows."""
        mound = self.height() - before
        excess = mound - smooth(self.x, mound, stiffness)
        outer = np.minimum(excess, 0.8 * self.thickness[Layer.OUTER_NUCLEAR])
        outer = np.maximum(outer, -40.0)
        self.thickness[Layer.OUTER_NUCLEAR] -= outer
        inner = self.thickness[INNER].sum(axis=0) + 1.0
        self.thickness[INNER] *= 1 - np.clip((excess - outer) / inner, -0.4, 0.4)


def healthy_retina(dice: Dice, x: Curve) -> Retina:
    """Draw a macula with no disease, sliced through or just beside its pit."""
    miss = dice.between(0, 260) if dice.roll() < 0.3 else 0.0
    r = np.hypot(x * np.where(x > 0, dice.between(0.88, 1.12), 1.0), miss)
    retina = Retina(x, _thicknesses(dice, x, r), _greys(dice, x, r))
    fibers = retina.thickness[Layer.NERVE_FIBER]
    retina.grey[Layer.NERVE_FIBER] *= 0.62 + 0.38 * ramp(fibers - 6, 38)
    _add_vessels(dice, retina)
    return retina


def _thicknesses(dice: Dice, x: Curve, r: Curve) -> Curve:
    pit_radius = dice.between(330, 640)
    wall = 1 - dice.between(0.85, 1.0) * bell(r, 0, pit_radius, dice.between(1.6, 2.6))
    ring = bell(r, 1000, dice.between(1300, 1900))
    cones = bell(r, 0, dice.between(180, 320))
    # A horizontal slice has thick fibers toward the disc only; a vertical one, on both sides.
    toward_disc = np.maximum(x * dice.pick((-1, 1)), 0) if dice.roll() < 0.75 else 0.7 * r
    fibers = 12 + dice.between(28, 70) * np.minimum(toward_disc / 3000, 1.5) ** 1.4

    thickness = np.zeros((len(Layer), len(x)))
    thickness[Layer.NERVE_FIBER] = 5 + wall * (fibers - 3) * (1 + 0.15 * ripple(dice, x, 260))
    thickness[Layer.GANGLION] = wall**1.3 * (17 + 36 * ring)
    thickness[Layer.INNER_PLEXIFORM] = wall * (28 + 16 * ring)
    thickness[Layer.INNER_NUCLEAR] = wall * (26 + 15 * ring)
    thickness[Layer.OUTER_PLEXIFORM] = 5 + wall * 24 * (1 + 0.3 * ripple(dice, x, 1100))
    thickness[Layer.OUTER_NUCLEAR] = 46 + 22 * bell(r, 0, 2200) + dice.between(30, 58) * (1 - wall)
    thickness[Layer.LIMITING_MEMBRANE] = 8
    thickness[Layer.MYOID] = 15 + 4 * cones
    thickness[Layer.ELLIPSOID] = 14
    thickness[Layer.OUTER_SEGMENTS] = 10 + dice.between(5, 16) * cones
    thickness[Layer.INTERDIGITATION] = 15
    thickness[Layer.RPE] = 24
    thickness[Layer.BRUCH] = 6
    thickness *= np.array([dice.between(0.87, 1.13) for _ in Layer])[:, None]
    thickness[: Layer.LIMITING_MEMBRANE] *= dice.between(0.88, 1.12)
    for upper in (Layer.INNER_PLEXIFORM, Layer.INNER_NUCLEAR, Layer.OUTER_PLEXIFORM):
        shift = 3.5 * wall * ripple(dice, x, 130)
        thickness[upper] += shift
        thickness[upper + 1] -= shift
    thickness[Layer.CHOROID] = (
        spread(dice, 90, 380) * (0.7 + 0.3 * bell(r, 0, 2500)) * (1 + 0.15 * ripple(dice, x, 900))
    )
    return np.maximum(thickness, 0.0)


_GREYS = {
    Layer.NERVE_FIBER: (135, 200),
    Layer.GANGLION: (76, 92),
    Layer.INNER_PLEXIFORM: (88, 102),
    Layer.INNER_NUCLEAR: (63, 76),
    Layer.OUTER_PLEXIFORM: (78, 98),
    Layer.OUTER_NUCLEAR: (48, 62),
    Layer.LIMITING_MEMBRANE: (68, 105),
    Layer.MYOID: (52, 72),
    Layer.ELLIPSOID: (130, 220),
    Layer.OUTER_SEGMENTS: (85, 140),
    Layer.INTERDIGITATION: (120, 195),
    Layer.FLUID_SPACE: (10, 38),
    Layer.MATERIAL_SPACE: (90, 150),
    Layer.RPE: (155, 210),
    Layer.SUB_RPE_SPACE: (85, 140),
    Layer.BRUCH: (120, 160),
    Layer.CHOROID: (76, 122),
    Layer.SCLERA: (60, 115),
}


def _greys(dice: Dice, x: Curve, r: Curve) -> Curve:
    grey = np.repeat([[dice.between(*_GREYS[layer])] for layer in Layer], len(x), axis=1)
    grey[: Layer.LIMITING_MEMBRANE] *= dice.between(0.85, 1.2)
    grey[Layer.NERVE_FIBER] *= 1 + 0.15 * ripple(dice, x, 350)
    grey[Layer.OUTER_PLEXIFORM] *= 1 + 0.1 * ripple(dice, x, 700)
    grey[Layer.ELLIPSOID] *= (1 + 0.1 * ripple(dice, x, 300)) * (1 - 0.15 * bell(r, 0, 250))
    grey[Layer.INTERDIGITATION] *= 1 + 0.12 * ripple(dice, x, 400)
    grey[Layer.RPE] *= 1 + 0.06 * ripple(dice, x, 200)
    return grey


def _add_vessels(dice: Dice, retina: Retina) -> None:
    """Vessels lie in the inner retina, outside the fovea, and cast narrow shadows."""
    x = retina.x
    for _ in range(dice.whole(2, 10)):
        place = dice.between(x[0], x[-1])
        if abs(place) < 600:
            continue
        radius = spread(dice, 12, 18 + abs(place) / 75)
        depth, grey = dice.between(0, 0.9), dice.between(110, 160)
        retina.vessels.append(Spot(place, Layer.GANGLION, depth, radius, grey))
        darkness = min(0.6, radius / 70) * dice.between(0.15, 1.0)
        retina.shade(Layer.OUTER_PLEXIFORM, 1 - darkness * bell(x, place, radius * 1.1, 3))
