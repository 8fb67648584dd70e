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


# By age band: the slowest ordinary pulse and breathing, and the highest pressures. A cuff on a
# crying child reads high, and a chart that showed such readings would teach that they are normal.
CHILDREN = (
    (110, 28, 100, 65),
    (100, 24, 112, 72),
    (88, 20, 116, 74),
    (78, 20, 118, 76),
    (70, 18, 122, 80),
    (62, 16, 128, 82),
    (54, 13, 140, 88),
)
ADULTS = (51, 12, 205, 118)
FAST_BY_CHANCE = 0.75
"""The share of fast pulses and breathing rates that is kept, since conditions supply the rest."""


def ordinary(band: int, age: float) -> dict[str, tuple[float, float]]:
    limit = limits(age)
    pulse, breaths, systolic, diastolic = CHILDREN[band] if band < len(CHILDREN) else ADULTS
    return {
        "heart_rate": (pulse, limit.fast_pulse + (20 if age >= 8 else 4)),
        "bp_systolic": (limit.shock + 4, systolic),
        "bp_diastolic": (35, diastolic),
        "respiratory_rate": (breaths, limit.fast_breath + 4),
        "temperature": (35.5, 37.9),
        "spo2": (92, 100),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("visits", type=Path)
    visits = pd.read_csv(parser.parse_args().visits, low_memory=False)
    visits["TEMPF"] = ((visits.TEMPF / 10 - 32) / 1.8).round(1)
    visits["years"] = (visits.AGEDAYS / 365).where(visits.AGEDAYS >= 0, visits.AGE)
    bands: list[str] = []
    for young, old in zip([0, *BAND_EDGES], [*BAND_EDGES, 200], strict=True):
        band = visits[(visits.years >= young) & (visits.years < old) & visits.IMMEDR.between(3, 5)]
        table, limit = {}, limits(young)
        fast = {"heart_rate": limit.fast_pulse, "respiratory_rate": limit.fast_breath}
        for name, (low, high) in ordinary(len(bands), young).items():
            values = band[COLUMNS[name]]
            counts = values[values.between(low, high)].value_counts().sort_index()
            if name in fast:
                kept = (counts * FAST_BY_CHANCE).round().astype(int)
                counts = counts.where(counts.index <= fast[name], kept)
            table[name] = [counts.index.tolist(), counts.tolist()]
        bands.append(json.dumps(table, separators=(",", ":")))
    TABLES.write_text("[\n" + ",\n".join(bands) + "\n]\n")


if __name__ == "__main__":
    main()
