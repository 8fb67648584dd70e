"""Mending small misspellings without turning one real word into another."""

from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

_SHORTEST, _LONG, _LONGEST = 4, 10, 40
_VOWELS = set("aeiouy")
_OPPOSITES = ("hypo", "hyper", "micro", "macro", "intra", "inter")

# Real words that lie a slip away from a clinical one.
_REAL = frozenset(
    ["strike", "stroll", "black", "block", "blank", "plain", "paint", "pair", "heard", "hear", "heat", "hard", "heart", "chart", "cheat", "crest", "couch", "fewer", "favor", "rush", "rash", "crush", "crash", "cold", "fold", "flue", "fill", "full", "fell", "fail", "bell", "ball", "bit", "born", "barn", "burn", "bleed", "blend", "blood", "brood", "board", "sever", "seven", "seize", "size", "speech", "spell", "smell", "still", "stall", "stool", "steal", "stable", "table", "week", "weak", "wake", "wheel", "whose", "worse", "horse", "house", "hour", "pulse", "purse", "pause", "shook", "shock", "stock", "track", "trick", "tract", "trial", "threat", "treat", "throat", "vital", "viral", "vial", "level", "liver", "lever", "later", "lower", "fiver", "found", "round", "sound", "wound", "would", "drown", "drawn", "dizzy", "daily", "dose", "does", "dusk", "gout", "goat", "good", "cause", "case", "care", "core", "cure", "acne", "acid", "aside", "basic", "risk", "rest", "test", "text", "time", "type", "need", "news", "next", "none", "note", "once", "only", "open", "over", "part", "past", "plan", "same", "seen", "sent", "sign", "site", "soon", "than", "then", "tend", "true", "unit", "used", "well", "were", "what", "work", "year", "form", "from", "firm", "line", "lime", "long", "main", "mean", "more", "most", "much", "must", "name", "near", "dysphasia", "aphasia", "aphagia", "arteritis", "ureteritis", "myelitis", "hypovolemia", "hypocalcemia", "ileum", "ilium", "peroneal", "perineal", "palpation", "infarction", "infection", "injection", "ingestion", "inflection", "aspiration", "respiration"]
)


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
    return len(word) >= 6 and all({a, b} <= _VOWELS for a, b in zip(word, known) if a != b)
