"""Fit the distributions of ordinary triage vitals to real visits.

Usage: python scripts/fit_vitals.py NHAMCS.csv.gz

Only counts of each value by age band are kept, never a visit. Values that a condition's own
derangements supply (fever, shock, hypoxia) are left out, so that they never arise by chance.
"""

import argparse
import json
from pathlib import Path

import pandas as pd

from medtriage_env.clinic.vitals import BAND_EDGES, TABLES, limits

COLUMNS = {
    "heart_rate": "PULSE",
    "bp_systolic": "BPSYS",
    "bp_diastolic": "BPDIAS",
    "respiratory_rate": "RESPR",
    "temperature": "TEMPF",
    "spo2": "POPCT",
}


def ordinary(age: float) -> dict[str, tuple[float, float]]:
    limit = limits(age)
    return {
        "heart_rate": (limit.slow_pulse + 4, limit.fast_pulse + 18),
        "bp_systolic": (limit.shock + 6, 195 if age >= 18 else 140),
        "bp_diastolic": (35, 118 if age >= 18 else 90),
        "respiratory_rate": (limit.fast_breath * 0.55, limit.fast_breath + 4),
        "temperature": (35.6, 37.9),
        "spo2": (92, 100),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("visits", type=Path)
    visits = pd.read_csv(parser.parse_args().visits, low_memory=False)
    visits["TEMPF"] = ((visits.TEMPF / 10 - 32) / 1.8).round(1)
    visits["years"] = (visits.AGEDAYS / 365).where(visits.AGEDAYS >= 0, visits.AGE)
    bands = []
    for young, old in zip([0, *BAND_EDGES], [*BAND_EDGES, 200], strict=True):
        band = visits[(visits.years >= young) & (visits.years < old) & visits.IMMEDR.between(3, 5)]
        table = {}
        for name, (low, high) in ordinary(young).items():
            values = band[COLUMNS[name]]
            counts = values[values.between(low, high)].value_counts().sort_index()
            table[name] = [counts.index.tolist(), counts.tolist()]
        bands.append(json.dumps(table, separators=(",", ":")))
    TABLES.write_text("[\n" + ",\n".join(bands) + "\n]\n")


if __name__ == "__main__":
    main()
