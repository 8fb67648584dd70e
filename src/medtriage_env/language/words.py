"""Turning text into tokens, so that two ways of writing one thing become the same."""

import re
import unicodedata
from functools import lru_cache

END, LIST, AND, OR = ".", ",", "and", "or"
NO, NOT, NON = "no", "not", "non"
DENIES = "<denies>"
"""Negates what follows."""
ABSENT = "<absent>"
"""Negates what stands just before it, or else what follows."""
TURN = "<turn>"
"""Ends a negation."""
SEPARATORS = frozenset({LIST, AND, OR})

_TOKEN = re.compile(r"[a-z]+\d*|\d+(?:\.\d+)?|[,/&+()]|[.;!?\n|]")
_PHRASES = re.compile(
    r"""\b(?:
      (?P<skip>(?:not|cannot|cant)\ (?:be\ |been\ |yet\ )?(?:ruled?\ out|excluded?)|not\ only
        |no\ (?:improvement|relief|change|better|doubt)|rule\ out|r/o|s/p|h/o
        |cut(?:ting)?\ (?:down|back)|(?:fell|fall(?:s|ing|en)?)\ (?:asleep|ill))
    | (?P<genus>c\.(?=\ diff))
    | (?P<absent>ruled\ out|not\ (?:present|seen|noted|found|observed|reported|likely|indicated))
    | (?P<denies>negative\ for|free\ (?:of|from)|instead\ of|rather\ than|w/o)
    | (?P<turn>c/o|w/(?=\ )|positive\ for|due\ to|apart\ from|other\ than)
    )(?!\w)
    | (?P<answer>(?:[:?=]\ ?(?:no|none|false)
        |[(,]\ ?(?:unlikely|absent|excluded|ruled\ out|denied|negative))
        (?=\ ?(?:[.,;)\n]|$)))""",
    re.VERBOSE,
)
_PHRASE_WORDS = {
    "skip": " ",
    "genus": "c ",
    "absent": " absent ",
    "denies": " denies ",
    "turn": " with ",
    "answer": " absent ",
}
_APOSTROPHES = str.maketrans({"'": None, "’": None, "`": None})


def _each(words: str, *tokens: str) -> dict[str, tuple[str, ...]]:
    return dict.fromkeys(words.split(), tokens)


_GRAMMAR = {
    **_each(
        "a an the of in on at to for from by as is are was were be been being am i im ive id me my "
        "his her hers him he she hes shes it its they them their we our you your this that these "
        "those there some any really so just all feel feels feeling felt get gets got getting "
        "keep keeps kept do does did could would should will may might into about like when while "
        "seems seem having go goes going went s"
    ),
    **_each(". ; ! ? |", END),
    "\n": (END,),
    **_each(", / ( )", LIST),
    **_each("and & +", AND),
    **_each("or nor vs versus", OR),
    **_each("no without", NO),
    **_each("not isnt arent wasnt werent doesnt dont didnt hasnt havent hadnt never", NOT),
    **_each("denies deny denying neither absence lacks lacking avoid avoiding", DENIES),
    **_each("absent denied unlikely excluded negative neg contraindicated", ABSENT),
    **_each(
        "but however although though except yet with has have had reports reported reporting "
        "complains presents presenting endorses admits patient pt now because plus also give given since",
        TURN,
    ),
    **_each("cant cannot couldnt wont inability unable", "unable"),
    # Their stems are other words: shortness of breath, childbirth, a scar, "severe".
    **_each("sobbing sobbed", "cry"),
    **_each("labored laboured", "labored"),
    **_each("marked markedly", "marked"),
    **_each("severed", "severed"),
    **_each("crowning", "crowning"),
}

_SYNONYMS = {
    **_each("pain painful ache aching achy hurt hurting sore soreness", "pain"),
    **_each("abdomen abdominal abd abdo belly stomach tummy", "abdomen"),
    **_each("headache", "head", "pain"),
    **_each("backache", "back", "pain"),
    **_each("earache", "ear", "pain"),
    **_each("toothache", "tooth", "pain"),
    **_each("stomachache bellyache", "abdomen", "pain"),
    **_each("swelling swollen", "swell"),
    **_each("difficulty difficult trouble", "difficulty"),
    **_each("elevated raised increased high", "high"),
    **_each("decreased reduced diminished low", "low"),
    **_each("tooth teeth dental", "tooth"),
    **_each("foot feet", "foot"),
    **_each("kidney renal", "kidney"),
    **_each("fracture fx broken broke", "fracture"),
    **_each("weak weakness", "weak"),
    **_each("stiff stiffness", "stiff"),
    **_each("tender tenderness", "tender"),
    **_each("numb numbness", "numb"),
    **_each("red redness", "red"),
    **_each("look appear appearance", "look"),
    **_each("left lt", "left"),
    **_each("right rt", "right"),
}

# A term needs these only if it has them: "severe left knee pain" is still knee pain.
_MODIFIERS = (
    "left right bilateral both side sided mild moderate severe slight marked significant acute "
    "sudden new onset persistent constant intermittent worsening bad terrible possible probable "
    "suspected likely very look"
)


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    """The word in American spelling, without its plural or tense."""
    if len(word) > 5:
        word = word.replace("ae", "e").replace("oe", "e")
        word = re.sub(r"(?<=...)our(?=s?$|ed$)", "or", word)
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    for ending, least in (("ing", 6), ("ed", 5), ("e", 5)):
        if len(word) >= least and word.endswith(ending) and not word.endswith("eed"):
            word = word[: -len(ending)]
            if ending != "e" and word[-1] == word[-2] and word[-1] not in "lsfe":
                word = word[:-1]
            break
    return word


_BY_STEM = {stem(word): tuple(map(stem, same)) for word, same in _SYNONYMS.items()}


def split(text: str) -> list[str]:
    """Lower-case words, numbers and the punctuation that matters."""
    text = text.lower().translate(_APOSTROPHES)
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return _TOKEN.findall(_PHRASES.sub(lambda found: _PHRASE_WORDS[str(found.lastgroup)], text))


def is_grammar(word: str) -> bool:
    return word in _GRAMMAR


def tokens_of(word: str) -> tuple[str, ...]:
    """What a word stands for: nothing for a small word, two tokens for "headache"."""
    if word in _GRAMMAR:
        return _GRAMMAR[word]
    root = stem(word)
    return _BY_STEM.get(root) or (root,)


MODIFIERS = frozenset(token for word in _MODIFIERS.split() for token in tokens_of(word))
