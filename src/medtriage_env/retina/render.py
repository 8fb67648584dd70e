"""Turn an eye into a B-scan: paint the tissue, then pass it through a scanner."""

import math
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from medtriage_env.retina.anatomy import HEIGHT, Eye
from medtriage_env.retina.curves import Curve
from medtriage_env.retina.images import Pixels
from medtriage_env.retina.layers import Layer

Plane = NDArray[np.float32]

_TILE = (768, 1280)
# How mottled each layer is, as a share of its grey.
_MOTTLE = dict.fromkeys(Layer, 0.06) | {
    Layer.NERVE_FIBER: 0.08,
    Layer.RPE: 0.08,
    Layer.MATERIAL_SPACE: 0.12,
    Layer.SUB_RPE_SPACE: 0.13,
    Layer.CHOROID: 0.11,
}


def render(eye: Eye) -> Pixels:
    """The scan as grey pixels, rows by columns. The same eye always gives the same scan."""
    rng = np.random.default_rng(eye.scanner_seed)
    signal = _tissue(rng, eye)
    _add_hyaloid(rng, eye, signal)
    _fall_off(rng, eye, signal)
    pixels = _detect(rng, _blur(rng, signal))
    _cut_borders(rng, eye, pixels)
    return pixels


@cache
def _noise_tile(down: float, across: float) -> Plane:
    """Gaussian noise of unit variance with this grain, in pixels. Scans take patches of it."""
    white = np.random.default_rng([round(10 * down), round(10 * across)]).standard_normal(_TILE)
    rows, columns = np.fft.fftfreq(_TILE[0])[:, None], np.fft.rfftfreq(_TILE[1])
    gain = np.exp(-2 * np.pi**2 * ((rows * down) ** 2 + (columns * across) ** 2))
    tile = np.fft.irfft2(np.fft.rfft2(white) * gain, _TILE)
    return np.asarray(tile / tile.std(), dtype=np.float32)


def _noise(rng: np.random.Generator, shape: tuple[int, ...], down: float, across: float) -> Plane:
    row, column = rng.integers(_TILE[0] - shape[0]), rng.integers(_TILE[1] - shape[1])
    return _noise_tile(down, across)[row : row + shape[0], column : column + shape[1]]


def _stack(edges: Curve, values: Curve, rows: int) -> Plane:
    """Fill each column with one value for each layer, blending the rows that an edge crosses."""
    columns = edges.shape[1]
    edges = np.clip(edges, 0, rows)
    row = edges.astype(np.intp)
    steps = np.diff(values, axis=0, prepend=0)
    late = steps * (edges - row)
    place = (row * columns + np.arange(columns)).ravel()
    plane = np.zeros((rows + 2) * columns, np.float32)
    np.add.at(plane, place, (steps - late).astype(np.float32).ravel())
    np.add.at(plane, place + columns, late.astype(np.float32).ravel())
    stacked = plane.reshape(-1, columns)[:rows]
    # Row by row is several times faster than cumsum, which walks down one column at a time.
    for above, line in pairwise(stacked):
        line += above
    return stacked


