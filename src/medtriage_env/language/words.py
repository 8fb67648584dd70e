"""Turning text into tokens, so that two ways of writing one thing become the same."""

import re
import unicodedata
from functools import lru_cache

END, LIST, AND, OR, OPEN, CLOSE = ".", ",", "and", "or", "(", ")"
NO, NOT, NON, UNABLE = "no", "not", "non", "unable"
DENIES = "<denies>"
"""Negates what follows."""
ABSENT = "<absent>"
"""Negates what stands just before it, or else what follows."""
GONE = "<gone>"
"""Negates only what stands just before it."""
TURN = "<turn>"
"""Ends a negation."""
SEPARATORS = frozenset({LIST, AND, OR})

# A word is cut at 40 letters, so that no cache holds an endless one.
_TOKEN = re.compile(
    r"(?<![a-z])[a-z]{1,40}\d{0,9}|\d{1,9}(?:\.\d{1,9})?|[,/&+()\[\].;!?\n|—]|<gone>"
)

# Each kind of phrase, under the words that it is read as.
_PHRASES = {
    "": r"not (?:be |been |yet )?(?:ruled? out|excluded?)"
    r"|can(?:no)?t (?:be )?(?:ruled? out|excluded?)"
    r"|no (?:improvement|relief|change|better|doubt)|not (?:only|contraindicated)|rule out"
    r"|r/o|s/p|h/o|gram[ -]negative|culture[ -]negative|rh[ -]negative|cut(?:ting)? (?:down|back)"
    r"|f(?:ell|alls?|alling|allen) (?:asleep|ill)",
    "absent": r"ruled out|not (?:present|seen|noted|found|observed|reported|likely|indicated)",
    "denies": r"negative for|free (?:of|from)|instead of|rather than|in place of|w/o"
    r"|not (?:give|use|associated with|consistent with)|dont (?:give|use)|never (?:give|use)"
    r"|avoid(?:ing)? (?:using|giving|(?:the )?use of)|monitor for|watch for|return (?:if|for)",
    "with": r"c/o|w/(?= )|positive for|due to|apart from|other than",
    "c": r"c\.(?= diff)",
    "nausea, vomiting, diarrhea": r"n/v/d|nvd",
    "nausea, vomiting": r"n[/&]v",
    "fever, chills": r"f/c",
}
_KINDS = [(re.compile(rf"(?:{kind})(?!\w)"), f" {words} ") for words, kind in _PHRASES.items()]
# One flat list of branches that each begin with a letter is by far the quickest to search for.
_PHRASE = re.compile(rf"\b(?:{'|'.join(_PHRASES.values())})(?!\w)")
_ANSWERED_NO = re.compile(
    r"[-:?=(,](?:(?<=-)free\b(?! air| fluid)|(?:(?<=[:?=]) ?(?:no|none|false)"
    r"|(?<=[(,]) ?(?:unlikely|absent|excluded|ruled out|denied|negative))(?= ?(?:[.,;)\n]|$)))"
)
# Nobody denies these: "no fever, mild cough", "no deformity and is walking".
_NEW_STATEMENT = re.compile(r" (?:(?<=, )|(?<= and ))(?=(?:is|are|the|mild|normal|stable|only) )")
_ACCENT = re.compile("[\u0300-\u036f]")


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
    **_each(". ; ! ? | —", END),
    "\n": (END,),
    **_each(", /", LIST),
    **_each("( [", OPEN),
    **_each(") ]", CLOSE),
    GONE: (GONE,),
    **_each("and & +", AND),
    **_each("or nor vs versus", OR),
    **_each("no without", NO),
    **_each("not isnt arent wasnt werent doesnt dont didnt hasnt havent hadnt never", NOT),
    **_each("denies deny denying neither absence lacks lacking avoid avoiding", DENIES),
    **_each("absent denied unlikely excluded negative neg contraindicated", ABSENT),
    **_each(
        "but however although though except yet with has have had reports reported reporting "
        "complains presents presenting endorses admits patient pt now because plus also give given "
        "since despite whereas",
        TURN,
    ),
    **_each("cant cannot couldnt wont inability unable", UNABLE),
    # Their stems are other words: shortness of breath, childbirth, a scar, "severe".
    **_each("sobbing sobbed", "cry"),
    **_each("labored laboured", "labored"),
    **_each("marked markedly", "marked"),
    **_each("severed", "severed"),
    **_each("crowning", "crowning"),
    **_each("burning", "burning"),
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
    **_each("decreased reduced diminished low lower", "low"),
    **_each("tooth teeth dental", "tooth"),
    **_each("foot feet", "foot"),
    **_each("kidney renal", "kidney"),
    **_each("fracture fx broken broke", "fracture"),
    **_each("weak weakness", "weak"),
    **_each("stiff stiffness", "stiff"),
    **_each("tender tenderness", "tender"),
    **_each("numb numbness", "numb"),
    **_each("red redness", "red"),
    **_each("bleeding hemorrhage", "bleed"),
    **_each("stone calculus calculi", "stone"),
    **_each("lung pulmonary", "lung"),
    **_each("liver hepatic", "liver"),
    **_each("heart cardiac", "heart"),
    **_each("tibia tibial", "tibia"),
    **_each("femur femoral", "femur"),
    **_each("humerus humeral", "humerus"),
    **_each("clavicle clavicular collarbone", "clavicle"),
    **_each("ureter ureteral ureteric", "ureter"),
    **_each("testis testes testicle testicular", "testis"),
    **_each("ovary ovarian", "ovary"),
    **_each("spleen splenic", "spleen"),
    **_each("spine spinal", "spine"),
    **_each("face facial", "face"),
    **_each("disc disk", "disc"),
    **_each("infarct infarction", "infarct"),
    **_each("flare flareup exacerbation", "flare"),
    **_each("infection infected", "infection"),
    **_each("inflammation inflamed", "inflammation"),
    **_each("dislocation dislocated", "dislocation"),
    **_each("obstruction obstructed", "obstruction"),
    **_each("perforation perforated", "perforation"),
    **_each("radiation radiating", "radiation"),
    **_each("vomiting emesis", "vomit"),
    **_each("severe severely", "severe"),
    **_each("mild mildly", "mild"),
    **_each("slight slightly", "slight"),
    **_each("significant significantly", "significant"),
    **_each("critical critically dangerously", "critical"),
    **_each("look appear appearance", "look"),
    **_each("left lt", "left"),
    **_each("right rt", "right"),
}

