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

_TILE = (640, 900)
_PLACES = np.arange(_TILE[1], dtype=np.float32)
_STRIP = 62  # rows that fit the processor's cache


def render(eye: Eye) -> Pixels:
    """The scan as grey pixels, rows by columns. The same eye always gives the same scan."""
    rng = np.random.default_rng(eye.scanner_seed)
    # Only this band of rows has structure: the vitreous above is dark, the sclera below smooth.
    first = int(eye.edges[0].min()) - 4
    last = min(HEIGHT, int(eye.edges[Layer.SCLERA].max()) + 12)
    edges = (eye.edges - first).astype(np.float32)
    signal = np.zeros((HEIGHT, eye.size[0]), np.float32)
    band = signal[first:last]

    light = _illumination(rng, eye.size[0])
    grey = (eye.retina.grey * light).astype(np.float32)
    _stack(edges, grey, band)
    _carve_cysts(rng, eye, signal)
    _mottle(rng, edges, band[:-1])  # The last row is carried on downward, so it stays plain.
    _absorb(rng, eye, edges, signal[first:], len(band))
    _add_spots(rng, eye, signal, light)
    _add_hyaloid(rng, eye, signal)
    _blur(rng, band)
    pixels = _detect(rng, signal, float(grey[Layer.GANGLION].mean()))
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


@cache
def _texture_tile() -> Plane:
    return _noise_tile(1.6, 1.6) + np.float32(0.6) * _noise_tile(3.0, 7.0)


def _patch(rng: np.random.Generator, tile: Plane, shape: tuple[int, ...]) -> Plane:
    row, column = (int(rng.random() * (_TILE[axis] - shape[axis])) for axis in (0, 1))
    return tile[row : row + shape[0], column : column + shape[1]]


def _noise(rng: np.random.Generator, shape: tuple[int, ...], down: float, across: float) -> Plane:
    return _patch(rng, _noise_tile(down, across), shape)


def _illumination(rng: np.random.Generator, columns: int) -> Curve:
    """Uneven light: floaters, and a pupil that clips the beam at one end of the scan."""
    across = np.arange(columns) * (2 / columns) - 1
    light = rng.uniform(0.82, 1.25) * (1 + rng.uniform(-0.14, 0.14) * across)
    light *= 1 - rng.uniform(0, 0.2) * across**2
    light *= 1 + 0.025 * _noise(rng, (1, columns), 3.0, 7.0)[0]
    if rng.random() < 0.15:
        light *= (
            1
            - rng.uniform(0.3, 0.75)
            * np.maximum(across * (1 if rng.random() < 0.5 else -1), 0) ** 8
        )
    return np.asarray(light, np.float64)


def _stack(edges: Plane, grey: Plane, band: Plane) -> None:
    """Fill each column with its layers' greys, blending the rows that an edge crosses."""
    rows, columns = band.shape
    row = np.floor(edges)
    steps = np.diff(grey, axis=0, prepend=np.float32(0)) * (row < rows - 1)
    late = steps * (edges - row)
    place = (np.minimum(row, rows - 2).astype(np.intp) * columns + np.arange(columns)).ravel()
    np.add.at(band.ravel(), place, (steps - late).ravel())
    np.add.at(band.ravel(), place + columns, late.ravel())
    # Row by row is several times faster than cumsum, which walks down one column at a time.
    for above, line in pairwise(band):
        line += above


def _mottle(rng: np.random.Generator, edges: Plane, band: Plane) -> None:
    """Tissue is faintly uneven; lesions and the choroid, with its dark vessels, much more so."""
    rows = np.arange(len(band), dtype=np.float32)[:, None]
    texture = _patch(rng, _texture_tile(), band.shape) * (0.06 * rng.uniform(0.7, 1.4))
    coarse = (rows > edges[Layer.MATERIAL_SPACE]) & (rows < edges[Layer.RPE])
    coarse |= (rows > edges[Layer.SUB_RPE_SPACE]) & (rows < edges[Layer.SCLERA])
    texture += texture * coarse
    texture += 1
    band *= texture

    start = int(edges[Layer.CHOROID].min())
    under = rows[start:] - edges[Layer.CHOROID]
    inside = np.minimum(under - 3, edges[Layer.SCLERA] - rows[start:]).clip(0, 7)
    inside *= -rng.uniform(0.15, 0.5) / 7
    under *= 1 / 50  # The vessels widen with depth.
    under += _noise(rng, under.shape, *((2.5, 2.5) if rng.random() < 0.4 else (4.0, 4.5)))
    inside *= under.clip(0, 1, out=under)
    inside += 1
    band[start:] *= inside


