"""Does a simple text model trained on `vital-triage` prompts rank real patients well?

python validation/triage_transfer.py MIMIC_TRIAGE.csv KTAS.csv [--first-seed N]

Each real visit is written as a chart of its complaint, with what the file has of age, sex and
vitals. The model sees no real case before it is scored.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import cohen_kappa_score
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from vitals_realism import cut_at_mix

import medtriage_env as mt
from medtriage_env.tasks.chart import PatientInfo, Vitals

PROMPTS, RESAMPLES = 6000, 500
FAHRENHEIT_FROM = 60
VITALS = [
    "heart_rate", "bp_systolic", "bp_diastolic", "respiratory_rate", "temperature", "spo2",
    "pain_score",
]  # fmt: skip


def _numbers(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    numbers = table[columns].astype(str).apply(lambda column: column.str.replace(",", "."))
    return numbers.apply(pd.to_numeric, errors="coerce").set_axis(VITALS, axis=1)


def mimic(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path).dropna(subset="acuity")
    visits = _numbers(
        table, ["heartrate", "sbp", "dbp", "resprate", "temperature", "o2sat", "pain"]
    )
    hot = visits.temperature
    visits["temperature"] = hot.where(hot < FAHRENHEIT_FROM, (hot - 32) / 1.8)
    return visits.assign(complaint=table.chiefcomplaint, level=table.acuity, age=None, sex=None)


def ktas(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, sep=";", encoding="cp1254")
    visits = _numbers(table, ["HR", "SBP", "DBP", "RR", "BT", "Saturation", "NRS_pain"])
    sex = table.Sex.map({1: "female", 2: "male"})
    return visits.assign(
        complaint=table.Chief_complain, level=table.KTAS_expert, age=table.Age, sex=sex
    )


def chart(visit: pd.Series) -> str:
    vitals = Vitals(**visit[VITALS].dropna())
    return PatientInfo(
        patient_id="", age=visit.age, sex=visit.sex, chief_complaint=visit.complaint, vitals=vitals
    ).to_text()


def trained(first_seed: int) -> Pipeline:
    env, prompts, levels = mt.make("vital-triage"), [], []
    for seed in range(first_seed, first_seed + PROMPTS):
        prompts.append(env.reset(seed=seed).to_text())
        levels.append(env.answer()["esi_level"])
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, min_df=2)
    return make_pipeline(make_union(words, letters), Ridge()).fit(prompts, levels)


def kappa(ranking: np.ndarray, levels: np.ndarray) -> float:
    given = cut_at_mix(ranking, levels)
    return cohen_kappa_score(levels, given, labels=range(1, 6), weights="quadratic")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mimic", type=Path)
    parser.add_argument("ktas", type=Path)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    model, generator = trained(arguments.first_seed), np.random.default_rng(0)
    for name, visits in (("MIMIC-IV-ED", mimic(arguments.mimic)), ("KTAS", ktas(arguments.ktas))):
        levels = visits.level.to_numpy(int)
        for form, texts in (
            ("complaint", visits.complaint),
            ("chart", visits.apply(chart, axis=1)),
        ):
            ranking = model.predict(texts)
            resamples = generator.integers(len(levels), size=(RESAMPLES, len(levels)))
            low, high = np.percentile(
                [kappa(ranking[i], levels[i]) for i in resamples], [2.5, 97.5]
            )
            print(
                f"{name}, {len(levels)} visits, {form}: "
                f"kappa {kappa(ranking, levels):.2f} ({low:.2f} to {high:.2f})"
            )


if __name__ == "__main__":
    main()
