import random

import pytest

from medtriage_env.language.lexicon import Lexicon

WORDINGS = {
    "fever": ["fever"],
    "cough": ["cough"],
    "vomiting": ["vomiting"],
    "nausea": ["nausea"],
    "diarrhea": ["diarrhea"],
    "dysentery": ["bloody diarrhea"],
    "chest_pain": ["chest pain"],
    "headache": ["headache"],
    "thunderclap": ["sudden severe headache"],
    "pulseless": ["no pulse"],
    "walking": ["bears weight"],
    "hypotension": ["hypotension"],
    "hypertension": ["hypertension"],
    "stemi": ["STEMI"],
    "nstemi": ["NSTEMI"],
    "edema": ["localized edema"],
}
ENTRIES = [(wording, key) for key, wordings in WORDINGS.items() for wording in wordings]
LEXICON = Lexicon(ENTRIES)


def reading(text, lexicon=LEXICON):
    return " ".join(("" if yes else "-") + ids[0] for ids, yes in lexicon.read(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Pains in the CHEST", "chest_pain"),
        ("chest is severely painful", "chest_pain"),
        ("diarrhoea, localised oedema", "diarrhea edema"),
        ("vomitting and diarhea", "vomiting diarrhea"),
        ("N/V/D", "nausea vomiting diarrhea"),
        ("bloody diarrhea", "dysentery"),
        ("sudden, severe headache", "thunderclap"),
        ("severe headache", "headache"),
        ("NSTEMI", "nstemi"),
        ("hypotensoin", "hypotension"),
        ("hayfever and fewer visits", ""),
        ("a" * 200 + "fever", ""),
        ("no pulse", "pulseless"),
    ],
)
def test_a_term_is_found_in_any_of_its_forms_and_never_inside_another(text, expected):
    assert reading(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("denies fever, cough or vomiting", "-fever -cough -vomiting"),
        ("does not have fever or cough", "-fever -cough"),
        ("no reported fever", "-fever"),
        ("not associated with vomiting", "-vomiting"),
        ("no n/v", "-nausea -vomiting"),
        ("fever and cough are absent", "-fever -cough"),
        ("fever: no; cough: yes", "-fever cough"),
        ("headache-free, cough", "-headache cough"),
        ("unable to bear weight, fever", "-walking fever"),
        ("no fever but cough", "-fever cough"),
        ("no fever. Cough", "-fever cough"),
        ("no fever - cough", "-fever cough"),
        ("no fever, mild cough", "-fever cough"),
        ("no fever or cough, and the headache is back", "-fever -cough headache"),
        ("not eating, vomiting", "vomiting"),
        ("non-bloody diarrhea", "diarrhea"),
        ("cannot rule out STEMI", "stemi"),
        ("chest pain and troponin negative", "chest_pain"),
        ("culture-negative fever", "fever"),
    ],
)
def test_a_negation_covers_its_list_and_no_more(text, expected):
    assert reading(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("fever (no cough), vomiting", "fever -cough vomiting"),
        ("no fever (but cough), vomiting or diarrhea", "-fever cough -vomiting -diarrhea"),
        ("no symptoms (fever, cough)", "-fever -cough"),
        ("1) no fever 2) cough", "-fever cough"),
    ],
)
def test_a_bracket_leaves_the_negation_around_it_as_it_was(text, expected):
    assert reading(text) == expected


def test_with_no_reach_an_unknown_word_ends_a_negation():
    assert reading("no real fever") == "-fever"
    assert reading("no real fever", Lexicon(ENTRIES, reach=0)) == "fever"


def test_the_limit_counts_distinct_affirmed_terms():
    found = LEXICON.affirmed("no nausea; fever; fever; cough; vomiting", 2)
    assert found == [("fever",), ("cough",)]


def test_any_list_is_read_in_order_and_denied_as_a_whole():
    dice = random.Random(0)
    keys = ["fever", "cough", "vomiting", "chest_pain", "headache", "hypotension", "stemi"]
    for _ in range(200):
        listed = dice.sample(keys, dice.randint(1, 6))
        text = dice.choice([", ", " or ", " and ", "/"]).join(WORDINGS[k][0] for k in listed)
        negation = dice.choice(["no", "denies", "without", "negative for", "no signs of"])
        assert reading(text) == " ".join(listed)
        assert reading(f"{negation} {text}") == " ".join(f"-{key}" for key in listed)