def _absorb(rng: np.random.Generator, eye: Eye, edges: Plane, signal: Plane, last: int) -> None:
    """Pigment absorbs the beam, so the signal dies away under the RPE, and faster in the sclera."""
    rate = -eye.row_um / math.exp(rng.uniform(math.log(330), math.log(850)))
    extra = rate * rng.uniform(0.2, 1.6)
    start = int(edges[Layer.SUB_RPE_SPACE].min())
    rows = np.arange(start, last, dtype=np.float32)[:, None]
    loss = (rate * rows - rate * edges[Layer.SUB_RPE_SPACE]).clip(-50, 0)
    loss += (extra * rows - extra * (edges[Layer.SCLERA] + 10)).clip(-50, 0)
    signal[start:last] *= np.exp(loss, out=loss)
    below = np.arange(1, len(signal) - last + 1, dtype=np.float32)[:, None]
    np.multiply(np.exp((rate + extra) * below), signal[last - 1], out=signal[last:])


def _add_spots(rng: np.random.Generator, eye: Eye, signal: Plane, light: Curve) -> None:
    for spot in (*eye.retina.vessels, *eye.retina.foci):
        x1, y1, x2, y2 = eye.locate(spot)
        top, left = max(0, math.floor(y1) - 1), max(0, math.floor(x1) - 1)
        patch = signal[top : math.ceil(y2) + 2, left : math.ceil(x2) + 2]
        down = (_PLACES[top : top + patch.shape[0]] - (y1 + y2) / 2) * (2 / (y2 - y1))
        across = (_PLACES[left : left + patch.shape[1]] - (x1 + x2) / 2) * (2 / (x2 - x1))
        ragged = 1 + 0.28 * _noise(rng, patch.shape, 1.6, 1.6)
        cover = np.exp(-(((down[:, None] ** 2 + across**2) * ragged) ** 2))
        patch += (float(spot.grey * light[left]) - patch) * cover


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


def _blur(rng: np.random.Generator, band: Plane) -> None:
    inner = band.ravel()
    for _ in range(1 if rng.random() < 0.6 else 2):
        for step, weight in ((band.shape[1], 0.27), (1, 0.22)):
            neighbours = inner[: -2 * step] + inner[2 * step :]
            neighbours *= weight
            inner[step:-step] *= 1 - 2 * weight
            inner[step:-step] += neighbours


def _detect(rng: np.random.Generator, signal: Plane, tissue_grey: float) -> Pixels:
    """Add speckle and the detector's noise, and map intensity to grey as a scanner would."""
    grain = ((0.5, 0.3), (0.8, 0.4), (0.7, 0.7))[rng.integers(3)]
    speckle, static = _noise(rng, signal.shape, *grain), _noise(rng, signal.shape, *grain)
    averaged = rng.random() < 0.72
    contrast = rng.uniform(0.04, 0.13) if averaged else rng.uniform(0.07, 0.19)
    floor = rng.triangular(18, 38, 62) if averaged else rng.uniform(10, 42)
    floor = min(floor, 0.62 * tissue_grey)  # With any more noise, fluid could not be seen.
    bias = rng.uniform(-0.1, 0.5) if averaged else 1 / rng.uniform(0.15, 0.45)
    pixels = np.empty(signal.shape, np.uint8)
    for row in range(0, HEIGHT, _STRIP):
        rows = slice(row, row + _STRIP)
        level, noise = signal[rows], static[rows] + bias
        gain = contrast * speckle[rows]
        gain += 1
        level *= gain
        level *= level
        if averaged:
            # A Spectralis subtracts the noise floor and shows the fourth root of what is left.
            noise *= floor**4
            noise += np.square(level, out=level)
            np.sqrt(noise.clip(0, 255**4, out=noise), out=noise)
        else:
            # Others keep the floor, which shows as a grey, grainy background.
            noise *= floor / bias
            noise *= noise
            noise += level
            noise.clip(0, 255**2, out=noise)
        pixels[rows] = np.sqrt(noise, out=noise)
    if averaged and rng.random() < 0.7:
        return pixels
    black, gamma = rng.uniform(0, 0.8) * floor * rng.random(), rng.uniform(0.8, 1.25)
    if not averaged and rng.random() < 0.5:
        # A logarithmic display brings the inner retina nearly up to the RPE.
        black, gamma = rng.uniform(0.6, 1.3) * floor, rng.uniform(0.55, 0.9)
    curve = (np.maximum(np.arange(256) - black, 0) / (rng.uniform(200, 265) - black)) ** gamma
    table = np.minimum(255 * curve, 255).astype(np.uint8)
    return np.frombuffer(bytearray(pixels).translate(table), np.uint8).reshape(pixels.shape)


def _cut_borders(rng: np.random.Generator, eye: Eye, pixels: Pixels) -> None:
    """Aligning repeated scans leaves wedges with no data, which exports fill with white."""
    columns = pixels.shape[1]
    fill = 255 if rng.random() < 0.85 else 0
    across = np.linspace(-1, 1, columns)
    slant = (
        rng.uniform(-1, 1) * (8, 20, 50)[rng.integers(3)] * across
        + rng.uniform(-12, 12) * across**2
    )
    rows = np.arange(HEIGHT, dtype=np.float32)[:, None]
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
        top, bottom = rng.uniform(-6, 12, 2)
        side = pixels[:, :: (1 if rng.random() < 0.5 else -1)][:, :12]
        side[np.arange(12) < np.linspace(top, bottom, HEIGHT)[:, None]] = fill
