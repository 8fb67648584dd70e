"""What /docs says of the routes that play. They read their own bodies, which vary by task."""

from typing import Any, get_args

from pydantic import BaseModel, Field

from medtriage_env import protocol
from medtriage_env.core.env import SEED_LIMIT
from medtriage_env.core.types import Split, State
from medtriage_env.tasks.registry import list_tasks


class Played(BaseModel):
    observation: dict[str, Any] = Field(description="Its schema is at /schema?task=.")
    reward: float | None = Field(description="Null only at reset.")
    done: bool
    episode_id: str


class ExpertStep(BaseModel):
    action: dict[str, Any] | str | None = Field(description="Null for the reset.")
    observation: dict[str, Any]
    reward: float | None
    done: bool


class ExpertPlay(BaseModel):
    steps: list[ExpertStep]
    episode_id: str


class Closed(BaseModel):
    episode_id: str


class Refused(BaseModel):
    detail: str
    code: str


_CAUSES = {
    400: "The body is not JSON, or is nested too deep.",
    404: "No such episode is open.",
    409: "The episode is over, or is not over yet, or the id is taken.",
    413: "The body is too large.",
    422: "An unknown task or option, or a value that cannot be used.",
    503: "The server is at its capacity.",
}
_EPISODE_ID = {"type": "string", "minLength": 1, "maxLength": protocol.MAX_EPISODE_ID}
TASK = {"type": "string", "enum": list_tasks()}
_OPTIONS = {
    "task": TASK,
    "seed": {"type": "integer", "minimum": 0, "exclusiveMaximum": SEED_LIMIT},
    "split": {"type": "string", "enum": list(get_args(Split)), "default": "train"},
    "episode_id": _EPISODE_ID,
    "text": {"type": "boolean", "default": False},
}
_NAMED_EPISODE = [
    {"name": "episode_id", "in": "query", "schema": _EPISODE_ID},
    {"name": "X-Episode-Id", "in": "header", "schema": _EPISODE_ID},
]
_OWN_OPTIONS = "A task's own options are listed at /schema?task=. An unknown option is refused."


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Refused, "description": _CAUSES[status]} for status in statuses}


def _route(name: str, about: str, reply: type[BaseModel], *refused: int, **extra: Any) -> Any:
    return {
        "operation_id": name,
        "tags": ["Play"],
        "summary": name.replace("_", " ").capitalize(),
        "description": about,
        "responses": {200: {"model": reply}, **refusals(400, 413, 422, *refused)},
        "openapi_extra": extra,
    }


def _body(required: bool, examples: dict[str, Any], **schema: Any) -> dict[str, Any]:
    content = {
        "schema": {"type": "object", **schema},
        "examples": {name: {"value": value} for name, value in examples.items()},
    }
    return {"required": required, "content": {"application/json": content}}


_RESET = _route(
    "reset",
    f"Start an episode. {_OWN_OPTIONS}",
    Played,
    409,
    503,
    requestBody=_body(False, {"A known case": {"seed": 7, "text": True}}, properties=_OPTIONS),
)
_RESET_BY_QUERY = _route(
    "reset_by_query",
    f"Start an episode. {_OWN_OPTIONS}",
    Played,
    409,
    503,
    parameters=[{"name": name, "in": "query", "schema": kind} for name, kind in _OPTIONS.items()],
)
_STEP = _route(
    "step",
    'Send an action, bare or under "action", or a model\'s raw reply under "message". An invalid'
    " action gets an observation with `last_action_error`. Actions are at /schema?task=.",
    Played,
    404,
    409,
    parameters=_NAMED_EPISODE,
    requestBody=_body(
        True,
        {
            "An action": {"action": {"esi_level": 2}},
            "A raw reply": {"message": 'High risk. {"esi_level": 2}'},
        },
        properties={"episode_id": _EPISODE_ID},
    ),
)
_STATE = _route("state", "Where an episode stands.", State, 404, 409, parameters=_NAMED_EPISODE)
_CLOSE = _route("close", "Give an episode up, ungraded.", Closed, 404, parameters=_NAMED_EPISODE)
_EXPERT = _route(
    "expert",
    "How the built-in expert plays the case of an episode that has ended. An open one is refused.",
    ExpertPlay,
    404,
    409,
    parameters=_NAMED_EPISODE,
)
PLAY = {
    ("POST", "/reset"): _RESET,
    ("GET", "/reset"): _RESET_BY_QUERY,
    ("POST", "/step"): _STEP,
    ("GET", "/state"): _STATE,
    ("POST", "/close"): _CLOSE,
    ("GET", "/expert"): _EXPERT,
}
