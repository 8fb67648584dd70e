"""How well diagnoses and drug names in other people's words are read.

    python validation/terms.py PAIRS.csv DRUG_NAMES.csv [--half seen|unseen] [--show]

PAIRS.csv has the columns gold, answer and match (MedAsk SymptomCheck Bench, MIT). DRUG_NAMES.csv
has name and count (MIMIC-IV-ED Demo, ODbL).
"""

import argparse
import csv
import hashlib
from pathlib import Path
from typing import NamedTuple

import tomli

from medtriage_env import find_drugs
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.differential import is_right, named_in

DISPUTED = Path(__file__).with_name("terms_disputed.toml")


class Pair(NamedTuple):
    row: int
    """Counted from 1, after the header."""
    gold: str
    answer: str
    labelled_right: bool
    accepted: bool


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def half_of(gold: str) -> str:
    """The half that the reading was improved on, or the other."""
    return ("seen", "unseen")[hashlib.sha256(gold.casefold().encode()).digest()[0] % 2]


def graded(rows: list[dict[str, str]]) -> list[Pair]:
    """The pairs whose true diagnosis has patients, accepted if any such patient would pay."""
    pairs = []
    for number, row in enumerate(rows, 1):
        gold, answer = named_in(row["gold"]), named_in(row["answer"])
        # A condition by that very name comes before a stage of another that goes by it.
        gold = frozenset(key for key in gold if "/" not in key) or gold
        patients = [
            (condition, stage)
            for key in {key.partition("/")[0] for key in gold} & CATALOG.conditions.keys()
            for condition in [CATALOG.conditions[key]]
            for stage in condition.stages
            if is_right(gold, condition, stage)
        ]
        if patients:
            accepted = any(is_right(answer, *patient) for patient in patients)
            pairs.append(Pair(number, row["gold"], row["answer"], row["match"] == "1", accepted))
    return pairs


def rates(pairs: list[Pair]) -> str:
    shares = []
    for name, label in (("right", True), ("wrong", False)):
        accepted = [pair.accepted for pair in pairs if pair.labelled_right == label]
        share = sum(accepted) / max(1, len(accepted))
        shares.append(f"{sum(accepted)} of {len(accepted)} {name} answers ({share:.1%})")
    return "accepts " + " and ".join(shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("drug_names", type=Path)
    parser.add_argument("--half", choices=("seen", "unseen"))
    parser.add_argument("--show", action="store_true", help="list where label and grade differ")
    arguments = parser.parse_args()

    pairs = graded(rows_of(arguments.pairs))
    pairs = [pair for pair in pairs if arguments.half in (None, half_of(pair.gold))]
    disputes = tomli.loads(DISPUTED.read_text(encoding="utf-8"))["dispute"]
    disputed = {row for dispute in disputes for row in dispute["rows"]}
    undisputed = [pair for pair in pairs if pair.row not in disputed]
    if arguments.show:
        for pair in undisputed:
            if pair.accepted != pair.labelled_right:
                print(f"{pair.row}: {pair.gold} | {pair.answer} | label {pair.labelled_right:d}")
    print(f"Diagnoses, as labelled: {rates(pairs)}")
    print(f"Without {len(pairs) - len(undisputed)} disputed labels: {rates(undisputed)}")

    names = [(row["name"], int(row["count"])) for row in rows_of(arguments.drug_names)]
    resolved, total = sum(n for name, n in names if find_drugs(name)), sum(n for _, n in names)
    print(f"Drug names: resolves {resolved} of {total} by count ({resolved / total:.1%})")


if __name__ == "__main__":
    main()
