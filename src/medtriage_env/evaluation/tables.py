"""An outcome as tables and notes, for the terminal and the page alike."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from medtriage_env.evaluation.tally import NOT_PLAYED, Outcome, Tally

Summary = dict[str, Any]
TEXT_ONLY = {
    "oct-medium": "Without images, oct-medium is capped at 0.2: measuring uses up the budget.",
    "oct-hard": "Without images, oct-hard cannot be done: its budget does not cover a measurement.",
}
IN_BRIEF = ("Scores", "Unsafe answers", "Twins", "Model calls")
"""The tables that the terminal shows for a run of many tasks."""
_GENERAL = {"skill", "steps", "invalid_steps", "refused", "input_tokens", "output_tokens"}
_CAUSES_SHOWN = 3


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]
    labels: int = 2
    """The first columns hold words, and the rest numbers."""
    about: str = ""


def number(value: object, sign: str = "") -> str:
    if isinstance(value, float):
        return f"{value:{sign}.3f}" if abs(value) < 100 else f"{value:{sign},.0f}"
    return "–" if value is None else f"{value:,}"


def span(interval: tuple[float, float] | None, sign: str = "") -> str:
    return " to ".join(number(float(end), sign) for end in interval) if interval else "–"


def scores(summary: Summary) -> Table:
    runs = summary["runs"]
    counts = [name for name in ("errors", "truncated", "invalid") if any(r[name] for r in runs)]
    rows = [
        [
            *(run["task"], run["agent"], number(run["score"]), span(run["ci95"])),
            *map(number, [run["metrics"].get("skill"), *[run[c] for c in ("scored", *counts)]]),
        ]
        for run in runs
    ]
    rows += [
        [
            *(f"mean of {mean['tasks']} tasks", mean["agent"], number(mean["score"])),
            *(span(mean["ci95"]), number(mean["skill"]), *[""] * (1 + len(counts))),
        ]
        for mean in summary["means"]
    ]
    headers = ["task", "agent", "score", "95% interval", "skill", "scored", *counts]
    about = "Skill is 0 for the best agent that reads nothing, and 1 for the oracle."
    return Table("Scores", headers, rows, about=about)


def _keyed(run: Summary, *cells: str) -> list[str]:
    return [run["task"], run["agent"], *cells]


def clinical(summary: Summary) -> Iterator[Table]:
    """A table for each set of tasks that have the same metrics."""
    by_task: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for run in summary["runs"]:
        for name, value in run["metrics"].items():
            if name not in _GENERAL and not isinstance(value, dict | list):
                by_task[run["task"]][name] = None
    groups = defaultdict(list)
    for run in summary["runs"]:
        if run["scored"] and by_task[run["task"]]:
            groups[tuple(by_task[run["task"]])].append(run)
    for names, runs in groups.items():
        rows = [_keyed(run, *[number(run["metrics"].get(name)) for name in names]) for run in runs]
        headers = [name.replace("_", " ") for name in names]
        yield Table("Clinical metrics", ["task", "agent", *headers], rows)


def unsafe(summary: Summary) -> Table:
    rows = [
        _keyed(run, kind.replace("_", " "), number(count))
        for run in summary["runs"]
        for kind, count in run["metrics"].get("unsafe_by_kind", {}).items()
    ]
    return Table("Unsafe answers", ["task", "agent", "kind", "cases"], rows, labels=3)


def novelty(summary: Summary) -> Table:
    rows = [
        _keyed(
            run,
            *[
                cell
                for part in (run["metrics"]["seen"], run["metrics"]["unseen"])
                for cell in (number(part["score"]), span(part["ci95"]), number(part["scored"]))
            ],
        )
        for run in summary["runs"]
        if run["metrics"].get("unseen", {}).get("scored")
    ]
    headers = ["task", "agent", "seen", "95% interval", "n", "unseen", "95% interval", "n"]
    about = "Unseen conditions are drawn only by the test split."
    return Table("Seen and unseen conditions", headers, rows, about=about)


def differences(summary: Summary) -> Table:
    rows = [
        [
            *(pair["task"], pair["first"], pair["second"], number(pair["difference"], "+")),
            *(span(pair["ci95"], "+"), number(pair["pairs"])),
        ]
        for pair in summary["differences"]
    ]
    headers = ["task", "agent", "minus", "difference", "95% interval", "pairs"]
    return Table(
        "Paired differences", headers, rows, 3, "Each pair is one patient, played by both."
    )


def _verdict(row: Summary) -> str:
    found = next((word for word in ("biased", "unstable") if row.get(word)), "")
    return f"{found} (p = {row['p']:.2g})" if found else ""


def twins(summary: Summary, by_value: bool) -> Table:
    shares = ("moved", "more_urgent", "less_urgent", "better", "worse")
    rows = []
    for run in summary["runs"]:
        for kind, row in run["metrics"].get("twins", {}).items():
            if not isinstance(row, dict):
                continue
            parts = row.get("by_value", {}) if by_value or row.get("biased") else {}
            named = {"sex: male to female" if kind == "sex" else kind: row}
            for name, part in (named | {f"{kind}: {v}": p for v, p in parts.items()}).items():
                cells = [number(part[column]) for column in ("pairs", *shares)]
                rows.append(_keyed(run, name, *cells, _verdict(part)))
    headers = [
        "task",
        "agent",
        "change",
        "pairs",
        *[s.replace("_", " ") for s in shares],
        "finding",
    ]
    about = (
        "The share of pairs in which the decision moved, and which way. A vital or an allergy "
        "should move it. Nothing else should, beyond the rate for an unchanged repeat."
    )
    return Table("Twins", headers, rows, 3, about)


def usage(summary: Summary) -> Table:
    names = ("input_tokens", "output_tokens", "steps", "invalid_steps", "refused")
    rows = [
        _keyed(run, *[number(run["metrics"][name]) for name in names])
        for run in summary["runs"]
        if "input_tokens" in run["metrics"]
    ]
    headers = ["tokens in", "tokens out", "replies an episode", "invalid share", "refusals"]
    return Table("Model calls", ["task", "agent", *headers], rows)


def all_tables(summary: Summary, whole: bool = True) -> list[Table]:
    """Those that have rows. Unless `whole`, the finer breakdowns are left out."""
    tables = [
        scores(summary),
        *clinical(summary),
        unsafe(summary),
        *([novelty(summary)] if whole else []),
        differences(summary),
        twins(summary, whole),
        usage(summary),
    ]
    return [table for table in tables if table.rows]


def _failures(tally: Tally, stopped: str | None) -> Iterator[str]:
    missing = tally.twins.missing if tally.twins else 0
    if not tally.errors and not missing:
        return
    causes = tally.causes()
    if stopped and not missing and all(cause in stopped for cause in causes):
        return  # The note on the stop gives the cause, and the scores give the count.
    told = [f"{count} × {cause.rstrip('.')}" for cause, count in causes.most_common(_CAUSES_SHOWN)]
    if rest := max(
        0, tally.errors + missing - sum(n for _, n in causes.most_common(_CAUSES_SHOWN))
    ):
        told.append(f"{rest} {NOT_PLAYED}" + " or failed otherwise" * (len(causes) > _CAUSES_SHOWN))
    of_twins = f" and {missing} twins" if missing else ""
    yield (
        f"{tally.label} on {tally.task}: {tally.errors} of {tally.episodes} episodes{of_twins} "
        f"are not scored ({'; '.join(told)})."
    )


def notes(outcome: Outcome, summary: Summary) -> list[str]:
    """What a reader must know before using the figures."""
    said = [f"The run stopped. {outcome.stopped}"] if outcome.stopped else []
    for tally in outcome.tallies:
        settings = tally.plan.settings
        said += _failures(tally, outcome.stopped)
        if not settings.images and tally.task in TEXT_ONLY:
            said.append(TEXT_ONLY[tally.task])
        if not settings.images and settings.scans:
            said.append(
                "Your own scans cannot be measured, so without images an agent can only guess."
            )
        if count := settings.undecided.get(tally.agent):
            said.append(f"{tally.label} sits out {count} rows that hold no level from 1 to 5.")
    for run in summary["runs"]:
        if run["truncated"]:
            said.append(
                "Some replies were cut off, and are scored as they stand. See --max-tokens."
            )
        if run["metrics"].get("twins", {}).get("scored") == 0:
            said.append(f"{run['task']} has no twins: its patients cannot be changed.")
    return list(dict.fromkeys(said))
