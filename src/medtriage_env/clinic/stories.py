"""Which of a stage's stories can be true of a patient, judged by their words."""

import re
from functools import cache
from typing import NamedTuple

from medtriage_env.clinic.schema import Stage

CHILD, ELDER = 16, 70


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


_BY_AMBULANCE = _words(
    r"(?<!waiting for an )ambulance(?! doors)|(?:para)?medics?|911|crew|stretcher|backboard"
    r"|firefighters|whole ride"
)
_OWN_WAY = _words(
    r"dr[oi]ve[ns]? (?:him|straight|in|by a friend|off)|the drive in|driver to slow|walked in by"
    r"|waiting room|(?:came|come) straight (?:over|here|from)|carried (?:him )?in"
    r"|brought (?:him|her|by)|from the (?:car|parking lot)|ran to the desk|across the lobby"
    r"|allowed to drive"
)
_CARE_HOME = _words(r"nursing|care home|facility|staff|aide")
_AGES = (
    (_words(r"daycare|stroller|toddler|high chair|changing table|car seat"), (0, 6)),
    (_words(r"crib|bassinet|diapers?|formula"), (0, 3)),
    (_words(r"play(?:s|ed|ing|ground)?|ran|running|climb\w*|jump\w*|walk\w*|says|told"), (1, 120)),
    (_words(r"bike|bicycle|scooter|trampoline|monkey bars|friends?"), (3, 120)),
    (_words(r"school|teacher|class|classmates?|recess|camp|coach|practice|team"), (4, 65)),
    (_words(r"skateboard|hoverboard|soccer|football|basketball|sleepover"), (5, 60)),
    (_words(r"dorm|college|campus|finals|exams"), (16, 30)),
    (_words(r"at work|left work|of work|coworkers?|shifts?|boss|job"), (16, 74)),
    (_words(r"spouse|wife|husband"), (20, 120)),
    (_words(r"daughter|son"), (30, 120)),
    (_words(r"grand(?:son|daughter|child|children|kids)|walker|retired|senior"), (50, 120)),
)
_COMPANION = _words(
    r"mother|father|mom|dad|grandmother|aunt|babysitter|spouse|wife|husband|partner|daughter|son"
    r"|sister|brother|roommate|friend|coworker|neighbor|caregiver"
)
_LACKS_SUBJECT = re.compile(
    r"(?:Was|Has|Had|Is|Took|Tried|Did|Woke|Thought|Works|Lives|Will|Keeps|Says|Wants|Ate|Felt"
    r"|Slipped|Tripped|Noticed|Spent|Stepped|Walked|Landed|Missed|Needed|Refused|Drives|Plays) "
)


class Story(NamedTuple):
    text: str
    sentence: str
    """The text with its subject, for prose."""
    youngest: float
    oldest: float
    by_ambulance: bool | None
    """None if it fits either way of arriving."""
    in_care: bool
    companion: str | None


@cache
def read(text: str) -> Story:
    plain = text.format(he="he", his="his", him="him", side="").lower()
    spans = [(0, 120), *[span for words, span in _AGES if words.search(plain)]]
    arrival = True if _BY_AMBULANCE.search(plain) else False if _OWN_WAY.search(plain) else None
    companion = _COMPANION.search(plain)
    return Story(
        text,
        f"{{he}} {text[0].lower()}{text[1:]}" if _LACKS_SUBJECT.match(text) else text,
        max(span[0] for span in spans),
        min(span[1] for span in spans),
        arrival,
        bool(_CARE_HOME.search(plain)),
        companion[0] if companion else None,
    )


def choose(
    stage: Stage, drawn_age: float, age: float, by_ambulance: bool, in_care: bool, roll: float
) -> Story | None:
    """The first story that fits, counting on from the roll's. Age bands go by `drawn_age`."""
    texts = stage.child_stories if age < CHILD else stage.stories
    if age >= CHILD and drawn_age >= ELDER:
        texts = stage.elder_stories or texts
    first = int(roll * len(texts))
    for story in map(read, texts[first:] + texts[:first]):
        fits = story.youngest <= age <= story.oldest and story.by_ambulance in (None, by_ambulance)
        if fits and (story.in_care or not in_care):
            return story
    return None
