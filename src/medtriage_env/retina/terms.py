"""Reading a report of a scan as the findings that it claims."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain, product

from medtriage_env.language.lexicon import Lexicon
from medtriage_env.retina.anatomy import BORDERLINE, CENTRAL_EDEMA, MAX_BIOMARKERS, Eye
from medtriage_env.retina.findings import Biomarker

# Claims that are true or false of a scan, but are nobody's biomarker.
FLUID, LOST_PIT, DISRUPTION = "fluid", "lost foveal pit", "disrupted layers"
_EDEMA, _NOTHING = "edema", "nothing"
_BRIEF = 2_000
"""The readings of reports up to this long are remembered."""
_SHALLOW_PIT = 70.0  # µm

_PIT = "{foveal|fovea|macular|central} {pit|depression|contour|dip|profile}"
_LAYERS = "{|retinal|retina|outer retinal} {layers|layering|architecture|lamination|bands}"
_OUTER = "{ellipsoid zone|EZ|photoreceptors|photoreceptor layer|outer retina}"
_RPE = "{RPE|pigment epithelium|pigment epithelial|retinal pigment epithelium}"
_SUB = "{subretinal|sub retinal|subfoveal}"
_UNDER = "{under|beneath|below|underneath}"
_INTRA = "{intraretinal|intra retinal}"
_BRIGHT = "{hyperreflective|hyper reflective|reflective|bright}"
_DARK = "{hyporeflective|hypo reflective|dark|black}"
_MASS = "{material|mass|lesion|tissue|membrane|complex}"
_IS = "{|appear|remain}"
_SOUND = "{intact|preserved|well preserved|normal|continuous|regular|distinct|well defined|smooth}"
_LOST = "{loss|lost|flattened|flattening|obliterated|effaced|distorted|distortion|blunted|abnormal}"
_BROKEN = "{disrupted|disruption|disorganized|disorganization|distorted|distortion|loss|irregular}"
_BOTH_FLUIDS = [
    f"{_INTRA} or {_SUB} fluid",
    f"{_SUB} or {_INTRA} fluid",
    "intra or subretinal fluid",
]

# Each {a|b} stands for either wording. Word order, plurals and small words do not matter.
_WORDINGS: dict[str, list[str]] = {
    Biomarker.INTRARETINAL_FLUID: [
        *_BOTH_FLUIDS,
        f"{_INTRA} {{fluid|cysts|cystic fluid|edema|spaces|cavities}}",
        "{IRF|IRC|CME|CMO|cysts|pseudocysts|microcysts|cystoid|cystic}",
        "{cystoid|cystic} {spaces|changes|cavities|fluid|edema|macular edema}",
        "fluid filled {spaces|cavities|cysts|pockets}",
        f"{{fluid|fluid pockets|{_DARK} spaces}} {{within|inside}} {{retina|retinal layers}}",
        f"{_DARK} {{|round|oval|, round|, oval}} {{cavities|cysts|holes|spaces|pockets}}",
        "fluid in the retina",
    ],
    Biomarker.SUBRETINAL_FLUID: [
        *_BOTH_FLUIDS,
        f"{_SUB} {{fluid|{_DARK} space}}",
        f"{{fluid|{_DARK} space}} {_UNDER} {{retina|fovea|neurosensory retina|photoreceptors}}",
        "{neurosensory|serous retinal|serous macular|neurosensory retinal} detachment",
        "SRF",
    ],
    Biomarker.THICKENING: [
        "{thickening|thickened|swelling}",
        "{thick|edematous} {retina|macula|fovea}",
        f"increased {{|retinal|macular|central|central retinal|central macular}} {_IS} thickness",
    ],
    Biomarker.BRIGHT_FOCI: [
        f"{_BRIGHT} {{|intraretinal}} {{foci|focus|dots|spots|specks}}",
        "{exudates|hard exudates|lipid deposits|HRF|pigment migration}",
    ],
    Biomarker.RPE_ELEVATION: [
        f"{_RPE} {{|layer}} {_IS} {{elevation|elevated|detachment|detached|lifted|bumps|bumpy}}",
        f"{_RPE} {{undulations|undulating|humps|irregularity|irregular}}",
        f"{{fluid|bumps|mounds}} {_UNDER} {_RPE}",
        "{PED|RPED|FVPED|drusenoid PED|double layer sign|sub RPE fluid}",
    ],
    Biomarker.SUBRETINAL_MATERIAL: [
        f"{_SUB} {{|{_BRIGHT}}} {_MASS}",
        f"{_BRIGHT} {{material|mass|tissue}}",
        f"{_BRIGHT} {_MASS} {{above|over}} {_RPE}",
        "{SHRM|SRHM|fibrosis|scar|disciform|subretinal hemorrhage}",
        "{neovascular|fibrovascular} {membrane|complex|tissue}",
    ],
    Biomarker.DRUSEN: [
        "{drusen|druse|drusenoid|drusenoid PED}",
        "sub RPE deposits",
        f"{{deposits|bumps}} {_UNDER} {_RPE}",
    ],
    Biomarker.FOVEAL_PIT: [_PIT, "pit", f"{_SOUND} fovea"],
    Biomarker.INTACT_LAYERS: [
        f"{_LAYERS} {_IS} {_SOUND}",
        f"{_LAYERS} {{organized|well organized}}",
    ],
    Biomarker.NO_FLUID: ["dry {macula|retina}", "fluid free", "lack of fluid"],
    FLUID: ["fluid"],
    _EDEMA: ["edema"],
    LOST_PIT: [f"{{{_PIT}|pit}} {_IS} {{|normal}} {_LOST}"],
    DISRUPTION: [f"{{{_LAYERS}|{_OUTER}}} {_IS} {_BROKEN}"],
    # These hold a finding's words, and name a disease or something else.
    _NOTHING: [
        "diabetic macular edema",
        f"inner {_LAYERS} {_IS} {_SOUND}",
        f"{{choroid|choroidal|{_RPE}}} {{thickening|thickened}}",
    ],
}
_WHEN_DENIED = {
    FLUID: Biomarker.NO_FLUID,
    _EDEMA: Biomarker.NO_FLUID,
    DISRUPTION: Biomarker.INTACT_LAYERS,
    LOST_PIT: Biomarker.FOVEAL_PIT,
    Biomarker.INTACT_LAYERS: DISRUPTION,
    Biomarker.FOVEAL_PIT: LOST_PIT,
}
_SIGNS_OF_HEALTH: set[str] = {Biomarker.FOVEAL_PIT, Biomarker.INTACT_LAYERS}
_PHRASE_END = re.compile(r",|\band\b", re.IGNORECASE)
_ABBREVIATION = re.compile(r"\((?:RPE|EZ|CST|CMT)\)")
_FLUIDS = {Biomarker.INTRARETINAL_FLUID, Biomarker.SUBRETINAL_FLUID}
_CHOICE = re.compile(r"\{([^{}]*)\}")
_THICKNESS = re.compile(
    r"\b(?:(?P<central>central[a-z ]{0,20}thickness|c[smrf]t)|thickness)\b[a-z :=~]{0,24}"
    r"(?P<value>\d{3,4})(?:\.\d+)?(?!\d)",
    re.IGNORECASE,
)


def _spell_out(pattern: str) -> set[str]:
    """Every wording that a pattern stands for, opening the innermost braces first."""
    parts = _CHOICE.split(pattern)
    if len(parts) == 1:
        return {pattern}
    choices = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    return set().union(*(_spell_out("".join(picked)) for picked in product(*choices)))


def _entries() -> Iterator[tuple[str, str]]:
    for finding, patterns in _WORDINGS.items():
        for pattern in patterns:
            for wording in sorted(_spell_out(pattern)):
                yield wording, finding


@cache
def _lexicon() -> Lexicon:
    return Lexicon(_entries(), spelled_right=("thickness", "exudative", "fluent", "scan"))


def _as_finding(value: re.Match[str]) -> str:
    limit = CENTRAL_EDEMA if value["central"] else BORDERLINE
    return " thickening " if int(value["value"]) >= limit else value[0]


def read_report(text: str) -> list[str]:
    """The first five distinct findings that a text claims. Denying all fluid is a claim."""
    claims: list[str] = []
    denied: set[str] = set()
    text = _THICKNESS.sub(_as_finding, _ABBREVIATION.sub("", text))
    # In "no fluid, intact layers", the denial of disease does not run on into a sign of health.
    healthy = _SIGNS_OF_HEALTH.intersection(chain(*_lexicon().affirmed(_PHRASE_END.sub(".", text))))
    for findings, affirmed in _lexicon().read(text):
        if affirmed or healthy.issuperset(findings):
            claims += [Biomarker.THICKENING if name == _EDEMA else name for name in findings]
            continue
        denied.update(findings)
        claims += [_WHEN_DENIED[name] for name in findings if name in _WHEN_DENIED]
        if denied >= _FLUIDS:
            claims.append(Biomarker.NO_FLUID)
    redundant = {_NOTHING} if _FLUIDS.isdisjoint(claims) else {_NOTHING, FLUID}
    return [claim for claim in dict.fromkeys(claims) if claim not in redundant][:MAX_BIOMARKERS]


_read_brief = lru_cache(maxsize=1 << 10)(read_report)


def grade_report(text: str, eye: Eye) -> float:
    """The share of the scan's biomarkers that the text affirms, × the share of its claims true."""
    claims = set(_read_brief(text) if len(text) < _BRIEF else read_report(text))
    if not claims:
        return 0.0
    true: set[str] = set(eye.true_findings)
    if Biomarker.NO_FLUID not in true:
        true.add(FLUID)
    if eye.diagnosis != "NORMAL":
        true |= {DISRUPTION, LOST_PIT} if eye.pit_depth < _SHALLOW_PIT else {DISRUPTION}
    found = len(claims.intersection(eye.biomarkers)) / len(eye.biomarkers)
    return found * len(claims & true) / len(claims)
