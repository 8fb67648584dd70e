"""What an agent is, and the loop that plays one."""

from collections.abc import Callable
from typing import Any

from medtriage_env.core.env import Env
from medtriage_env.core.task import Move
from medtriage_env.core.types import Observation, Result

Agent = Callable[[Any], Move | str]
"""Gives the action for each observation of one episode, and may remember the earlier ones."""


def play(env: Env, agent: Agent, observation: Observation) -> Result:
    """Play on from `observation` to the end."""
    while observation.result is None:
        observation = env.step(agent(observation))
    return observation.result
