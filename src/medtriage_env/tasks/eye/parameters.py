"""The tools' parameters, checked."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from medtriage_env.core.errors import InvalidAction, describe
from medtriage_env.core.fields import NotBoolean, Text
from medtriage_env.retina.findings import Box, Diagnosis, diagnosis_named

BOX_FORMAT = "[[x1, y1], [x2, y2]]"
SUBMISSION_FORMAT = (
    '{"tool_name": "submit_diagnosis", "parameters": {"diagnosis": "CNV, DME, DRUSEN or NORMAL", '
    f'"heatmap_coordinates": {BOX_FORMAT}, "reasoning": "..."}}}}'
)


def _flat(box: Any) -> Any:
    if not isinstance(box, (list, tuple)):
        if box is None:
            return None
    elif len(box) in (0, 4):
        return box or None
    elif len(box) == 2 and all(isinstance(end, (list, tuple)) and len(end) == 2 for end in box):
        return [*box[0], *box[1]]
    raise ValueError(f"A box is {BOX_FORMAT}")


Pixel = Annotated[float, NotBoolean]
Corners = Annotated[
    tuple[Pixel, Pixel, Pixel, Pixel] | None,
    Field(json_schema_extra={"format": "box"}),
    BeforeValidator(_flat),
]


class Parameters(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Region(Parameters):
    coordinates: Corners = None


class Submission(Parameters):
    diagnosis: Annotated[Diagnosis, BeforeValidator(lambda name: diagnosis_named(str(name)))]
    heatmap_coordinates: Corners = None
    reasoning: Text | None = Field(None, description="Up to five biomarkers. Wrong ones cost.")


P = TypeVar("P", bound=Parameters)


def read_parameters(kind: type[P], given: dict[str, Any]) -> P:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        advice = f" Send {SUBMISSION_FORMAT}." if kind is Submission else ""
        raise InvalidAction(f"In parameters, {describe(error)}.{advice}") from None


def box_in_scan(corners: Corners, size: tuple[int, int]) -> Box | None:
    """The part of a box that is in the scan. Its corners may come in either order."""
    if corners is None or not any(corners):
        return None
    (x1, x2), (y1, y2) = sorted(corners[::2]), sorted(corners[1::2])
    box = Box(x1, y1, x2, y2).within(Box(0, 0, *size))
    if box.x1 > box.x2 or box.y1 > box.y2:
        raise InvalidAction(
            f"The box lies outside the scan, which is {size[0]} × {size[1]} pixels."
        )
    return box
