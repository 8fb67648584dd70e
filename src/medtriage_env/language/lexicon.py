"""Finding known terms in free text, and whether the text affirms or denies each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from medtriage_env.language import words
from medtriage_env.language.spelling import Speller
from medtriage_env.language.words import ABSENT, AND, DENIES, END, LIST, NO, NON, NOT, OR, TURN

Ids = tuple[str, ...]

_WINDOW = 20
"""Tokens that one term may span."""
_REACH = 4
"""Unknown words in a row that a negation passes over."""
_ORDERED = frozenset({NO, NON, LIST})
_IN_A_TERM = {NOT: NO, AND: LIST, OR: LIST}
_SKIPPED = words.MODIFIERS | {TURN}


class Mention(NamedTuple):
    ids: Ids
    """The entries that share this wording: usually one."""
    affirmed: bool


def _key(core: list[str]) -> Hashable:
    """Word order does not matter, except in a term that holds a negation or a list."""
    return frozenset(core) if _ORDERED.isdisjoint(core) else tuple(core)


class Lexicon:
    """Reads wordings as ids. The longest wording wins, and a word is never part of a longer one.

    `classify` may give the wording to read for a word that is unknown and no misspelling.
    `spelled_right` are further words that are never taken for misspellings.
    """

    def __init__(
        self,
        entries: Iterable[tuple[str, str]],
        classify: Callable[[str], str | None] | None = None,
        spelled_right: Iterable[str] = (),
    ) -> None:
        found: dict[Hashable, dict[frozenset[str], list[str]]] = defaultdict(dict)
        self._partners: dict[str, set[str]] = defaultdict(set)
        spellings: set[str] = set()
        tokens_of = lru_cache(maxsize=None)(words.tokens_of)
        for wording, entry in entries:
            written = words.split(wording)
            spellings.update(written)
            tokens = [token for word in written for token in tokens_of(word)]
            needs = words.MODIFIERS.intersection(tokens)
            for core in self._cores(tokens):
                ids = found[_key(core)].setdefault(needs, [])
                if entry not in ids:
                    ids.append(entry)
                for token in core:
                    self._partners[token].update(core)
        self._terms = {
            key: [(needs, tuple(by_needs[needs])) for needs in sorted(by_needs, key=len)[::-1]]
            for key, by_needs in found.items()
        }
        self._speller = Speller(word for word in spellings if not words.is_grammar(word))
        self._classify = classify
        self._spelled_right = frozenset(spelled_right)
        self._tokens_of = lru_cache(maxsize=1 << 15)(self._resolve)

    @staticmethod
    def _cores(tokens: list[str]) -> list[list[str]]:
        """A wording's tokens that must be present: as written, and without its separators."""
        core = [_IN_A_TERM.get(t, t) for t in tokens if t not in _SKIPPED and t != END]
        plain = [token for token in core if token != LIST]
        while core and core[-1] == LIST:
            core.pop()
        return [] if plain in ([], [NO]) else [core] if core == plain else [core, plain]

    def _resolve(self, word: str) -> tuple[str, ...]:
        tokens = words.tokens_of(word)
        known = words.is_grammar(word) or tokens[0] in self._partners or tokens[0] in _SKIPPED
        if known or word in self._spelled_right:
            return tokens
        meant = self._speller.mend(word) or (self._classify and self._classify(word))
        return tuple(t for w in words.split(meant) for t in words.tokens_of(w)) if meant else tokens

    def _match(self, tokens: list[str], start: int, first: int) -> tuple[Ids, int]:
        """The longest term whose first needed token is at `first`, and where it ends."""
        partners = self._partners.get(_IN_A_TERM.get(tokens[first], tokens[first]), ())
        best: tuple[Ids, int] = ((), first)
        core: list[str] = []
        senses = None
        for end in range(first, min(first + _WINDOW, len(tokens))):
            token = tokens[end]
            if token not in _SKIPPED:
                token = _IN_A_TERM.get(token, token)
                if token not in partners:
                    break
                core.append(token)
                senses = self._terms.get(_key(core))
            elif token == TURN:
                senses = None
            for needs, ids in senses or ():
                if not needs or needs.issubset(tokens[start : end + 1]):
                    if token not in _SKIPPED or ids != best[0]:
                        best = (ids, end + 1)
                    break
        return best

    def _items(self, text: str) -> Iterator[Ids | str]:
        """The text as terms, and the tokens between them."""
        tokens = list(chain.from_iterable(map(self._tokens_of, words.split(text))))
        tokens.append(END)
        start = position = 0
        while position < len(tokens):
            token = tokens[position]
            if token in words.MODIFIERS:
                start = max(start, position - _REACH)
                position += 1
                continue
            ids: Ids = ()
            if token == NOT or (token in self._partners and token != LIST):
                ids, end = self._match(tokens, start, position)
                # "No pulse" is a term, but "no breathing trouble" is a denial.
                if ids and token in (NO, NOT) and self._match(tokens, start, position + 1)[1] > end:
                    ids = ()
            yield ids or token
            start = position = end if ids else position + 1

    def read(self, text: str) -> list[Mention]:
        """Every term in the text, in order. A negation covers the list that follows it."""
        mentions: list[Mention] = []
        negation: str | None = None
        passed = phrase = 0  # Words passed since the negation; the phrase's first mention.
        pending: int | None = None
        for item in self._items(text):
            if isinstance(item, tuple):
                mentions.append(Mention(item, negation is None))
                negation = None if negation == NON else negation and NO
                passed, pending = 0, None
                continue
            if pending is not None:
                _deny(mentions, pending)
                negation = pending = None
            if item in (NO, NOT, NON, DENIES, ABSENT):
                pending = phrase if item == ABSENT and phrase < len(mentions) else None
                negation, passed = item, 0
            elif item in (END, TURN):
                negation, phrase = None, len(mentions)
            elif item in words.SEPARATORS:
                # "Not eating, vomiting" has used its negation on something else.
                negation, passed = None if negation in (NOT, ABSENT) else negation, 0
                phrase = len(mentions) if item == LIST else phrase
            else:
                passed += 1
                negation = None if passed > _REACH or negation == NON else negation
        if pending is not None:
            _deny(mentions, pending)
        return mentions

    def affirmed(self, text: str, limit: int | None = None) -> list[Ids]:
        """The distinct terms that the text affirms, in order, up to `limit`."""
        return list(dict.fromkeys([ids for ids, yes in self.read(text) if yes]))[:limit]


def _deny(mentions: list[Mention], start: int) -> None:
    """Deny the last mentions, back to `start` or to one that is denied already."""
    for index in range(len(mentions) - 1, start - 1, -1):
        if not mentions[index].affirmed:
            break
        mentions[index] = Mention(mentions[index].ids, False)
