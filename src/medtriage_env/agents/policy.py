"""A small PyTorch policy over a numeric view, its checkpoint, and the agent that plays it."""

import pickle
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from medtriage_env.agents.base import Agent
from medtriage_env.agents.numeric import Arrays
from medtriage_env.agents.numeric_eye import BINS
from medtriage_env.agents.numeric_views import numeric_tasks, view_of
from medtriage_env.core.errors import BadRequest
from medtriage_env.core.extras import require
from medtriage_env.core.task import Move
from medtriage_env.tasks.registry import get_task

if not TYPE_CHECKING:
    require("torch", "train")

import torch
from torch import Tensor, nn

Batch = dict[str, Tensor]

FORMAT = 1
HIDDEN = 64
_FORBIDDEN = -1e9


def _stage(
    inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int]
) -> nn.Module:
    padding = (kernel[0] // 2, kernel[1] // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(outputs // 4, outputs), nn.ReLU())


def _head(inputs: int, outputs: int) -> nn.Linear:
    """Starts at zero, so that the first policy is uniform."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class ScanEncoder(nn.Module):
    """Describes each of `BINS` columns of the flattened scan."""

    def __init__(self) -> None:
        super().__init__()
        self.maps = nn.Sequential(
            _stage(1, 12, (5, 5), (2, 2)),
            _stage(12, 24, (3, 3), (2, 2)),
            _stage(24, 32, (3, 3), (2, 1)),
        )
        self.columns = nn.Conv1d(32 * 8, HIDDEN, 3, padding=1)

    def forward(self, scans: Tensor) -> Tensor:
        grey = scans.float()
        grey = (grey - grey.mean((2, 3), keepdim=True)) / (grey.std((2, 3), keepdim=True) + 1)
        columns: Tensor = self.columns(self.maps(grey).flatten(1, 2))
        return columns.relu().transpose(1, 2)


class BoxHead(nn.Module):
    """The box's centre is a choice among columns. Its other numbers are bells over their bins."""

    def __init__(self) -> None:
        super().__init__()
        self.centre = _head(HIDDEN, 1)
        self.means = _head(HIDDEN, 3)
        self.log_spread = nn.Parameter(torch.full((3, 1), -1.3))

    def forward(self, columns: Tensor, state: Tensor) -> list[Tensor]:
        near = nn.functional.avg_pool1d(self.centre(columns).transpose(1, 2), 5, 1, 2)[:, 0]
        places = torch.linspace(-1, 1, BINS, device=state.device)
        means = self.means(state)[..., None] / 4
        bells = -0.5 * ((places - means) / self.log_spread.exp()) ** 2
        return [2 * near, *bells.unbind(1)]


class Policy(nn.Module):
    """Gives log-probabilities for each number of an action, and the state's value."""

    reads_the_rest: Tensor

    def __init__(self, task_id: str) -> None:
        super().__init__()
        self.task_id, self.view = get_task(task_id).id, view_of(task_id)
        choices, sees = self.view.choices, self.view.scan_shape is not None
        self.features = nn.Linear(len(self.view.feature_names()), HIDDEN)
        self.encoder = ScanEncoder() if sees else None
        self.pooled = (
            nn.Sequential(nn.LayerNorm(HIDDEN), nn.Linear(HIDDEN, HIDDEN)) if sees else None
        )
        self.box = BoxHead() if sees else None
        self.actor = _head(HIDDEN, choices[0] if sees else sum(choices))
        self.critic = _head(HIDDEN, 1)
        rest = torch.tensor([self.view.reads_the_rest(first) for first in range(choices[0])])
        self.register_buffer("reads_the_rest", rest, persistent=False)

    def batch(self, observations: Sequence[Arrays]) -> Batch:
        stacked = {key: np.stack([each[key] for each in observations]) for key in observations[0]}
        device = self.reads_the_rest.device
        return {key: torch.from_numpy(array).to(device) for key, array in stacked.items()}

    def forward(self, batch: Batch) -> tuple[list[Tensor], Tensor]:
        state = self.features(batch["features"])
        if self.encoder and self.pooled and self.box:
            shown = batch["scan"].flatten(1).amax(1) > 0
            columns = state.new_zeros(len(state), BINS, HIDDEN)
            if shown.any():
                columns[shown] = self.encoder(batch["scan"][shown])
            state = (state + self.pooled(columns.amax(1)) * shown[:, None]).relu()
            logits = torch.cat([self.actor(state), *self.box(columns, state)], 1)
        else:
            state = state.relu()
            logits = self.actor(state)
        logits = logits.masked_fill(batch["action_mask"] == 0, _FORBIDDEN)
        heads = [head.log_softmax(1) for head in torch.split(logits, list(self.view.choices), 1)]
        return heads, self.critic(state)[:, 0]

    def log_probabilities(self, heads: list[Tensor], actions: Tensor) -> Tensor:
        """Of each number of each action. One that the task ignores counts as certain."""
        each = torch.cat([head.gather(1, actions[:, [n]]) for n, head in enumerate(heads)], 1)
        return torch.cat([each[:, :1], each[:, 1:] * self.reads_the_rest[actions[:, :1]]], 1)

    def agent(self) -> Agent:
        """An agent for one episode, which always takes the likeliest action."""
        view = self.view()

        def act(observation: Any) -> Move:
            with torch.no_grad():
                heads, _ = self(self.batch([view.observe(observation)]))
            return view.move([int(head.argmax()) for head in heads])

        return act

    def check_plays(self, tasks: Iterable[str]) -> None:
        """It can play any task that shares its view."""
        playable = [name for name in numeric_tasks() if view_of(name) is self.view]
        if others := [name for name in tasks if name not in playable]:
            raise BadRequest(
                f"A checkpoint trained on {self.task_id} plays {', '.join(playable)}, and not "
                f"{others[0]}."
            )

    def save(self, path: Path) -> None:
        checkpoint = {
            "format": FORMAT,
            "task": self.task_id,
            "features": list(self.view.feature_names()),
            "weights": self.state_dict(),
        }
        torch.save(checkpoint, path)


def load_policy(path: str | Path) -> Policy:
    """Read a checkpoint of train_rl.py onto the CPU. No code in the file is run."""
    refusal = BadRequest(f"{path} is not a checkpoint of train_rl.py, or it is damaged.")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise BadRequest(f"Cannot read {path}: {error.strerror}.") from None
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError):
        raise refusal from None
    whole = isinstance(checkpoint, dict) and checkpoint.keys() >= {"task", "features", "weights"}
    if not whole or checkpoint.get("format") != FORMAT:
        raise refusal
    policy = Policy(checkpoint["task"])
    if tuple(checkpoint["features"]) != policy.view.feature_names():
        raise BadRequest(f"{path} was trained on another catalog's features. Train it again.")
    try:
        policy.load_state_dict(checkpoint["weights"])
    except (RuntimeError, TypeError):
        raise refusal from None
    return policy.eval()
