"""Random choices that are drawn by name, so that one never depends on which others were drawn."""

from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from medtriage_env.core.dice import Dice

T = TypeVar("T")

_PRIME = 2**61 - 1
_FACES = 1 << 16


@cache
def _number(name: str) -> int:
    return int(Dice(name).token(8), 16)


class Lots:
    """One name gives one `roll`, one `pick` and one `place`, and the three are independent."""

    __slots__ = ("_salt",)

    def __init__(self, dice: Dice) -> None:
        self._salt = int(dice.token(8), 16)

    def roll(self, name: str) -> float:
        return (self._salt * _number(name) % _PRIME >> 20) % _FACES / _FACES

    def pick(self, name: str, items: Sequence[T]) -> T:
        return items[self._salt * _number(name) % _PRIME % len(items)]

    def place(self, name: str) -> int:
        """A key that sorts names into a random order."""
        return self._salt * _number(name) % _PRIME
