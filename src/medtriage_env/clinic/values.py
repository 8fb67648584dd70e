"""Reading a number in free text as its finding: "BP 78/40" is hypotension."""

import re
from functools import cache

from medtriage_env.clinic.catalog import CATALOG
from medtriage_env.clinic.vitals import findings_of

_LABELS = {
    "heart_rate": r"hr|heart rate|pulse(?: rate)?",
    "bp_systolic": r"s?bp|(?:systolic )?(?:blood )?pressure|systolic",
    "respiratory_rate": r"rr|resp(?:iratory|iration)? rate|resps?|respirations",
    "temperature": r"t|temp|temperature|tmax",
    "spo2": r"s[pa]o[2₂]|(?:o2 |oxygen )?sat(?:s|urations?)?|o2|oxygen|pulse ox(?:imetry)?",
    "gcs_score": r"gcs|glasgow coma (?:scale|score)",
    "pain_score": r"pain (?:score|level|rated|rating)",
}
_LINK = r"(?:[ :=(~<>]|\b(?:of|is|was|at|to|only|about|score|level|count)\b){0,6}"
_NUMBER = r"(?P<number>\d{1,3}(?:,\d{3})+|\d{1,6}(?:\.\d{1,3})?)"
# Some values say what they are without a label.
_BARE = re.compile(
    r"(?<![\d./])(?:(?P<bp_systolic>\d{2,3})/\d{2,3}(?<!/10)(?<!/15)(?![\d/])"
    r"|(?P<pain_score>\d{1,2})/10\b|(?P<heart_rate>\d{2,3}) ?bpm"
    r"|(?P<temperature>\d{2,3}(?:\.\d)?) ?° ?[cf]\b)"
)
_DIGIT = re.compile(r"\d")
_FAHRENHEIT_FROM = 60


@cache
def _analytes_by_label() -> dict[str, str]:
    analytes = CATALOG.analytes.values()
    return {label.lower(): entry.id for entry in analytes for label in (entry.name, *entry.terms)}


@cache
def _labelled() -> re.Pattern[str]:
    """It runs backward from each number, which is far quicker than trying every label forward."""
    vitals = "|".join(f"(?P<{name}>{label})" for name, label in _LABELS.items())
    analytes = "|".join(map(re.escape, sorted(_analytes_by_label(), key=len, reverse=True)))
    return re.compile(rf"\b(?:{vitals}|(?P<analyte>{analytes})){_LINK}$")


@cache
def _results_of(analyte: str) -> list[tuple[float, float, str]]:
    """The findings of an analyte, each with the values that amount to it, finest first."""
    low, high = CATALOG.analytes[analyte].normal
    results = []
    for finding in CATALOG.findings.values():
        if finding.analyte == analyte and finding.values:
            finer = any(CATALOG.findings[key].analyte == analyte for key in finding.is_a)
            if finding.values[0] > high:
                span = (finding.values[0] if finer else high * 1.000001, float("inf"))
            else:
                span = (float("-inf"), finding.values[1] if finer else low * 0.999999)
            results.append((not finer, *span, finding.id))
    return [result[1:] for result in sorted(results)]


def result_of(analyte: str, value: float) -> str | None:
    """The finding that a laboratory value amounts to, if any."""
    return next((key for low, high, key in _results_of(analyte) if low <= value <= high), None)


def _named(findings: list[str]) -> str:
    return "".join([f"; {CATALOG.findings[key].name}" for key in findings]) + "; "


def _vital(name: str, value: float, age: float) -> str:
    if name == "temperature" and value >= _FAHRENHEIT_FROM:
        value = round((value - 32) / 1.8, 1)
    return _named(findings_of({name: value}, age))


def name_values(text: str, age: float) -> str:
    """The text with each measurement replaced by the name of its finding, or by nothing."""
    if not _DIGIT.search(text):
        return text
    text, pieces, position = text.lower(), [], 0
    for number in re.finditer(rf"(?<![a-z\d.]){_NUMBER}(?:/\d{{1,3}})?", text):
        start = number.start()
        value = float(number["number"].replace(",", ""))
        if label := _labelled().search(text, max(position, start - 44), start):
            if label.lastgroup == "analyte":
                analyte = _analytes_by_label()[label["analyte"]]
                per_thousand = value >= 1000 > CATALOG.analytes[analyte].normal[1] and (
                    "10" in CATALOG.analytes[analyte].unit or "K/" in CATALOG.analytes[analyte].unit
                )
                result = result_of(analyte, value / 1000 if per_thousand else value)
                name = _named([result] if result else [])
            else:
                name = _vital(str(label.lastgroup), value, age)
            # "Low blood pressure 78/40" loses its label, and is named by its value instead.
            pieces += [text[position : label.start()], name]
            position = number.end()
        elif (bare := _BARE.match(text, start)) and start >= position:
            pieces += [text[position:start], _vital(str(bare.lastgroup), value, age)]
            position = bare.end()
    return "".join(pieces) + text[position:]
