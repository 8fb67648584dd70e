"""Mending small misspellings without turning one real word into another."""

from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

_SHORTEST, _LONG, _LONGEST = 4, 10, 40
_VOWELS = set("aeiouy")
_OPPOSITES = ("hypo", "hyper", "micro", "macro", "intra", "inter")

# Real words that lie a slip away from a clinical one.
_REAL_WORDS = """
acid acne aphagia aphasia arteritis aside aspiration ball barn basic bell bit black blank bleed
blend block blood board born brood burn care case cause chart cheat cold core couch crash crest
crush cure daily dizzy does dose drawn drown dusk dysphasia fail favor fell fewer fill firm fiver
flue fold form found from full goat good gout hard hear heard heart heat horse hour house
hypocalcemia hypovolemia ileum ilium infarction infection inflection ingestion injection later level
lever lime line liver long lower main mean more most much must myelitis name near need news next
none note once only open over paint pair palpation part past pause perineal peroneal plain plan
pulse purse rash respiration rest risk round rush same seen seize sent seven sever shock shook sign
site size smell soon sound speech spell stable stall steal still stock stool strike stroll table
tend test text than then threat throat time track tract treat trial trick true type unit ureteritis
used vial viral vital wake weak week well were what wheel whose work worse would wound year
"""
_REAL = frozenset(_REAL_WORDS.split())


class Speller:
    """Finds the known word that an unknown one is a slip of."""

    def __init__(self, words: Iterable[str]) -> None:
        self._by_initial: dict[str, list[str]] = defaultdict(list)
        for word in sorted(set(words)):
            if len(word) >= _SHORTEST and word.isalpha():
                self._by_initial[word[0]].append(word)

    def mend(self, word: str) -> str | None:
        if not _SHORTEST <= len(word) <= _LONGEST or word in _REAL or not word.isalpha():
            return None
        near = process.extract(
            word,
            self._by_initial.get(word[0], ()),
            scorer=OSA.distance,
            score_cutoff=2 if len(word) >= _LONG else 1,
        )
        return next((known for known, _, _ in near if _is_slip(word, known)), None)


def _is_slip(word: str, known: str) -> bool:
    if any(word.startswith(p) != known.startswith(p) for p in _OPPOSITES if p[:3] == word[:3]):
        return word[:5] == known[:5] or not word.startswith(_OPPOSITES)
    if len(word) >= 7 or sorted(word) == sorted(known):
        return True
    # Among short words, most single changes give another real word.
    if len(word) != len(known):
        return len(known) >= 5
    return len(word) >= 6 and all(
        {a, b} <= _VOWELS for a, b in zip(word, known, strict=True) if a != b
    )
