"""The two kinds of patient in the clinic: generated, with everything known, and a user's own."""

from functools import lru_cache

from medtriage_env.core.dice import Dice
from medtriage_env.core.errors import InvalidAction
from medtriage_env.core.types import Split
from medtriage_env.retina.anatomy import Eye, draw_eye
from medtriage_env.retina.findings import DIAGNOSES, Biomarker, Box, Diagnosis
from medtriage_env.retina.images import Pixels, enhance, to_data_url
from medtriage_env.retina.measure import measure
from medtriage_env.retina.own_scans import OwnScan
from medtriage_env.retina.render import render
from medtriage_env.retina.terms import grade_report
from medtriage_env.tasks.eye.history import referral_note


class GeneratedCase:
    """Its anatomy is drawn when first needed, so that `reset` costs almost nothing."""

    box_known = True

    def __init__(self, dice: Dice, split: Split) -> None:
        self._dice = dice
        self._eye: Eye | None = None
        self.diagnosis: Diagnosis = dice.fork("diagnosis").pick(DIAGNOSES)
        self.notes = referral_note(dice.fork("history"), self.diagnosis, split)

    @property
    def eye(self) -> Eye:
        self._eye = self._eye or draw_eye(self._dice.fork("eye"), self.diagnosis)
        return self._eye

    @property
    def box(self) -> Box | None:
        return self.eye.box

    @property
    def biomarkers(self) -> tuple[Biomarker, ...]:
        return self.eye.biomarkers

    def pixels(self) -> Pixels:
        return render(self.eye)

    def measure(self, region: Box | None, dice: Dice) -> str:
        return measure(self.eye, region, dice)

    def grade_report(self, text: str) -> float | None:
        return grade_report(text, self.eye)


class OwnCase:
    """A real scan. Whatever its owner did not record stays unknown."""

    notes = "An outside scan, sent with no history. It can be enhanced, but not measured."
    biomarkers: tuple[Biomarker, ...] = ()

    def __init__(self, scan: OwnScan) -> None:
        self.diagnosis, self.box, self.box_known = scan.diagnosis, scan.box, scan.box_known
        self.pixels = scan.pixels

    def measure(self, region: Box | None, dice: Dice) -> str:
        raise InvalidAction("This scan cannot be measured. Read the image and submit a diagnosis.")

    def grade_report(self, text: str) -> float | None:
        return None


Case = GeneratedCase | OwnCase
_RECENT = 8
"""A trainer plays one patient several times in a row, so the last few are kept."""


@lru_cache(maxsize=_RECENT)
def generated(name: str, split: Split) -> GeneratedCase:
    """The patient of the dice that have this name."""
    return GeneratedCase(Dice(name), split)


@lru_cache(maxsize=_RECENT)
def picture(case: Case, enhanced: bool) -> tuple[str, tuple[int, int]]:
    """The scan as a data URL, and its width and height."""
    pixels = enhance(case.pixels()) if enhanced else case.pixels()
    return to_data_url(pixels), (pixels.shape[1], pixels.shape[0])
