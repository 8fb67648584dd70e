"""Random streams that depend on their name alone, on every Python and platform."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import shake_128
from itertools import accumulate, chain, count
from statistics import NormalDist
from struct import Struct
from typing import Generic, TypeVar

T = TypeVar("T")

_BLOCK = Struct("<84H")  # One round of SHAKE-128 gives 168 bytes.
_FACES = 1 << 16
_FRACTION = (1 / _FACES).__mul__
_BELL_STEPS = 1024
_BELL = [NormalDist().inv_cdf((step + 0.5) / _BELL_STEPS) for step in range(_BELL_STEPS)]
_BELL = [round(z, 6) for z in _BELL]  # C libraries differ in the last digits.


def _blocks(name: bytes) -> Iterator[tuple[int, ...]]:
    for block in count():
        yield _BLOCK.unpack(shake_128(b"%b#%d" % (name, block)).digest(_BLOCK.size))


class Dice:
    """A named stream of rolls in [0, 1), each of 16 bits.

    Give each group of facts its own `fork`, so that changing one leaves the others as they were.
    Every method that draws uses exactly one roll, except `shuffled`.
    """

    __slots__ = ("name", "roll")

    def __init__(self, name: str) -> None:
        self.name = name
        rolls = map(_FRACTION, chain.from_iterable(_blocks(name.encode())))
        self.roll: Callable[[], float] = rolls.__next__

    def fork(self, label: str | int) -> "Dice":
        """A new stream, the same however much of this one has been used."""
        return Dice(f"{self.name}/{label}")

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.roll()

    def whole(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, both included."""
        return low + int((high - low + 1) * self.roll())

    def normal(self) -> float:
        return _BELL[int(self.roll() * _BELL_STEPS)]

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self.roll() * len(items))]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        roll = self.roll
        return sorted(items, key=lambda _: roll())

    def token(self, size: int = 4) -> str:
        """An opaque name of `size` bytes, in hexadecimal."""
        return shake_128(self.name.encode()).hexdigest(size)


class Weighted(Generic[T]):
    """Items to draw in proportion to their weights."""

    __slots__ = ("_edges", "items")

    def __init__(self, weighted: Iterable[tuple[T, float]]) -> None:
        pairs = list(weighted)
        self.items = [item for item, _ in pairs]
        self._edges = list(accumulate(weight for _, weight in pairs))

    def draw(self, dice: Dice) -> T:
        return self.items[bisect(self._edges, dice.roll() * self._edges[-1])]
