"""What share of real emergency visits has a diagnosis that the catalog covers?

python validation/icd_coverage.py NHAMCS.csv.gz

A visit counts if its first diagnosis is specific (chapters A to Q, S and T), and is covered if some
condition lists a code of the same three-character ICD-10 category.
"""

import argparse
from pathlib import Path

import pandas as pd

import medtriage_env as mt

SPECIFIC = r"[A-QST]\d"
LISTED = 25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("visits", type=Path)
    visits = pd.read_csv(
        parser.parse_args().visits, usecols=["DIAG1", "PATWT"], dtype={"DIAG1": str}
    )
    visits = visits[visits.DIAG1.str.match(SPECIFIC, na=False)]
    each = [{code[:3] for code in condition.icd10} for condition in mt.list_conditions()]
    ours, category = set().union(*each), visits.DIAG1.str[:3]
    covered = category.isin(ours)
    print(
        f"{len(each)} conditions list {len(ours)} categories, "
        f"{sum(map(len, each)) / len(each):.2f} a condition.\n"
        f"They cover {covered.mean():.1%} of {len(visits)} visits, "
        f"or {visits.PATWT[covered].sum() / visits.PATWT.sum():.1%} by the survey's weights."
    )
    missing = category[~covered].value_counts().head(LISTED) / len(visits)
    print("Commonest uncovered:", ", ".join(f"{key} {share:.2%}" for key, share in missing.items()))


if __name__ == "__main__":
    main()
