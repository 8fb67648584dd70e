"""The report's figures, as inline SVG and tables."""

from collections.abc import Sequence
from typing import Any

from medtriage_env.evaluation.markup import Markup, tag
from medtriage_env.evaluation.tables import number, span
from medtriage_env.evaluation.tally import BINS, Tally

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_LEFT, _WIDTH, _ROW = 180, 700, 14


def colours(tallies: Sequence[Tally]) -> dict[str, str]:
    labels = dict.fromkeys(tally.label for tally in tallies)
    return {label: _COLOURS[index % len(_COLOURS)] for index, label in enumerate(labels)}


def _x(score: float) -> float:
    return round(_LEFT + score * _WIDTH, 1)


def _svg(width: float, height: float, title: str, *shapes: Any) -> Markup:
    return tag("svg", shapes, viewBox=f"0 0 {width} {height}", role="img", aria_label=title)


def key(mark: str, name: str, colour: str | None = None) -> Markup:
    return tag("span", tag("b", mark, style=colour and f"color:{colour}"), f" {name}", class_="key")


def _task_rows(tallies: Sequence[Tally], top: int, palette: dict[str, str]) -> list[Markup]:
    height = _ROW * len(tallies) + 6
    shapes = [tag("text", tallies[0].task, x=_LEFT - 12, y=top + height / 2 + 4, text_anchor="end")]
    if known := next(filter(None, (tally.baseline() for tally in tallies)), None):
        left, right, expert = _x(known.uninformed), _x(known.oracle), _x(known.expert)
        about = f"No skill {known.uninformed:.3f}, oracle {known.oracle:.3f}"
        band = {"x": left, "y": top, "width": round(right - left, 1), "height": height}
        shapes.append(tag("rect", tag("title", about), **band, class_="band"))
        shapes.append(tag("line", x1=expert, x2=expert, y1=top, y2=top + height, class_="expert"))
    for row, tally in enumerate(tallies):
        score, interval, y = tally.score.value, tally.score.interval(), top + 10 + row * _ROW
        if score is not None and interval:
            low, high = map(_x, interval)
            marks = (
                tag("title", f"{tally.label}: {number(score)} ({span(interval)})"),
                tag("line", x1=low, x2=high, y1=y, y2=y, stroke_width=2),
                tag("circle", cx=_x(score), cy=y, r=4),
            )
            shapes.append(tag("g", marks, fill=palette[tally.label], stroke=palette[tally.label]))
    return shapes


def score_plot(tallies: Sequence[Tally]) -> Markup:
    """Each agent's score and interval, over the range from no skill to the oracle."""
    palette, shapes, top = colours(tallies), [], 4
    for task in dict.fromkeys(tally.task for tally in tallies):
        own = [tally for tally in tallies if tally.task == task]
        shapes += _task_rows(own, top, palette)
        top += _ROW * len(own) + 16
    grid = [
        (
            tag("line", x1=_x(tick / 5), x2=_x(tick / 5), y1=0, y2=top, class_="grid"),
            tag("text", f"{tick / 5:g}", x=_x(tick / 5), y=top + 16, text_anchor="middle"),
        )
        for tick in range(6)
    ]
    keys = [key("●", label, colour) for label, colour in palette.items()]
    if any(tally.baseline() for tally in tallies):
        keys += [
            key("▒", "from the best uninformed shortcut to the oracle"),
            key("|", "built-in expert"),
        ]
    figure = _svg(_LEFT + _WIDTH + 20, top + 22, "Scores with 95% intervals", grid, shapes)
    return tag("figure", figure, tag("figcaption", keys))


def histogram(tally: Tally, colour: str) -> Markup:
    step, tall, tallest = 30, 100, max(tally.histogram) or 1
    shapes = []
    for index, count in enumerate(tally.histogram):
        x, height = 10 + index * step, round(tall * count / tallest, 1)
        y = round(18 + tall - height, 1)
        shapes.append(tag("rect", x=x + 1, y=y, width=step - 2, height=height, fill=colour))
        if count:
            label = f"{count}" if count < 10_000 else f"{count // 1000}k"
            shapes.append(tag("text", label, x=x + step / 2, y=y - 4, text_anchor="middle"))
    axis = [
        tag("text", f"{tick:g}", x=10 + tick * step * BINS, y=tall + 36, text_anchor="middle")
        for tick in (0, 0.5, 1)
    ]
    floor = tag("line", x1=10, x2=10 + step * BINS, y1=tall + 18, y2=tall + 18, class_="grid")
    figure = _svg(20 + step * BINS, tall + 42, "Episodes by score", floor, shapes, axis)
    return tag("figure", figure, tag("figcaption", "Episodes by score"), class_="small")


def confusion(metrics: dict[str, Any]) -> Markup | None:
    if "confusion" not in metrics:
        return None
    labels, ordered = list(map(str, metrics["confusion_labels"])), "under_triage" in metrics
    rows = [tag("tr", [tag("th", label) for label in ("", *labels, "none")])]
    for true, label in enumerate(labels):
        counts = [*metrics["confusion"][true], metrics["confusion_unanswered"][true]]
        cells = []
        for given, count in enumerate(counts):
            hue = "0,158,115" if given == true else "213,94,0"
            hue = "0,114,178" if ordered and given < true else hue
            shade = (
                f"background:rgba({hue},{0.1 + 0.6 * count / sum(counts):.2f})" if count else None
            )
            cells.append(tag("td", str(count or ""), style=shade))
        rows.append(tag("tr", tag("th", label), cells))
    about = "Rows are true, columns given." + " Right of the diagonal is under-triage." * ordered
    return tag(
        "figure", tag("table", rows, class_="matrix"), tag("figcaption", about), class_="small"
    )


def scan(
    url: str, size: Sequence[int], true: Sequence[float] | None, given: Sequence[float] | None
) -> Markup:
    """A scan with the true box and the agent's. Each is x1, y1, x2, y2."""
    shapes = [tag("image", href=url, width=size[0], height=size[1])]
    for kind, box in (("true", true), ("given", given)):
        if box:
            x1, y1, x2, y2 = box
            shapes.append(tag("rect", x=x1, y=y1, width=x2 - x1, height=y2 - y1, class_=kind))
    keys = [
        key("▭", "true box" if true else "no true box", "#00b878"),
        key("▭", "the agent's box (dashed)" if given else "the agent gave no box", "#ff8c1a"),
    ]
    figure = _svg(size[0], size[1], "The scan", shapes)
    return tag("figure", figure, tag("figcaption", keys), class_="scan")
