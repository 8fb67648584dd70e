"""The eye clinic as arrays: the scan flattened along the retina, and a box drawn on that."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medtriage_env.agents.numeric import Arrays, View
from medtriage_env.core.task import Move
from medtriage_env.retina.findings import DIAGNOSES, Box
from medtriage_env.retina.images import Pixels, from_data_url
from medtriage_env.retina.measure import APPEARANCES
from medtriage_env.tasks.eye.clinic import ENHANCE, MEASURE, SCAN, submission
from medtriage_env.tasks.eye.types import MAX_STEPS, PRICES, EyeObservation

TOOLS = (SCAN, ENHANCE, MEASURE)
ROWS, COLUMNS = 64, 128
ABOVE = 46
"""This many of the picture's rows lie above the retina's line."""
SCAN_ROWS = 160
"""The whole scan is shrunk to this height before the picture is cut from it."""
BINS = 32
# What each number of a box stands for, in the picture's pixels. Sizes grow by a steady ratio.
CENTRES_X = (np.arange(BINS) + 0.5) * COLUMNS / BINS
CENTRES_Y = np.linspace(ABOVE - 30, ABOVE + 6, BINS)
WIDTHS = np.geomspace(8, COLUMNS, BINS)
HEIGHTS = np.geomspace(3, ROWS, BINS)
_DEEP = 0.7  # This share of a column's bright light lies above the retina's line.
_BORDER = 235  # A scanner fills the space outside its frame with white.


def flatten(pixels: Pixels) -> tuple[Pixels, NDArray[np.float64]]:
    """The band around the retina, made level, and the shrunk scan's row at each column's top.

    The retina's line is a parabola through the deep bright layers, so it does not follow a lesion.
    """
    small = np.array(Image.fromarray(pixels).resize((COLUMNS, SCAN_ROWS), Image.Resampling.BOX))
    white = small >= _BORDER
    outside = np.logical_and.accumulate(white) | np.logical_and.accumulate(white[::-1])[::-1]
    small[outside | np.roll(outside, 1, 0) | np.roll(outside, -1, 0)] = 0
    small[[0, -1]] = 0
    light = ((small / np.float32(255)) ** 4).cumsum(0)
    columns, depths = np.arange(COLUMNS), (light < _DEEP * light[-1]).sum(0)
    trust = light[-1] ** 0.25 + 1e-6
    line = np.polyval(np.polyfit(columns, depths, 2, w=trust), columns)
    line = np.polyval(np.polyfit(columns, depths, 2, w=trust / (1 + abs(depths - line))), columns)
    whole, fraction = np.divmod(line - ABOVE, 1)
    band = small[(whole.astype(int) + np.arange(ROWS + 1)[:, None]).clip(0, SCAN_ROWS - 1), columns]
    return (band[:-1] * (1 - fraction) + band[1:] * fraction).astype(np.uint8), line - ABOVE


class EyeView(View):
    """The action is a move, then a box's centre (x, y), width and height on the picture.

    Moves 0 to 2 are `TOOLS`, and 3 to 6 submit one of `DIAGNOSES`. No reasoning is sent.
    """

    choices = (len(TOOLS) + len(DIAGNOSES), BINS, BINS, BINS, BINS)
    scan_shape = (1, ROWS, COLUMNS)

    def __init__(self) -> None:
        self._picture: Pixels = np.zeros((ROWS, COLUMNS), np.uint8)
        self._tops = np.zeros(COLUMNS)
        self._size = [COLUMNS, SCAN_ROWS]

    @classmethod
    def feature_names(cls) -> tuple[str, ...]:
        measured = [f"measured: {appearance}" for appearance in APPEARANCES.values()]
        return ("budget", "steps", "scanned", "enhanced", "measured", *measured)

    @classmethod
    def reads_the_rest(cls, first: int) -> bool:
        return first >= len(TOOLS) and DIAGNOSES[first - len(TOOLS)] != "NORMAL"

    def observe(self, observation: EyeObservation) -> Arrays:
        if observation.image and observation.image_size:
            self._picture, self._tops = flatten(from_data_url(observation.image))
            self._size = observation.image_size
        scanned, said = bool(observation.acquired_scans), "\n".join(observation.tool_outputs)
        features = {
            "budget": observation.available_budget / 500,
            "steps": observation.step_count / MAX_STEPS,
            "scanned": scanned,
            "enhanced": "Enhanced scan" in said,
            "measured": len(observation.tool_outputs) > len(observation.acquired_scans),
            **{f"measured: {each}": f"{each}:" in said for each in APPEARANCES.values()},
        }
        allowed = [
            PRICES[tool["tool_name"]] <= observation.available_budget
            and (scanned or tool is SCAN)
            and observation.step_count + 1 < MAX_STEPS
            for tool in TOOLS
        ]
        return self._arrays(features, allowed) | {"scan": self._picture[None].copy()}

    def move(self, action: Sequence[int]) -> Move:
        first, *box = action
        if first < len(TOOLS):
            return dict(TOOLS[first])
        diagnosis = DIAGNOSES[first - len(TOOLS)]
        return submission(
            diagnosis, self._in_scan(*box) if self.reads_the_rest(first) else None, ()
        )

    def _in_scan(self, x: int, y: int, width: int, height: int) -> Box:
        """The upright box of the scan that encloses this box of the picture."""
        left, right = (CENTRES_X[x] + WIDTHS[width] * np.array([-0.5, 0.5])).clip(0, COLUMNS)
        rows = CENTRES_Y[y] + HEIGHTS[height] * np.array([-0.5, 0.5])
        tops = self._tops[int(left) : int(right) + 1]
        top, bottom = (rows + np.array([tops.min(), tops.max()])).clip(0, SCAN_ROWS)
        across, down = self._size[0] / COLUMNS, self._size[1] / SCAN_ROWS
        top, bottom = min(top, SCAN_ROWS - 1), max(bottom, 1)
        return Box(
            round(left * across), round(top * down), round(right * across), round(bottom * down)
        )
