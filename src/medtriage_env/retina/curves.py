"""Shapes along a scan line: one value for each column, at positions `x` in µm."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from medtriage_env.core.dice import Dice

Curve = NDArray[np.float64]

_KNOTS, _LONGEST_RIPPLE = 1024, 256  # wavelengths
_SAMPLES = 128  # to a wavelength


def spread(dice: Dice, low: float, high: float) -> float:
    """A size between the two, log-uniform: small lesions are commoner than large ones."""
    return math.exp(dice.between(math.log(low), math.log(high)))


def bell(x: Curve, centre: float, radius: float, power: float = 2.0) -> Curve:
    """1 at the centre and 1/e at the radius. A higher power gives a flatter top."""
    return np.exp(-(np.minimum(np.abs(x - centre) / radius, 6.0) ** power))


def dome(x: Curve, centre: float, radius: float, power: float = 0.5) -> Curve:
    """1 at the centre and 0 from the radius on: half an ellipse, or more pointed above 0.5."""
    shape: Curve = np.maximum(1.0 - ((x - centre) / radius) ** 2, 0.0) ** power
    return shape


@cache
def _waves() -> Curve:
    """One long, smooth, irregular curve, of which every ripple is a stretch."""
    roll = Dice("ripples").roll
    heights = np.array([2 * roll() - 1 for _ in range(_KNOTS + _LONGEST_RIPPLE)])
    part = np.arange(_SAMPLES) / _SAMPLES
    eased = heights[:-1, None] + np.diff(heights)[:, None] * part * part * (3 - 2 * part)
    return np.asarray(eased, np.float64).ravel()


def ripple(dice: Dice, x: Curve, wavelength: float) -> Curve:
    """Smooth irregularity between -1 and 1."""
    scale = _SAMPLES / wavelength
    place = x * scale + (dice.roll() * _KNOTS * _SAMPLES + 1 - float(x[0]) * scale)
    return _waves().take(place.astype(np.intp))


def smooth(x: Curve, curve: Curve, sigma: float) -> Curve:
    """The curve under a Gaussian blur of `sigma` µm."""
    step = x[1] - x[0]
    reach = int(2.5 * sigma / step) + 1
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * step / sigma) ** 2)
    padded = np.concatenate([np.full(reach, curve[0]), curve, np.full(reach, curve[-1])])
    return np.convolve(padded, kernel / kernel.sum(), mode="valid")


def ramp(curve: Curve, full: float) -> Curve:
    """0 where the curve is 0 or less, rising to 1 where it reaches `full`."""
    return np.minimum(np.maximum(curve / full, 0.0), 1.0)
