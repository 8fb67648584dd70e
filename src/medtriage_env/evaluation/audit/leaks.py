"""Finding what, of the things that should say nothing, says most about the answer."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from medtriage_env.core.types import Observation
from medtriage_env.evaluation.audit.fitting import Lesson, fields

Key = Callable[[list[Observation]], Hashable]
Features = dict[str, Any]

_IDS = ("patient_id", "acquired_scans")
_DESK = ("time_in_waiting_room_minutes", "queue_length", "image_size")
_BINS, _FEW = 8, 12


def _leaves(seen: list[Observation]) -> Iterator[tuple[str, Any]]:
    for path, value in fields(seen[-1].model_dump()):
        yield ".".join(path), value


def of_ids(seen: list[Observation]) -> Features:
    """Each character of each id, counted from both ends, and its length."""
    found: Features = {}
    for name, value in _leaves(seen):
        if name.endswith(_IDS) and value:
            text = str(value)
            found[f"{name} length"] = str(len(text))
            found |= {f"{name}[{i}]": text[i] for i in range(-len(text), len(text))}
    return found


def of_lengths(seen: list[Observation]) -> Features:
    sized = {name: len(value) for name, value in _leaves(seen) if isinstance(value, (str, list))}
    return {**sized, "text": sum(len(observation.to_text()) for observation in seen)}


def of_the_desk(seen: list[Observation]) -> Features:
    """Numbers about the waiting room or the scanner, and the order of the fields."""
    leaves = list(_leaves(seen))
    numbers = {
        n: v[0] if isinstance(v, list) else v for n, v in leaves if n in _DESK and v is not None
    }
    names = [name for name, _ in leaves]
    return {**numbers, "order": str([a < b for a, b in pairwise(names)][:6])}


def _labels(taught: Sequence[Lesson]) -> list[str]:
    """The answer's first field that varies, cut to its first entry."""
    rows = [dict(fields(lesson.answer)) for lesson in taught]
    path = next((p for p in rows[0] if any(row.get(p) != rows[0][p] for row in rows)), None)
    values = [row.get(path) if path else None for row in rows]
    return [str(value[:1] if isinstance(value, list) else value) for value in values]


def _binned(values: list[Any]) -> Callable[[Any], Hashable]:
    numbers = sorted(value for value in values if isinstance(value, (int, float)))
    if len(set(numbers)) <= _FEW:
        return lambda value: value
    edges = [numbers[len(numbers) * step // _BINS] for step in range(1, _BINS)]
    return lambda value: None if value is None else bisect(edges, value)


def _foresight(keys: list[Hashable], labels: list[str]) -> int:
    """How often a table made on half of the lessons is right on the other half, both ways."""
    right = 0
    for learn, test in ((0, 1), (1, 0)):
        table: dict[Hashable, Counter[str]] = defaultdict(Counter)
        for key, label in zip(keys[learn::2], labels[learn::2], strict=True):
            table[key][label] += 1
        guess = {key: counts.most_common(1)[0][0] for key, counts in table.items()}
        right += sum(
            guess.get(k) == label for k, label in zip(keys[test::2], labels[test::2], strict=True)
        )
    return right


def likeliest_leak(
    taught: Sequence[Lesson], features: Callable[[list[Observation]], Features]
) -> Key:
    """A lookup's key: the one feature that foretells the answer best."""
    rows, labels = [features(lesson.seen) for lesson in taught], _labels(taught)
    columns = {
        name: [row.get(name) for row in rows] for name in sorted({n for row in rows for n in row})
    }
    if not columns:
        return lambda _: None
    bins = {name: _binned(values) for name, values in columns.items()}
    best = max(columns, key=lambda name: _foresight([*map(bins[name], columns[name])], labels))
    return lambda seen: bins[best](features(seen).get(best))
