"""Fuzz the readers of free text: python fuzz/text.py -max_total_time=90

No text raises, and whatever is read is in the catalog.
"""

import sys

import atheris
from pieces import text_from

with atheris.instrument_imports(include=["medtriage_env.language", "medtriage_env.clinic"]):
    from medtriage_env.clinic import reading
    from medtriage_env.clinic.catalog import CATALOG
    from medtriage_env.clinic.differential import named_in

WORDS = (
    "no not non- unable denies absent -free but with and or in due_to history_of chronic severe "
    "fever chest pain pulse bloody diarrhea sepsis shock pneumonia PE STEMI ruptured AAA stroke "
    "BP HR T SpO2 MAP lactate WBC glucose K 78/40 39.1 18,000 0 °C mmol/L µmol % < > n/v/d "
    "ceftriaxone penicillin clavulanate allergy allergic_to D5W xolol pregnant weeks İ ß ² ٣ ﬁ —"
)
PIECES = (*"()[],;.\ud800", *(f"{word.replace('_', ' ')} " for word in WORDS.split()))


def read(data: bytes) -> None:
    text = text_from(data, PIECES)
    claims = reading.claims(text, age=40)
    assert len(claims) <= reading.MAX_CLAIMS
    assert all(key in CATALOG.findings for ids in claims for key in ids)
    assert all(key.partition("/")[0] in CATALOG.diagnoses for key in named_in(text))
    assert all(key in CATALOG.formulary for key in reading.ordered_drugs(text))
    assert all(key in CATALOG.histories for key in reading.read_known(text).ids)


if __name__ == "__main__":
    read(b"fever")  # The lexicons are built before the fuzzer's clock starts.
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
