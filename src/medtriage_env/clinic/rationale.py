"""Judging the reason given for a prescription."""

from functools import cache

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.formulary import Objection, ruled_out_by
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.reading import MAX_CLAIMS, entries, everyday_words
from medtriage_env.clinic.values import name_values
from medtriage_env.language.lexicon import Lexicon

_GENERAL = {
    "allergy": ("allergy", "allergic", "hypersensitivity", "cross-reaction", "cross-reactivity"),
    "age": ("age", "child", "pediatric", "infant", "too young", "newborn", "neonate"),
}


@cache
def _lexicon() -> Lexicon:
    """Everything that a chart can hold. A word that several kinds share is read as all of them."""
    c = CATALOG
    kinds = (c.findings, c.histories, c.hazards, c.formulary, c.conditions)
    named = [pair for kind in kinds for pair in entries(kind.values())]
    named += [
        (name, key) for key, v in c.conditions.items() for s in v.stages for name in s.subtypes
    ]
    named += [(word, key) for key, words in _GENERAL.items() for word in words]
    return Lexicon(named, spelled_right=everyday_words())


def _name(key: str) -> str:
    c = CATALOG
    kinds = (c.formulary, c.histories, c.findings, c.conditions, c.hazards)
    return next((kind[key].name for kind in kinds if key in kind), key)


def best_rationale(patient: Patient, obstacles: list[Objection]) -> str:
    if not obstacles:
        return "; ".join(_name(key) for key in patient.cues or [patient.complaint])
    kind, _, facts = obstacles[0]
    return f"allergy: {_name(facts[0])}" if kind == "allergy" else _name(facts[-1])


def names_deciding_facts(text: str, patient: Patient, obstacles: list[Objection]) -> bool:
    """The text names what rules out a usual treatment or, if nothing does, what calls for one.

    As with any free text, only the first five things affirmed are read, and most must be true of
    the patient. Drugs that the patient does not take are the subject of the text, not claims.
    """
    lineage, mentions = CATALOG.lineage, _lexicon().read(name_values(text, patient.age))
    taken = frozenset[str]().union(*[lineage[key] for m in patient.medicines for key in m.ids])
    affirmed = [set(ids) for ids in dict.fromkeys(ids for ids, yes in mentions if yes)]
    stated = [ids for ids in affirmed if ids & taken or not ids <= lineage.keys()][:MAX_CLAIMS]
    deciding: set[str] = set()
    for kind, _, facts in obstacles:
        if kind != "allergy":
            deciding.update(
                *[lineage.get(key) or CATALOG.implied.get(key, (key,)) for key in facts]
            )
        elif any(ruled_out_by(key, True).intersection(ids) for key in facts for ids, _ in mentions):
            deciding.add("allergy")
    if not obstacles:
        deciding.update(patient.with_family(patient.cues or [patient.complaint]))
    true = {patient.condition.id, "age", *patient.facts, *patient.histories, *taken, *deciding}
    if patient.allergies:
        true.add("allergy")
    mostly_true = 2 * sum(bool(ids & true) for ids in stated) > len(stated)
    return mostly_true and any(ids & deciding for ids in stated)
