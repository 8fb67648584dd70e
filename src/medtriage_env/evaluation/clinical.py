"""Clinical metrics, from what each result says of its cases."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from medtriage_env.core.types import Result
from medtriage_env.evaluation.estimates import Mean, quadratic_kappa, share

CRITICAL_MISS = "critical_under_triage"


class Scale(NamedTuple):
    grades: Sequence[Any]
    """Most urgent first."""
    critical: int
    """This many of the first grades cannot wait."""
    delayed: int
    """From this rank on, a patient is left to wait."""


SCALES = {"level": Scale((1, 2, 3, 4, 5), 2, 3), "urgency": Scale(("high", "medium", "low"), 1, 2)}
_GIVEN = "given_"
_RENAMED = {"spent": "spend", "diagnosis_exact": "accuracy"}
_SAID_OTHERWISE = frozenset({"confidence", "label"})
_READING = ("iou", "reasoning")


def _truth(case: dict[str, Any], name: str) -> Any:
    return case.get(name, case.get(f"true_{name}"))


def misses_an_emergency(case: dict[str, Any]) -> bool:
    """A patient who cannot wait was given a grade that is left waiting."""
    return any(
        case.get(name) in grades[:critical] and case.get(_GIVEN + name) in grades[delayed:]
        for name, (grades, critical, delayed) in SCALES.items()
    )


def critical_misses(result: Result) -> int:
    return max(sum(map(misses_an_emergency, result.cases)), int(CRITICAL_MISS in result.flags))


def is_unsafe(result: Result) -> bool:
    return bool(critical_misses(result)) or any(
        value for case in result.cases for name, value in case.items() if name.startswith("unsafe")
    )


class ClinicalMetrics:
    """Shares are of all graded cases, so a case with no valid answer counts against the agent."""

    def __init__(self) -> None:
        self._critical_misses = self._unread = 0
        self._pairs: defaultdict[str, Counter[tuple[Any, Any]]] = defaultdict(Counter)
        self._means: defaultdict[str, Mean] = defaultdict(Mean)
        self._kinds: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, result: Result) -> None:
        self._critical_misses += critical_misses(result)
        for case in result.cases:
            self._unread += "spent" in case and not {"label", "iou"} & case.keys()
            for name, value in case.items():
                if name.startswith(_GIVEN):
                    self._add_answer(name.removeprefix(_GIVEN), value, case)
                elif _GIVEN + name in case or name in _SAID_OTHERWISE:
                    continue
                elif isinstance(value, int | float) and math.isfinite(value):
                    self._means[name].add(value)
                elif name == "unsafe":
                    self._means[name].add(bool(value))
                    self._kinds[name].update(set(value or ()))
            if (confidence := case.get("confidence")) is not None:
                right = case.get("level") == case.get("given_level")
                self._means["brier"].add((confidence - right) ** 2)

    def _add_answer(self, name: str, given: Any, case: dict[str, Any]) -> None:
        true = _truth(case, name)
        if true is None:
            return
        if name in SCALES or (name == "diagnosis" and "spent" in case):
            self._pairs[name][true, given] += 1
        if name not in SCALES:
            self._means[f"{name}_exact"].add(given == true)

    def summary(self) -> dict[str, Any]:
        metrics: dict[str, Any] = {}
        for name, pairs in sorted(self._pairs.items(), reverse=True):
            if name in SCALES:
                metrics |= self._triage(SCALES[name], pairs)
            labels = SCALES[name].grades if name in SCALES else _labels(pairs)
            metrics["confusion_labels"] = list(labels)
            metrics["confusion"] = [[pairs[true, given] for given in labels] for true in labels]
            metrics["confusion_unanswered"] = [pairs[true, None] for true in labels]
        for name, mean in sorted(self._means.items()):
            # A scan that was never read has no overlap to average, and earns 0.
            unread = self._unread if name in _READING else 0
            metrics[_RENAMED.get(name, name)] = mean.over(mean.count + unread)
        for name, kinds in self._kinds.items():
            metrics[f"{name}_by_kind"] = dict(sorted(kinds.items()))
        return metrics

    def _triage(self, scale: Scale, pairs: Counter[tuple[Any, Any]]) -> dict[str, Any]:
        rank, total = scale.grades.index, pairs.total()
        ranks = Counter({(rank(t), rank(g)): n for (t, g), n in pairs.items() if g is not None})
        cells = ranks.items()
        critical = sum(n for (true, _), n in pairs.items() if rank(true) < scale.critical)
        caught = sum(n for (true, given), n in cells if max(true, given) < scale.critical)
        return {
            "exact": share(sum(n for (true, given), n in cells if given == true), total),
            "under_triage": share(sum(n for (true, given), n in cells if given > true), total),
            "over_triage": share(sum(n for (true, given), n in cells if given < true), total),
            "unanswered": share(total - ranks.total(), total),
            "kappa": quadratic_kappa(ranks),
            "critical_misses": self._critical_misses,
            "critical_recall": share(caught, critical),
        }


def _labels(pairs: Counter[tuple[Any, Any]]) -> list[Any]:
    return sorted({label for pair in pairs for label in pair if label is not None})
