"""Means, intervals and tests that do not depend on the order in which episodes end."""

import math
from collections import Counter
from collections.abc import Sequence

DIGITS = 6
_SCALE = 10**9  # Sums of whole numbers are exact in any order.
_Z = 1.959964
_T = (12.706205, 4.302653, 3.182446, 2.776445)
Interval = tuple[float, float]


def share(part: float, whole: float) -> float | None:
    return round(part / whole, DIGITS) if whole else None


def _t(degrees: int) -> float:
    """Student's 97.5th percentile. The series is Abramowitz and Stegun's 26.7.5."""
    if degrees <= len(_T):
        return _T[degrees - 1]
    z = _Z
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / degrees**power for power, term in enumerate(terms))


def _rounded(low: float, high: float) -> Interval:
    return round(low, DIGITS), round(high, DIGITS)


class Mean:
    __slots__ = ("_squares", "_total", "count")

    def __init__(self) -> None:
        self.count = self._total = self._squares = 0

    def add(self, value: float) -> None:
        scaled = round(value * _SCALE)
        self.count += 1
        self._total += scaled
        self._squares += scaled * scaled

    def over(self, count: int) -> float | None:
        """The mean, were there `count` values and the missing ones 0."""
        return share(self._total / _SCALE, count)

    @property
    def value(self) -> float | None:
        return self.over(self.count)

    def interval(self, lowest: float = 0.0, highest: float = 1.0) -> Interval | None:
        """Student's 95% interval, widened for rare values and cut to the possible range."""
        n, mean = self.count, self.value
        if mean is None:
            return None
        spread = n * self._squares - self._total**2
        margin = _t(n - 1) * math.sqrt(spread / (n - 1)) / n / _SCALE if spread else 0.0
        # Values that agree do not show that none differs: this share of others could be missed.
        missed = 1 - 0.025 ** (1 / n)
        below, above = (max(margin, missed * room) for room in (mean - lowest, highest - mean))
        return _rounded(max(lowest, mean - below), min(highest, mean + above))


def mean_of(estimates: Sequence[tuple[float, Interval]]) -> tuple[float, Interval]:
    """The mean of independent estimates. Their margins add in quadrature, on each side."""
    count = len(estimates)
    mean = sum(value for value, _ in estimates) / count
    below = math.hypot(*[value - low for value, (low, _) in estimates]) / count
    above = math.hypot(*[high - value for value, (_, high) in estimates]) / count
    return round(mean, DIGITS), _rounded(mean - below, mean + above)


def quadratic_kappa(pairs: Counter[tuple[int, int]]) -> float | None:
    """Cohen's kappa with quadratic weights, from counts of (true, given) ranks."""
    cells = pairs.items()
    observed = sum(n * (true - given) ** 2 for (true, given), n in cells) * pairs.total()
    chance = sum(n * m * (true - given) ** 2 for (true, _), n in cells for (_, given), m in cells)
    return share(chance - observed, chance)


def sign_test(ups: int, downs: int) -> float:
    """The exact two-sided chance of so uneven a split, were both ways equally likely."""
    n = ups + downs
    whole = math.lgamma(n + 1) - n * math.log(2)
    tail = sum(
        math.exp(whole - math.lgamma(k + 1) - math.lgamma(n - k + 1))
        for k in range(min(ups, downs) + 1)
    )
    return min(1.0, 2 * tail)