def _tissue(rng: np.random.Generator, eye: Eye) -> Plane:
    """The light that the tissue sends back, on the scale of greys."""
    signal = _stack(eye.edges, eye.retina.grey, HEIGHT)
    first = int(eye.edges[0].min())
    last = min(HEIGHT, int(eye.edges[Layer.SCLERA].max()) + 8)
    band = signal[first:last]
    rows = np.arange(HEIGHT, dtype=np.float32)[:, None]
    edges = eye.edges.astype(np.float32)

    amounts = np.array([_MOTTLE[layer] for layer in Layer])[:, None] * rng.uniform(0.7, 1.4)
    mottle = _stack(eye.edges - first, np.broadcast_to(amounts, edges.shape), len(band))
    _carve_cysts(rng, eye, signal)
    mottle *= _noise(rng, band.shape, 1.6, 1.6) + 0.6 * _noise(rng, band.shape, 3.0, 7.0)
    mottle += 1
    band *= mottle

    # The choroid's vessels are dark, and wider with depth.
    start = int(edges[Layer.CHOROID].min())
    under = rows[start:last] - edges[Layer.CHOROID]
    inside = np.clip(np.minimum(under - 3, edges[Layer.SCLERA] - rows[start:last]) / 7, 0, 1)
    grain = (2.5, 2.5) if rng.random() < 0.4 else (4.0, 4.5)
    lumens = np.clip(_noise(rng, under.shape, *grain) + under * (1 / 50), 0, 1)
    signal[start:last] *= 1 - rng.uniform(0.15, 0.5) * lumens * inside

    # Pigment absorbs the beam, so the signal dies away under the RPE.
    start = int(edges[Layer.SUB_RPE_SPACE].min())
    depth = np.maximum(rows[start:] - edges[Layer.SUB_RPE_SPACE], 0)
    depth += rng.uniform(0.2, 1.6) * np.maximum(rows[start:] - edges[Layer.SCLERA] - 10, 0)
    depth *= -eye.row_um / math.exp(rng.uniform(math.log(330), math.log(850)))
    signal[start:] *= np.exp(depth, out=depth)

    for spot in (*eye.retina.vessels, *eye.retina.foci):
        x1, y1, x2, y2 = eye.locate(spot)
        top, left = max(0, math.floor(y1) - 1), max(0, math.floor(x1) - 1)
        patch = signal[top : math.ceil(y2) + 2, left : math.ceil(x2) + 2]
        down = (2 * (top + np.arange(patch.shape[0])) - y1 - y2) / (y2 - y1)
        across = (2 * (left + np.arange(patch.shape[1])) - x1 - x2) / (x2 - x1)
        ragged = 1 + 0.4 * _noise(rng, patch.shape, 1.6, 1.6)
        cover = np.exp(-(((down[:, None] ** 2 + across**2) * ragged) ** 2))
        patch += (spot.grey - patch) * cover
    return signal


def _carve_cysts(rng: np.random.Generator, eye: Eye, signal: Plane) -> None:
    for cysts, row in zip(eye.cysts, eye.retina.cysts, strict=True):
        x1, y1, x2, y2 = map(int, cysts.box())
        patch = signal[y1:y2, x1 - 2 : x2 + 2]
        # Reading each column a little to one side bends the walls between cysts.
        bend = np.clip(1.4 * _noise(rng, patch.shape, 4.0, 4.5), -3, 3)
        column = (bend + np.arange(x1 - 1.5, x2 + 2, dtype=np.float32)).astype(np.intp)
        rows = np.arange(y1 + 0.5, y2, dtype=np.float32)[:, None]
        top, bottom = cysts.top.astype(np.float32), cysts.bottom.astype(np.float32)
        cover = np.clip(np.minimum(rows - top[column], bottom[column] - rows), 0, 1)
        patch += (row.grey - patch) * cover


def _add_hyaloid(rng: np.random.Generator, eye: Eye, signal: Plane) -> None:
    """The back of the vitreous often shows as a faint line over the retina, and means nothing."""
    if rng.random() > 0.25:
        return
    x, surface = eye.retina.x, eye.edges[0]
    arch = np.polyval(np.polyfit(x, surface, 2), x) - rng.uniform(-5, 70) * rng.random()
    arch -= rng.uniform(0, 40) * ((x - rng.uniform(-1500, 1500)) / 3000) ** 2
    grey = rng.uniform(35, 75) * np.clip(1 + 0.5 * _noise(rng, (1, len(x)), 3.0, 7.0)[0], 0, 1.4)
    columns = np.flatnonzero((arch > 0) & (arch < surface - 2))
    for offset in (0, 1):
        signal[arch[columns].astype(np.intp) + offset, columns] = grey[columns]


