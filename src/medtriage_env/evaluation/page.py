"""The HTML report: one file, with no script and nothing to fetch."""

import json
from collections.abc import Iterator
from importlib.metadata import version
from importlib.resources import files

from medtriage_env.core.task import Move
from medtriage_env.evaluation import plots, tables
from medtriage_env.evaluation.clinical import is_unsafe
from medtriage_env.evaluation.decisions import final_move
from medtriage_env.evaluation.markup import Content, Markup, join, tag
from medtriage_env.evaluation.records import Record, Turn
from medtriage_env.evaluation.replay import can_replay, replay
from medtriage_env.evaluation.tables import Table, number
from medtriage_env.evaluation.tally import Outcome, Tally
from medtriage_env.protocol import DISTRIBUTION
from medtriage_env.retina.findings import Box
from medtriage_env.tasks.eye.parameters import Submission, box_in_scan, read_parameters

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LONGEST_TEXT = 6000
_TURNS_SHOWN = 8
_NOTES_OPEN = 8


def _table(table: Table) -> Markup:
    def row(kind: str, cells: list[str]) -> Markup:
        return tag(
            "tr",
            [tag(kind, c, class_=None if i < table.labels else "n") for i, c in enumerate(cells)],
        )

    body = tag("table", row("th", table.headers), [row("td", cells) for cells in table.rows])
    return join(
        [tag("div", body, class_="scroll"), table.about and tag("p", table.about, class_="about")]
    )


def _said(who: str, text: str, kind: str | None = None) -> Markup:
    if len(text) > _LONGEST_TEXT:
        half = _LONGEST_TEXT // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"
    return join([tag("h5", who), tag("pre", text, class_=kind)])


def _json(move: Move) -> str:
    return json.dumps(move, ensure_ascii=False)


def _turn(turn: Turn, is_last: bool) -> Iterator[Markup]:
    reply = turn.reply
    if reply and reply.reasoning:
        yield tag("details", tag("summary", "Its reasoning"), _said("", reply.reasoning))
    remark = " (cut off)" * reply.truncated + " (refused)" * reply.refused if reply else ""
    yield _said(f"Reply{remark}", reply.text if reply else _json(turn.move or {}), "reply")
    if turn.invalid:
        yield _said("Invalid", turn.invalid, "invalid")
    elif not is_last:
        yield _said("Shown", turn.shown)


def _transcript(turns: list[Turn]) -> Content:
    told = [list(_turn(turn, turn is turns[-1])) for turn in turns]
    if len(told) <= _TURNS_SHOWN:
        return told
    earlier = told[: -_TURNS_SHOWN // 2]
    summary = tag("summary", f"The first {len(earlier)} steps")
    return [tag("details", summary, earlier), told[len(earlier) :]]


def _box(move: Move | None, size: list[int]) -> Box | None:
    try:
        corners = read_parameters(
            Submission, (move or {}).get("parameters", {})
        ).heatmap_coordinates
        return box_in_scan(corners, (size[0], size[1]))
    except ValueError:
        return None


def _scan(tally: Tally, record: Record) -> Markup | None:
    if not record.result or not can_replay(tally.plan, record.task):
        return None
    seen = next((each for each in replay(tally.plan, record) if each.images()), None)
    if seen is None or not (size := getattr(seen, "image_size", None)):
        return None
    true, given = _box(record.result.answer, size), _box(final_move(record), size)
    return plots.scan(seen.images()[0], size, true, given)


def _episode(tally: Tally, record: Record, is_first: bool) -> Markup:
    result, own = record.result, tally.plan.own
    assert result
    name = f"{own.names[record.seed]} (seed {record.seed})" if own else f"Seed {record.seed}"
    flags = [
        tag("span", flag.replace("_", " "), class_="flag unsafe" if is_unsafe(result) else "flag")
        for flag in result.flags
    ]
    chart = [
        _said("Instruction and chart", record.opening),
        _scan(tally, record),
        _said("Right answer", f"{_json(result.answer)}\n\n{result.explanation}", "right"),
    ]
    return tag(
        "details",
        tag("summary", f"{name}: {number(float(result.score))} ", flags),
        tag("div", tag("div", chart), tag("div", _transcript(record.turns)), class_="pair"),
        open="" if is_first else None,
        class_="episode",
    )


def _run(tally: Tally, run: tables.Summary, colour: str, is_open: bool) -> Markup:
    title = f"{tally.task} · {tally.label} · {number(run['score'])}"
    figures = [plots.histogram(tally, colour), plots.confusion(run["metrics"])]
    episodes = [_episode(tally, record, record is tally.worst[0]) for record in tally.worst]
    return tag(
        "details",
        tag("summary", title),
        tag("div", figures, class_="figures"),
        tag("h4", "The worst episodes, unsafe ones first"),
        episodes,
        open="" if is_open else None,
        class_="run",
    )


def _baselines(outcome: Outcome) -> Table:
    names = ("constant", "uninformed", "expert", "oracle")
    found = {tally.task: known for tally in outcome.tallies if (known := tally.baseline())}
    rows = [[task, *[number(getattr(known, n)) for n in names]] for task, known in found.items()]
    about = "From the shortcut audit, on the validation split. Uninformed is the best shortcut."
    return Table("Baselines", ["task", *names], rows, 1, about)


def _settings(outcome: Outcome) -> Iterator[Markup]:
    for plan in {id(tally.plan): tally.plan for tally in outcome.tallies}.values():
        # The report may be passed on, and a path can name its owner.
        hidden = {"cases": {"path"}, "scans": True}
        shown = plan.settings.model_dump(exclude=hidden, exclude_defaults=True)  # type: ignore[arg-type]
        yield tag(
            "pre", "\n".join(f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in shown.items())
        )


def _notes(warnings: list[str], remarks: list[str]) -> Content:
    shown, rest = [*warnings, *remarks[:_NOTES_OPEN]], remarks[_NOTES_OPEN:]
    more = rest and tag("details", tag("summary", f"{len(rest)} more"), [tag("p", n) for n in rest])
    return shown and tag("aside", [tag("p", note) for note in shown], more)


def render(outcome: Outcome) -> str:
    summary, palette = outcome.summary(), plots.colours(outcome.tallies)
    scores, *others = tables.all_tables(summary)
    sections: list[Content] = []
    title = None
    for table in (scores, _baselines(outcome), *others):
        if table.rows:
            sections += [tag("h2", table.title) if table.title != title else None, _table(table)]
            title = table.title
    scored = [
        pair for pair in zip(outcome.tallies, summary["runs"], strict=True) if pair[1]["scored"]
    ]
    runs = [_run(tally, run, palette[tally.label], len(scored) <= 3) for tally, run in scored]
    style = Markup(files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"MedTriage: {', '.join(palette)}"),
        tag("style", style),
    )
    body = (
        tag("h1", "MedTriage report"),
        tag(
            "p",
            f"MedTriage {version(DISTRIBUTION)}. For research, not for patient care.",
            class_="about",
        ),
        _notes(tables.notes(outcome, summary), outcome.notes),
        plots.score_plot(outcome.tallies),
        sections,
        tag("h2", "Each run"),
        runs,
        tag("h2", "Settings"),
        _settings(outcome),
    )
    return "<!doctype html>\n" + tag("html", tag("head", head), tag("body", body), lang="en")
