"""The eye clinic's action and observation."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from medtriage_env.core.fields import AnyCase
from medtriage_env.core.types import Action, Observation

Tool = Literal[
    "request_oct_scan", "enhance_contrast", "measure_fluid_thickness", "submit_diagnosis"
]
PRICES: dict[Tool, int] = {
    "request_oct_scan": 150,
    "enhance_contrast": 50,
    "measure_fluid_thickness": 200,
    "submit_diagnosis": 0,
}
MAX_STEPS = 10

INSTRUCTION = f"""\
You are the ophthalmologist in an eye clinic. Get an OCT scan of this patient's retina, read it, \
and submit a diagnosis, in at most {MAX_STEPS} steps. Each reply uses one tool, as one JSON object:
{{"tool_name": "request_oct_scan", "parameters": {{}}}}

- request_oct_scan (${PRICES["request_oct_scan"]}): the B-scan. Without it you score 0.
- enhance_contrast (${PRICES["enhance_contrast"]}): a cleaner image of the scan; your box then \
earns a fifth more, up to its full credit.
- measure_fluid_thickness (${PRICES["measure_fluid_thickness"]}): sizes and rough positions of \
what is in the scan, as text. Optional parameter "coordinates": a box to measure.
- submit_diagnosis (free) ends the visit. Parameters: "diagnosis" (CNV, DME, DRUSEN or NORMAL), \
"heatmap_coordinates" (one box around all the lesions) and "reasoning" (up to five biomarkers \
that you see; wrong ones cost).

A box is [[x1, y1], [x2, y2]] in pixels of the scan, from its top left; [[0, 0], [0, 0]] means no \
lesion. The diagnosis earns 30%, the box 40% and the reasoning 30%, all multiplied by the share of \
the budget that you have left (at least 0.2)."""


class EyeAction(Action):
    """One use of one tool."""

    tool_name: Annotated[Tool, AnyCase]
    parameters: Annotated[dict[str, Any], BeforeValidator(lambda v: {} if v is None else v)] = (
        Field(
            default_factory=dict,
            description="submit_diagnosis takes diagnosis, heatmap_coordinates and reasoning; "
            "measure_fluid_thickness may take coordinates.",
        )
    )

    @classmethod
    def from_tool_call(cls, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return (
            arguments if "tool_name" in arguments else {"tool_name": name, "parameters": arguments}
        )


class EyeObservation(Observation):
    """The visit so far."""

    clinical_notes: str
    acquired_scans: list[str]
    """Opaque names of the images bought."""
    image: str | None = None
    """A data URL, only in the step that produces it."""
    image_size: list[int] | None = None
    """`[width, height]`, once the scan is bought."""
    available_budget: float
    tool_outputs: list[str]
    """What each tool has said, oldest first."""
    step_count: int
    without_images: ClassVar[str] = (
        "The image is not shown to you. measure_fluid_thickness tells what is in it."
    )

    def opening(self) -> str:
        return (
            f"{INSTRUCTION}\n\nNotes: {self.clinical_notes}\nBudget: ${self.available_budget:,.0f}"
        )

    def news(self) -> str:
        return "\n".join([*self.tool_outputs[-1:], f"Budget left: ${self.available_budget:,.0f}"])

    def images(self) -> list[str]:
        return [self.image] if self.image else []
