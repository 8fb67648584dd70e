"""How many everyday questions and orders `full-encounter` reads as the right thing.

    python validation/encounter_wording.py [FILE...]

Each line of a file is "words = what they ask for", under its action. Spaces separate the things
asked for, and "|" separates ids that would each do. The lines are model-written. The reader was
tuned on sets 1 to 3, so only set 4 estimates how it does on new words.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from medtriage_env.clinic.bedside import asked_by
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.orders import read_orders
from medtriage_env.clinic.requests import READERS

SETS = Path(__file__).with_name("encounter_wordings")


def lines_of(path: Path) -> Iterator[tuple[str, str, list[set[str]]]]:
    action = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            action = line.strip("[]")
        elif " = " in line:
            text, _, wanted = line.rpartition(" = ")
            yield action, text, [set(ids.split("|")) for ids in wanted.split()]


def read(action: str, text: str) -> set[str]:
    if action == "treat":
        return {order.drug for order in read_orders(text).given}
    return {item.id for item in READERS[action](text) if item.kind != "unknown"}


def answered(text: str) -> set[str]:
    """The topics that a question is read as, and every finding that its answer would tell."""
    told = set()
    for kind, key in READERS["ask"](text):
        if kind == "question":
            told |= {key, *asked_by(key)}
        elif kind == "finding":
            told |= {finer for finer, implied in CATALOG.implied.items() if key in implied}
    return told


def is_understood(action: str, text: str, wanted: list[set[str]]) -> bool:
    """All that was asked for is done, and no test or treatment that was not."""
    found = answered(text) if action == "ask" else read(action, text)
    extra = found.difference(*wanted)
    unasked = extra if action in ("treat", "order_test") else extra & CATALOG.tests.keys()
    return all(found & ids for ids in wanted) and not unasked


def main() -> None:
    for path in [Path(name) for name in sys.argv[1:]] or sorted(SETS.glob("*.txt")):
        right: Counter[str] = Counter()
        every: Counter[str] = Counter()
        for action, text, wanted in lines_of(path):
            every[action] += 1
            if is_understood(action, text, wanted):
                right[action] += 1
            else:
                print(f"  {action}: {text} -> {', '.join(sorted(read(action, text))) or 'nothing'}")
        kinds = ", ".join(f"{action} {right[action]}/{count}" for action, count in every.items())
        print(f"{path.name}: {right.total()} of {every.total()} ({kinds})")


if __name__ == "__main__":
    main()
