"""Can generated age and vitals be told from real ones, and do they give the level away?

python validation/vitals_realism.py NHAMCS.csv.gz [--seeds N]

Adults at levels 2 to 5, as `vital-triage` shows them, against as many real visits of each level.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import medtriage_env as mt

COLUMNS = {
    "PULSE": "heart_rate",
    "BPSYS": "bp_systolic",
    "BPDIAS": "bp_diastolic",
    "RESPR": "respiratory_rate",
    "TEMPF": "temperature",
    "POPCT": "spo2",
    "PAINSCALE": "pain_score",
}
SIX = list(COLUMNS.values())[:6]
PALPATED = 998
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def real_visits(path: Path) -> pd.DataFrame:
    """Every visit with a level: its age, level and vitals, with temperatures in °C."""
    coded = pd.read_csv(path, low_memory=False)
    visits = coded[list(COLUMNS)].rename(columns=COLUMNS)
    visits = visits.where(visits >= 0)
    visits["temperature"] = ((visits.temperature / 10 - 32) / 1.8).round(1)
    visits = visits.where(visits != PALPATED)
    visits["age"] = (coded.AGEDAYS / 365).where(coded.AGEDAYS >= 0, coded.AGE)
    visits["level"] = coded.IMMEDR
    return visits[visits.level.between(1, 5)]


def generated_visits(seeds: int) -> pd.DataFrame:
    env, rows = mt.make("vital-triage"), []
    for seed in range(seeds):
        patient = env.reset(seed=seed, split="validation").patient
        rows.append(
            {**vars(patient.vitals), "age": patient.age, "level": env.answer()["esi_level"]}
        )
    return pd.DataFrame(rows, dtype=float)


def adults(visits: pd.DataFrame) -> pd.DataFrame:
    return visits[(visits.age >= 18) & (visits.level >= 2)]


def sampled(visits: pd.DataFrame, counts: pd.Series) -> pd.DataFrame:
    return pd.concat(
        visits[visits.level == level].sample(int(n), random_state=0) for level, n in counts.items()
    )


def at_mix(visits: pd.DataFrame, shares: pd.Series) -> pd.DataFrame:
    """As many of the visits as can be had with these shares of the levels."""
    return sampled(visits, shares * (visits.level.value_counts() / shares).min())


def told_apart(real: pd.DataFrame, generated: pd.DataFrame, columns: list[str]) -> float:
    counts = np.minimum(
        real.level.value_counts().sort_index(), generated.level.value_counts().sort_index()
    )
    rows = pd.concat([sampled(real, counts), sampled(generated, counts)])[columns]
    is_generated = np.repeat([0, 1], counts.sum())
    model = HistGradientBoostingClassifier(random_state=0)
    odds = cross_val_predict(model, rows, is_generated, cv=FOLDS, method="predict_proba")
    return roc_auc_score(is_generated, odds[:, 1])


def cut_at_mix(ranking: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Levels given out in the order of the ranking, as many of each as there truly are."""
    given = np.empty_like(levels)
    given[np.argsort(ranking, kind="stable")] = np.sort(levels)
    return given


def level_kappas(visits: pd.DataFrame) -> tuple[float, float]:
    """Kappa from six vitals: of the likeliest level, and of the expected one cut at the mix."""
    levels, model = visits.level.to_numpy(int), HistGradientBoostingClassifier(random_state=0)
    odds = cross_val_predict(model, visits[SIX], levels, cv=FOLDS, method="predict_proba")
    named = np.unique(levels)
    likeliest, ranked = named[odds.argmax(axis=1)], cut_at_mix(odds @ named, levels)
    return (
        cohen_kappa_score(levels, likeliest, weights="quadratic"),
        cohen_kappa_score(levels, ranked, weights="quadratic"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("visits", type=Path)
    parser.add_argument("--seeds", type=int, default=30_000)
    arguments = parser.parse_args()
    real, generated = (
        adults(real_visits(arguments.visits)),
        adults(generated_visits(arguments.seeds)),
    )
    print(f"{len(real)} real and {len(generated)} generated adults")
    for name, columns in (("six vitals", ["age", *SIX]), ("and pain", ["age", *COLUMNS.values()])):
        complete = told_apart(
            real.dropna(subset=columns), generated.dropna(subset=columns), columns
        )
        gapped = told_apart(real, generated, columns)
        print(f"AUC, age, {name}: {complete:.3f} complete rows, {gapped:.3f} with missing values")
    shares = real.level.value_counts(normalize=True)
    mixed = at_mix(generated, shares)
    for name, visits in (("generated", mixed), ("real", sampled(real, mixed.level.value_counts()))):
        likeliest, ranked = level_kappas(visits)
        print(
            f"Level from six vitals, {name}: kappa {likeliest:.2f} likeliest, {ranked:.2f} ranked"
        )


if __name__ == "__main__":
    main()
