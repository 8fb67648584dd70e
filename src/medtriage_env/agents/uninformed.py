"""Agents that never read the case."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

from medtriage_env.agents.base import Agent
from medtriage_env.agents.baselines import baseline
from medtriage_env.core.dice import Dice
from medtriage_env.core.task import Move, Task


def scripted(script: Sequence[Move | str]) -> Agent:
    """Plays the script, and then its last action again and again."""
    moves = chain(script, repeat(script[-1]))
    return lambda _: next(moves)


def _scrambled(pool: Sequence[Move], dice: Dice) -> Move:
    """An action with each field drawn evenly from the values that it has in the pool."""
    move: Move = {}
    for name in dice.pick(pool):
        values: list[Any] = list({repr(m[name]): m[name] for m in pool if name in m}.values())
        nested = all(isinstance(value, dict) for value in values)
        move[name] = _scrambled(values, dice) if nested else dice.pick(values)
    return move


def guessing(task: Task, pool: Sequence[Move], dice: Dice) -> Agent:
    """Makes some purchases by chance, then sends random actions."""
    purchases = iter(dice.pick(task.purchases))
    return lambda _: next(purchases, None) or _scrambled(pool, dice)


def constant(task: Task) -> Agent:
    return scripted(baseline(task.id).script)


def random(task: Task, dice: Dice) -> Agent:
    return guessing(task, baseline(task.id).pool, dice)
