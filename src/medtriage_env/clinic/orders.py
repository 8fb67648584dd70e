"""Reading a treatment order in free text: what is given, how much, and by which route."""

import re
from functools import cache
from typing import NamedTuple

from medtriage_env.clinic import reading
from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.menu import Phrases, menu, stems
from medtriage_env.clinic.requests import says_something
from medtriage_env.clinic.schema import Route

_JOINER = r"(?<!\d),|,(?!\d{3})|\+| & |\b(?:and|then|plus|with|followed by)\b"
_CLAUSE = re.compile(rf"({_JOINER})")
_SENTENCE = re.compile(r"[;\n]|\.\s")
_DOSE = re.compile(
    r"(?<![\d.,/-])(\d+(?:,\d{3})*(?:\.\d+)?|\.\d+) ?(mg|mcg|µg|ug|g|gm|grams?)\b"
    r"( ?(?:/|per) ?kg\b)?(?! ?(?:/|per\b))"
)
_MILLIGRAMS = {"mg": 1, "mcg": 0.001, "µg": 0.001, "ug": 0.001}
_ROUTES: dict[Route, re.Pattern[str]] = {
    "IV": re.compile(r"\b(?:iv|ivp|intravenous(?:ly)?|drip|infusion)\b"),
    "IM": re.compile(r"\b(?:im|intramuscular(?:ly)?)\b"),
    "PO": re.compile(r"\b(?:po|oral(?:ly)?|by mouth)\b"),
    "Inhaled": re.compile(r"\b(?:inhaled|nebs?|nebuli[sz]e[dr])\b"),
}
_LOCAL_FORMS = {
    "_otic": re.compile(r"\b(?:ears?|otic)\b"),
    "_ophthalmic": re.compile(r"\b(?:eyes?|ophthalmic|drops|ointment)\b"),
    "_nasal": re.compile(r"\b(?:nasal|intranasal|nose)\b"),
    "_topical": re.compile(r"\b(?:topical\w*|cream|gel|ointment|patch|drops|viscous)\b"),
}
# A drug that is named as an allergy, or as what is being undone, is not being ordered.
_ASIDES = re.compile(
    r"\ballerg\w+ to [\w-]+|[\w-]+[ -](?:allerg\w+|overdose|toxicity|poisoning|reversal|level)\b"
    r"|\brevers\w+ (?:of |the )?[\w-]+|\b(?:to|on) (?:\w+ ){0,3}suction\b"
)
_REASON = re.compile(r"\b(?:for|because|since|due to|if|to treat|to cover)\b")
_STOP = re.compile(r"\b(?:stop|stopping|hold|holding|withhold|discontinue|cease|d/c)\b")
_CONSULT = re.compile(r"\b(?:consult\w*|call|page|refer\w*|involve|notify|discuss)\b")
_OWN_SERVICE = {"psych": "psychiatric_evaluation", "dent": "dental_referral"}
_GIVING = re.compile(r"\d|\b(?:give|start|administer|begin)\b")


class Order(NamedTuple):
    drug: str
    """The id of a drug, an intervention or a class."""
    dose_mg: float | None = None
    per_kg: bool = False
    route: Route | None = None


class Orders(NamedTuple):
    given: list[Order]
    unread: list[str]


@cache
def _joined_names() -> re.Pattern[str]:
    """Names such as "incision and drainage", which must not be cut in two."""
    names = {
        w.lower()
        for w, _ in reading.entries(CATALOG.formulary.values())
        if _CLAUSE.search(w.lower())
    }
    parts = [
        [re.escape(p.strip()) for p in re.split(_JOINER, n) if p.strip()] for n in sorted(names)
    ]
    patterns = [rf"(?: ?(?:{_JOINER}) ?)+".join(each) for each in parts if each[1:]]
    return re.compile(rf"\b(?:{'|'.join(sorted(patterns, key=len, reverse=True))})\b")


@cache
def _everyday() -> Phrases[str]:
    """The menu's words, and brands such as Solu-Medrol as they are typed without the hyphen."""
    brands = [entry for entry in reading.entries(CATALOG.drugs.values()) if "-" in entry[0]]
    return Phrases([*[(w, key) for key, each in menu().treatments.items() for w in each], *brands])


def _is_intervention(drug: str) -> bool:
    return getattr(CATALOG.formulary[drug], "intervention", False)


def _named(text: str) -> list[str]:
    """Drugs, or else a class. A word for a class beside a drug only describes it."""
    exact = reading.ordered_drugs(text)
    drugs = [key for key in exact if key in CATALOG.drugs]
    if drugs or (not exact and reading.drug_lexicon().read(text)):
        return drugs
    return _everyday().find(stems(text))[:1] or exact


def _stopped(named: list[str]) -> list[str]:
    if named and not all(map(_is_intervention, named)):
        thins = any("anticoagulant" in CATALOG.lineage[key] for key in named)
        return ["hold_anticoagulant" if thins else "stop_causative_drug"]
    return named or ["stop_causative_drug"]


def _drugs(clause: str, stopping: bool) -> list[str]:
    order, *reason = _REASON.split(clause, maxsplit=1)
    named = _named(order)
    if stopping:
        return _stopped(named)
    later = _named(reason[0]) if reason else []
    named += [
        key for key in later if not named or (key != "supportive_care" and _is_intervention(key))
    ]
    if _CONSULT.search(order):
        service = next((v for k, v in _OWN_SERVICE.items() if k in order), "specialist_consult")
        asked = [key for key in named if key not in ("surgery", "specialist_consult")]
        return [service, *asked]
    return named


def _order(drug: str, clause: str) -> Order:
    if _is_intervention(drug):
        return Order(drug)
    for ending, pattern in _LOCAL_FORMS.items():
        if drug + ending in CATALOG.drugs and pattern.search(clause):
            return Order(drug + ending)
    routes = [route for route, pattern in _ROUTES.items() if pattern.search(clause)]
    route = routes[0] if len(routes) == 1 else None
    if not (dose := _DOSE.search(clause)):
        return Order(drug, route=route)
    milligrams = float(dose[1].replace(",", "")) * _MILLIGRAMS.get(dose[2], 1000)
    return Order(drug, milligrams, bool(dose[3]), route)


def _read_sentence(sentence: str, orders: Orders) -> None:
    denied = {ids[0] for ids, affirmed in reading.drug_lexicon().read(sentence) if not affirmed}
    whole = _joined_names().sub(lambda name: _CLAUSE.sub(" ", name[0]), sentence)
    pieces, stopping = ["", *_CLAUSE.split(whole)], False
    last: tuple[str, str] | None = None
    for joiner, clause in zip(pieces[::2], pieces[1::2], strict=True):
        carried = stopping and joiner == "and" and not _GIVING.search(clause)
        stopping = carried or bool(_STOP.search(clause))
        drugs = [key for key in dict.fromkeys(_drugs(clause, stopping)) if key not in denied]
        if len(drugs) == 1:
            orders.given.append(_order(drugs[0], clause))
            last = drugs[0], clause
        elif drugs:  # It cannot be told whose dose is whose.
            orders.given.extend(map(Order, drugs))
            last = None
        elif last and _order(last[0], clause) != Order(last[0]):  # "Ceftriaxone, 2 g, IV".
            last = last[0], f"{last[1]} {clause}"
            orders.given[-1] = _order(*last)
        elif says_something(stems(clause)):
            orders.unread.append(clause.strip())


def read_orders(text: str) -> Orders:
    orders = Orders([], [])
    for sentence in _SENTENCE.split(_ASIDES.sub(" ", text.lower())):
        _read_sentence(sentence, orders)
    return orders
