"""The built-in agents, by name."""

from importlib import import_module

from medtriage_env.agents.base import Agent
from medtriage_env.core.dice import Dice
from medtriage_env.core.errors import unknown
from medtriage_env.tasks.registry import get_task

AGENTS = ("expert", "constant", "random")


def make_agent(name: str, task_id: str, seed: int = 0) -> Agent:
    """A built-in agent for one episode. `seed` only drives the `random` agent's own choices.

    A family's expert is `expert(task)` in the module of this package that has the family's name.
    """
    task = get_task(task_id)
    if name == "expert":
        agent: Agent = import_module(f"{__package__}.{task.family}").expert(task)
        return agent
    if name not in AGENTS:
        raise unknown("agent", name, AGENTS)
    from medtriage_env.agents import uninformed

    if name == "constant":
        return uninformed.constant(task)
    return uninformed.random(task, Dice(f"random agent/{task.id}/{seed}"))
