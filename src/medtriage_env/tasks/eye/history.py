"""The referral note. Anyone here could have any of the four diagnoses, bar one fact."""

from medtriage_env.core.dice import Dice
from medtriage_env.core.types import Split
from medtriage_env.retina.findings import Diagnosis

# Diabetic edema needs diabetes, so most of the other patients have it too.
DIABETIC_SHARE = 0.8

_REASONS = (
    "Blurred vision in the {eye} eye",
    "Trouble reading small print, worse with the {eye} eye",
    "Sent by an optometrist, who was unsure of the {eye} macula",
    "Says that the {eye} eye is not as sharp as the other",
    "Needs more light to read; the {eye} eye is the weaker",
    "Glare when driving at night, mainly in the {eye} eye",
    "Macular check of the {eye} eye before cataract surgery",
    "New glasses have not helped the {eye} eye",
)
_TEST_REASONS = (
    "Faces look hazy with the {eye} eye",
    "Screening photograph of the {eye} eye could not be graded",
    "Struggles with subtitles when using the {eye} eye alone",
)
_ONSETS = ("Noticed last week", "Known for a month", "Several months now", "Onset unclear")
_BACKGROUNDS = (
    "hypertension",
    "high cholesterol",
    "former smoker",
    "early cataract",
    "short-sighted since youth",
    "a parent lost vision in old age",
    "arthritis",
)
_ACUITIES = (25, 30, 30, 40, 40, 50, 60)


def referral_note(dice: Dice, diagnosis: Diagnosis, split: Split) -> str:
    reasons = _REASONS + _TEST_REASONS if split == "test" else _REASONS
    person = f"{dice.whole(55, 88)}-year-old {dice.pick(('woman', 'man'))}"
    reason = dice.pick(reasons).format(eye=dice.pick(("left", "right")))
    background = dice.shuffled(_BACKGROUNDS)[: dice.whole(1, 2)]
    years = dice.whole(6, 25)
    if dice.roll() < DIABETIC_SHARE or diagnosis == "DME":
        background.insert(0, f"type 2 diabetes for {years} years")
    return (
        f"{person}. {reason}. {dice.pick(_ONSETS)}. Acuity 20/{dice.pick(_ACUITIES)}. "
        f"Background: {', '.join(background)}."
    )