# A term needs these only if it has them: "severe left knee pain" is still knee pain.
_MODIFIERS = (
    "left right bilateral both side sided mild moderate severe slight marked significant acute "
    "sudden new onset persistent constant intermittent worsening bad terrible possible probable "
    "suspected likely very look diffuse profound ongoing extreme obvious progressive critical"
)


_BRITISH = re.compile(r"(?<=...)our(?=s?$|ed$)|(?<=....)is(?=ed$|ing$|ation$)")


def stem(word: str) -> str:
    """The word in American spelling, without its plural or tense."""
    if len(word) > 5:
        word = word.replace("ae", "e").replace("oe", "e")
        word = _BRITISH.sub(lambda found: "or" if found[0] == "our" else "iz", word)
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


def _meaning(phrase: re.Match[str]) -> str:
    return next(words for kind, words in _KINDS if kind.match(phrase.string, phrase.start()))


def split(text: str) -> list[str]:
    """Lower-case words, numbers and the punctuation that matters."""
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
        text = text.replace("’", "").replace("–", "-")
    text = text.lower().replace("'", "").replace("`", "").replace(" - ", ";")
    text = _NEW_STATEMENT.sub(" with ", _ANSWERED_NO.sub(GONE, text))
    return _TOKEN.findall(_PHRASE.sub(_meaning, text))


def is_grammar(word: str) -> bool:
    return word in _GRAMMAR


@lru_cache(maxsize=1 << 14)
def tokens_of(word: str) -> tuple[str, ...]:
    """What a word stands for: nothing for a small word, two tokens for "headache"."""
    if word in _GRAMMAR:
        return _GRAMMAR[word]
    root = stem(word)
    # "Noted" is no "not".
    return _BY_STEM.get(root) or (word if root in (NO, NOT, NON, AND, OR) else root,)


MODIFIERS = frozenset(token for word in _MODIFIERS.split() for token in tokens_of(word))
