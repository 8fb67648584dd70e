"""Reading what a clinician asks, examines or orders as items of the menu."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from rapidfuzz import fuzz, process

from medtriage_env.clinic import reading
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.menu import Phrases, Topic, menu, stems
from medtriage_env.language.lexicon import Lexicon

Kind = Literal["question", "finding", "examination", "test", "treatment", "unknown"]
Tokens = tuple[str, ...]

NEAR_MATCHES = 3
_CLAUSE = re.compile(r"[;?!\n]|\.(?:\s|$)")
_SEPARATORS = frozenset({",", ";", ".", "\n", "/", "&", "+", "and", "then", "plu"})
(_CULTURE,) = stems("culture")
_PURPOSE = frozenset({"for", "to"})
_NOISE = re.compile(
    r"\b(?:with|w/?) ?(?:and|&|/|or) ?(?:without|w/?o)\b|\b(?:pa|ap) (?:and|&) lateral\b"
    r"|\b(?:iv|oral|po) (?:and|&) (?:iv|oral|po)\b"
)
_RULE_OUT = re.compile(r"\b(?:r/o|rule out)\b")


class Item(NamedTuple):
    kind: Kind
    id: str
    """For what was not understood: its words."""


@cache
def _filler() -> frozenset[str]:
    return frozenset(stems(menu().filler))


def says_something(tokens: Iterable[str]) -> bool:
    return any(word.isalpha() and word[1:] and word not in _filler() for word in tokens)


@cache
def _open_words() -> frozenset[str]:
    return frozenset(stems(menu().open_words))


def _unread(text: str) -> list[Item]:
    return [Item("unknown", text.strip())] if says_something(stems(text)) else []


def _named(lexicon: Lexicon, text: str) -> list[str]:
    """A question may be put either way round ("no fever?"), so negation is ignored."""
    return [ids[0] for ids, _ in lexicon.read(text)]


class _Topics:
    def __init__(self, kind: Kind, topics: dict[str, Topic]) -> None:
        self._kind, self._topics = kind, topics
        self._words = Phrases((w, key) for key, t in topics.items() for w in (t.name, *t.words))
        self._hints = Phrases((w, key) for key, t in topics.items() for w in t.hints)

    def _items(self, keys: list[str]) -> list[Item]:
        return [Item(self._kind, k) for key in keys for k in self._topics[key].includes or (key,)]

    def named(self, tokens: Tokens) -> list[Item]:
        return self._items(self._words.find(tokens))

    def hinted(self, tokens: Tokens) -> list[Item]:
        return self._items(self._hints.find(tokens))


@cache
def _questions() -> _Topics:
    return _Topics("question", menu().questions)


@cache
def _examinations() -> _Topics:
    return _Topics("examination", menu().examinations)


def _findings(text: str) -> list[str]:
    named = [key for ids, _ in reading.finding_lexicon().read(text) for key in ids]
    return [key for key in named if CATALOG.findings[key].kind != "result"]


def _question(text: str) -> list[Item]:
    tokens = stems(text)
    found = _questions().named(tokens)
    found += [
        Item("question", "pain") if key == "severe_pain" else Item("finding", key)
        for key in _findings(text)
    ]
    if _named(reading.history_lexicon(), text) or (not found and reading.find_conditions(text)):
        found += [] if found and found[0].kind == "question" else [Item("question", "past")]
    drugs = [] if found else _named(reading.drug_lexicon(), text)
    if any(not getattr(CATALOG.formulary[key], "intervention", False) for key in drugs):
        found.append(Item("question", "medicines"))
    return found or _questions().hinted(tokens) or _examinations().named(tokens)


def read_questions(text: str) -> list[Item]:
    """A clause may name several findings ("fever, chills"), or one across a comma."""
    found: list[Item] = []
    for clause in _CLAUSE.split(text):
        parts = dict.fromkeys([clause, *re.split(r",|\band\b|\bor\b", clause)])
        items = [item for part in parts for item in _question(part)]
        is_open = not items and not _open_words().isdisjoint(stems(clause))
        found += items or ([Item("question", "story")] if is_open else _unread(clause))
    return found


@cache
def _examination_showing(finding: str) -> str:
    topics, region = menu().examinations, CATALOG.findings[finding].region
    listing = [key for key, topic in topics.items() if finding in topic.findings]
    own = [key for key, topic in topics.items() if region in topic.regions]
    kind = CATALOG.findings[finding].kind
    return "vitals" if kind == "vital" else (own if kind == "sign" else listing or own)[0]


def _examination(tokens: Tokens) -> list[Item]:
    if found := _examinations().named(tokens):
        return found
    shown = [Item("examination", _examination_showing(key)) for key in _findings(" ".join(tokens))]
    return shown or _examinations().hinted(tokens)


class _Picture(NamedTuple):
    specific: Phrases[str]
    parts: Phrases[str]


def _phrases(table: dict[str, Tokens]) -> list[tuple[str, str]]:
    return [(phrase, key) for key, phrases in table.items() for phrase in phrases]


@cache
def _pictures() -> dict[str, _Picture]:
    return {
        key: _Picture(Phrases(_phrases(entry.specific)), Phrases(_phrases(entry.parts)))
        for key, entry in menu().imaging.items()
    }


@cache
def _order_words() -> Phrases[str]:
    """Tests, kinds of picture, and "" for a body part, which a separator must not cut in two."""
    imaging = menu().imaging
    kinds = [(phrase, key) for key, entry in imaging.items() for phrase in entry.words]
    is_picture = Phrases(kinds).find
    tests = [
        (phrase, key)
        for phrase, key in reading.entries(CATALOG.tests.values())
        if CATALOG.tests[key].kind in ("bedside", "lab") or not is_picture(stems(phrase))
    ]
    parts = [
        (phrase, "")
        for entry in imaging.values()
        for phrase, _ in (*_phrases(entry.specific), *_phrases(entry.parts))
    ]
    return Phrases([*kinds, *tests, *_phrases(menu().tests), *parts])


class _Segment(NamedTuple):
    """The words between two separators."""

    tokens: Tokens
    tests: list[str]
    picture: str | None


def _segments(text: str) -> Iterator[_Segment]:
    tokens: Tokens = ()
    meanings: list[str] = []
    plain = _RULE_OUT.sub("for", _NOISE.sub(" ", text.lower()))
    for run, meaning in _order_words().scan((*stems(plain), ";")):
        if meaning is None and run[0] in _SEPARATORS:
            picture = next((key for key in _pictures() if key in meanings), None)
            yield _Segment(tokens, [key for key in meanings if key in CATALOG.tests], picture)
            tokens, meanings = (), []
        else:
            # What follows "for" is the reason for a test that is already named.
            is_reason = meanings and not _PURPOSE.isdisjoint(tokens)
            meanings += [meaning] if meaning and not is_reason else []
            tokens += run


def _imaged(tokens: Tokens, picture: str) -> list[str]:
    specific, parts = _pictures()[picture]
    purpose = next((i for i, word in enumerate(tokens) if word in _PURPOSE), len(tokens))
    return specific.find(tokens)[:1] or parts.find(tokens[:purpose]) or parts.find(tokens)[:1]


def _spelled(text: str, tokens: Tokens) -> str:
    """The writer's own words for these stems."""
    own = [word for word in re.findall(r"[\w-]+", text) if set(stems(word)) & set(tokens)]
    return " ".join(dict.fromkeys(own))


