"""The eye clinic's experts: one reads the pixels, and one has only the measurements."""

import re

from medtriage_env.agents.base import Agent
from medtriage_env.agents.eye_network import Reading, read_scan
from medtriage_env.core.task import Move, Task
from medtriage_env.retina.anatomy import CENTRAL_EDEMA, MAX_BIOMARKERS, THICK
from medtriage_env.retina.findings import Biomarker, Box
from medtriage_env.retina.images import from_data_url
from medtriage_env.retina.measure import APPEARANCES
from medtriage_env.tasks.eye.clinic import MEASURE, SCAN, submission
from medtriage_env.tasks.eye.types import EyeObservation

LARGEST_DRUSE = 150  # µm tall
_HEALTHY = [Biomarker.FOVEAL_PIT, Biomarker.INTACT_LAYERS, Biomarker.NO_FLUID]


def expert(task: Task) -> Agent:
    """Buys the scan and nothing else. If the image is withheld, it falls back on measuring."""

    def act(observation: EyeObservation) -> Move:
        if observation.image is None:
            return read_without_images(observation)
        return _submit(read_scan(from_data_url(observation.image)))

    return act


def read_without_images(observation: EyeObservation) -> Move:
    """An agent that works as a text-only model must: scan, measure, then reason from the text."""
    if not observation.acquired_scans:
        return SCAN
    if len(observation.tool_outputs) == 1 and not observation.last_action_error:
        return MEASURE
    return _submit(_read_measurements(observation.tool_outputs[-1]))


def _submit(reading: Reading) -> Move:
    return submission(reading.diagnosis, reading.box, reading.biomarkers[:MAX_BIOMARKERS])


def _read_measurements(text: str) -> Reading:
    heights, boxes = {}, []
    for kind, appearance in APPEARANCES.items():
        if line := re.search(f"{appearance}:(.*)", text):
            _, heights[kind], _, *corners = map(int, re.findall(r"\d+", line[1]))
            boxes.append(Box(*corners))
    if not boxes:
        return Reading("NORMAL", None, _HEALTHY)
    box, seen = Box.around(boxes), list(heights)
    lifted = heights.get(Biomarker.RPE_ELEVATION, 0)
    if 0 < lifted <= LARGEST_DRUSE and set(seen) <= {
        Biomarker.RPE_ELEVATION,
        Biomarker.BRIGHT_FOCI,
    }:
        return Reading("DRUSEN", box, [Biomarker.DRUSEN, *seen, Biomarker.NO_FLUID])
    greatest = int(re.findall(r"greatest (\d+)", text)[0])
    central = int(re.findall(r"(\d+) µm \(usually", text)[0])
    if greatest - lifted >= THICK or (not lifted and central >= CENTRAL_EDEMA):
        seen.append(Biomarker.THICKENING)
    return Reading("CNV" if lifted else "DME", box, seen)
