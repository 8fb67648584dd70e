"""Random choices that are drawn by name, so that one never depends on which others were drawn."""

from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from typing import TypeVar

from medtriage_env.core.dice import Dice

T = TypeVar("T")

_PRIME = 2**61 - 1
_FACES = 1 << 16


def _hashed(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), "little")


_number = cache(_hashed)


class Lots:
    """One name gives one `roll`, one `pick` and one `place`, and the three are independent."""

    __slots__ = ("_salt",)

    def __init__(self, dice: Dice, label: str) -> None:
        self._salt = _hashed(f"{dice.name}/{label}")

    def roll(self, name: str) -> float:
        return (self._salt * _number(name) % _PRIME >> 20) % _FACES / _FACES

    def pick(self, name: str, items: Sequence[T]) -> T:
        return items[self._salt * _number(name) % _PRIME % len(items)]

    def place(self, name: str) -> int:
        """A key that sorts names into a random order."""
        return self._salt * _number(name) % _PRIME