def read_tests(text: str) -> list[Item]:
    """In "CT head and neck" or "chest and hip X-ray", a bare part shares its neighbor's picture."""
    segments, found = list(_segments(text)), []
    picture = next((segment.picture for segment in segments if segment.picture), None)
    for tokens, named, own in segments:
        picture = own or picture
        tests = _imaged(tokens, picture) if picture and (own or not named) else []
        tests = tests or named or _named(reading.test_lexicon(), _spelled(text, tokens))
        if _CULTURE in tokens and tests in ([], ["urinalysis"]):  # "UA and culture"
            of_urine = tests or Item("test", "urinalysis") in found[-1:]
            tests = [*tests, "urine_culture" if of_urine else "blood_cultures"]
        items = [Item("test", key) for key in tests]
        found += items or ([] if own else _examination(tokens)) or _unread(_spelled(text, tokens))
    return found


def read_examinations(text: str) -> list[Item]:
    """A test that is named ("fundoscopy") is done as a test."""
    found: list[Item] = []
    for tokens, named, picture in _segments(text):
        at_the_bedside = [key for key in named if CATALOG.tests[key].kind in ("bedside", "ecg")]
        tests = at_the_bedside or (_imaged(tokens, picture) if picture else [])
        items = [Item("test", key) for key in tests] or _examination(tokens)
        items = items or [Item("test", key) for key in named]
        found += items or _unread(_spelled(text, tokens))
    return found


READERS: dict[str, Callable[[str], list[Item]]] = {
    "ask": read_questions,
    "examine": read_examinations,
    "order_test": read_tests,
}


@cache
def _whole_menu() -> dict[str, list[str]]:
    asked = [entry for entry in CATALOG.findings.values() if entry.kind in ("symptom", "event")]
    return {
        "ask": [entry.name for entry in (*menu().questions.values(), *asked)],  # type: ignore[attr-defined]
        "examine": [topic.name for topic in menu().examinations.values()],
        "order_test": [entry.name for entry in CATALOG.tests.values()],
        "treat": [entry.name for entry in CATALOG.drugs.values() if entry.doses],
    }


def near_matches(action: str, text: str) -> list[str]:
    """The nearest names on the whole menu. They owe nothing to the patient."""
    near = process.extract(
        text, _whole_menu()[action], scorer=fuzz.WRatio, processor=str.lower, limit=NEAR_MATCHES
    )
    return [name for name, _, _ in near]