def _fall_off(rng: np.random.Generator, eye: Eye, signal: Plane) -> None:
    """Uneven illumination: floaters, and a pupil that clips the beam beside the lesions."""
    columns = signal.shape[1]
    across = np.linspace(-1, 1, columns)
    light = rng.uniform(0.82, 1.25) * (1 + rng.uniform(-0.14, 0.14) * across)
    light *= 1 - rng.uniform(0, 0.2) * across**2
    light *= 1 + 0.025 * _noise(rng, (1, columns), 3.0, 7.0)[0]
    if rng.random() < 0.15:
        light *= 1 - rng.uniform(0.3, 0.75) * np.maximum(across * rng.choice((-1, 1)), 0) ** 8
    signal *= light.astype(np.float32)


def _blur(rng: np.random.Generator, signal: Plane) -> Plane:
    for _ in range(1 if rng.random() < 0.6 else 2):
        signal[1:-1] += 0.6 * (signal[:-2] + signal[2:])
        signal[:, 1:-1] += 0.4 * (signal[:, :-2] + signal[:, 2:])
        signal *= 1 / (2.2 * 1.8)
    return signal


def _detect(rng: np.random.Generator, signal: Plane) -> Pixels:
    """Add speckle and the detector's noise, and map intensity to grey as a scanner would."""
    grain = ((0.5, 0.3), (0.8, 0.4), (0.7, 0.7))[rng.integers(3)]
    speckle, static = _noise(rng, signal.shape, *grain), _noise(rng, signal.shape, *grain)
    averaged = rng.random() < 0.72
    signal *= 1 + (rng.uniform(0.04, 0.13) if averaged else rng.uniform(0.07, 0.19)) * speckle
    signal *= signal
    if averaged:
        # A Spectralis subtracts the noise floor and shows the fourth root of what is left.
        floor = rng.triangular(18, 38, 62)
        signal *= signal
        signal += floor**4 * (static + rng.uniform(-0.1, 0.5))
        grey = np.sqrt(np.sqrt(np.maximum(signal, 0, out=signal), out=signal), out=signal)
    else:
        # Others keep the floor, which shows as a grey, grainy background.
        floor = rng.uniform(10, 42)
        signal += np.square(floor * (1 + rng.uniform(0.15, 0.45) * static))
        grey = np.sqrt(signal, out=signal)
    pixels = np.minimum(grey, 255, out=grey).astype(np.uint8)
    if averaged and rng.random() < 0.7:
        return pixels
    black, gamma = rng.uniform(0, 0.8) * floor * rng.random(), rng.uniform(0.8, 1.25)
    curve = (np.maximum(np.arange(256) - black, 0) / (rng.uniform(200, 265) - black)) ** gamma
    return np.minimum(255 * curve, 255).astype(np.uint8).take(pixels)


def _cut_borders(rng: np.random.Generator, eye: Eye, pixels: Pixels) -> None:
    """Aligning repeated scans leaves wedges with no data, which exports fill with white."""
    columns = pixels.shape[1]
    fill = 255 if rng.random() < 0.85 else 0
    across = np.linspace(-1, 1, columns)
    slant = rng.uniform(-1, 1) * rng.choice((8, 20, 50)) * across + rng.uniform(-12, 12) * across**2
    rows = np.arange(HEIGHT)[:, None]
    shift = rng.exponential(30)
    if rng.random() < 0.45:
        edge = slant + min(shift, (eye.edges[0] - slant).min() - 12)
        last = max(0, math.ceil(edge.max()))
        pixels[:last][rows[:last] < edge] = fill
    if rng.random() < 0.35:
        edge = slant + max(HEIGHT - shift, (eye.edges[Layer.BRUCH] - slant).max() + 40)
        first = min(HEIGHT, int(edge.min()))
        pixels[first:][rows[first:] > edge] = fill
    if rng.random() < 0.25:
        side = pixels[:, :: rng.choice((-1, 1))][:, :12]
        side[np.arange(12) < np.linspace(*rng.uniform(-6, 12, 2), HEIGHT)[:, None]] = fill
