"""What a scanner's segmentation software would say of a region: shapes and sizes, no diagnosis."""

import math

import numpy as np

from medtriage_env.core.dice import Dice
from medtriage_env.retina.anatomy import PIT_DEPTH, Eye, Lesion
from medtriage_env.retina.findings import Biomarker, Box

THICKNESS_NOISE = 6.0  # µm, one standard deviation
POSITION_NOISE = 3.0  # pixels
POSITION_STEP = 5

APPEARANCES = {
    Biomarker.RPE_ELEVATION: "Lifting of the deepest bright band",
    Biomarker.SUBRETINAL_MATERIAL: "Dense signal between the retina and the deepest bright band",
    Biomarker.INTRARETINAL_FLUID: "Low-signal pockets among the middle layers",
    Biomarker.SUBRETINAL_FLUID: "Low-signal gap between the retina and the deepest bright band",
    Biomarker.BRIGHT_FOCI: "High-signal points among the middle layers",
}


def measure(eye: Eye, region: Box | None, dice: Dice) -> str:
    """Thicknesses in the region's columns, and the lesions inside it, with measuring noise."""
    width, height = eye.size
    region = region or Box(0, 0, width, height)
    first = min(math.floor(region.x1), width - 1)
    columns = slice(first, max(math.ceil(region.x2), first + 1))
    thickness = eye.retina.height()[columns]

    def microns(value: float) -> str:
        return f"{max(5, round(value + THICKNESS_NOISE * dice.normal()))} µm"

    def place(value: float, limit: int) -> int:
        rough = POSITION_STEP * round((value + POSITION_NOISE * dice.normal()) / POSITION_STEP)
        return min(max(rough, 0), limit)

    lines = [
        f"Measured {region.corners()}. Thickness: mean {microns(thickness.mean())}, greatest "
        f"{microns(thickness.max())} near x={place(first + int(thickness.argmax()), width)}."
    ]
    fovea = int(np.abs(eye.retina.x).argmin())
    if columns.start <= fovea < columns.stop:
        dips = eye.pit_depth >= PIT_DEPTH
        lines.append(
            f"Central millimetre, near x={place(fovea, width)}: "
            f"{microns(eye.retina.central_thickness())} (usually under 305). The surface there "
            + (f"dips by {microns(eye.pit_depth)}." if dips else "does not dip.")
        )
    measured = len(lines)
    for kind, appearance in APPEARANCES.items():
        parts = [_inside(lesion, region, columns) for lesion in eye.lesions if lesion.kind == kind]
        parts = [part for part in parts if (part.bottom > part.top).any()]
        if not parts:
            continue
        depth = np.max([part.bottom - part.top for part in parts], axis=0) * eye.row_um
        present = depth > 0
        if kind == Biomarker.RPE_ELEVATION:
            depth = eye.retina.elevation() * present
        starts, stops = (
            np.flatnonzero(np.diff(present, prepend=False, append=False)).reshape(-1, 2).T
        )
        x1, y1, x2, y2 = Box.around(part.box() for part in parts)
        left, right = sorted((place(x1, width), place(x2, width)))
        top, bottom = sorted((place(y1, height), place(y2, height)))
        lines.append(
            f"{appearance}: {len(starts)} found, up to {microns(depth.max())} tall and "
            f"{microns((stops - starts).max() * eye.column_um)} wide, "
            f"within about {[[left, top], [right, bottom]]}."
        )
    if len(lines) == measured:
        lines.append("Segmentation marks nothing else in this region.")
    return "\n".join(lines)


def _inside(lesion: Lesion, region: Box, columns: slice) -> Lesion:
    top = np.clip(lesion.top, region.y1, region.y2)
    bottom = top.copy()
    bottom[columns] = np.clip(lesion.bottom[columns], region.y1, region.y2)
    return Lesion(lesion.kind, top, bottom)
