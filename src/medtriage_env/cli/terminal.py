"""What the commands print. Users' and models' text is never read as markup or as control codes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from medtriage_env.evaluation.tables import Table

BAD_INPUT = 2
_NOTES_SHOWN = 25


def printable(text: str) -> str:
    return "".join([letter if letter.isprintable() else " " for letter in text])


def say(text: str) -> None:
    typer.echo(printable(text), err=True)


def say_all(notes: list[str]) -> None:
    for note in notes[:_NOTES_SHOWN]:
        say(note)
    if len(notes) > _NOTES_SHOWN:
        say(f"And {len(notes) - _NOTES_SHOWN} more. With --out, the report lists them all.")


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one line and no traceback, if the fault is in the input or the machine."""
    from medtriage_env.core.errors import BadRequest
    from medtriage_env.core.extras import MissingExtra

    try:
        yield
    except BrokenPipeError:
        raise
    except (BadRequest, MissingExtra, OSError) as error:
        say(f"Error: {error}")
        raise typer.Exit(BAD_INPUT) from None


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], None] | None]:
    """A bar on standard error, if that is a terminal. Gives the function that moves it."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:
        yield None
        return
    columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as shown:
        bar = shown.add_task("", total=total)
        yield lambda done: shown.update(bar, completed=done)


def _lines(table: "Table") -> list[str]:
    """Cells are never cut or wrapped, though a header may take a line for each of its words."""
    rows = [[printable(cell) for cell in row] for row in table.rows]
    widths = [max(len(row[index]) for row in rows) for index in range(len(table.headers))]
    stacks = [
        [header] if len(header) <= max(width, 8) else header.rsplit(" ", 1)
        for header, width in zip(table.headers, widths, strict=True)
    ]
    widths = [max(width, *map(len, stack)) for width, stack in zip(widths, stacks, strict=True)]
    height = max(map(len, stacks))
    heads = zip(*[[""] * (height - len(stack)) + stack for stack in stacks], strict=True)
    return [
        "  ".join(
            cell.ljust(width) if index < table.labels else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (*heads, ["-" * width for width in widths], *rows)
    ]


def print_tables(tables: Iterable["Table"]) -> None:
    title = None
    for table in tables:
        if table.title != title:
            typer.secho(title := table.title, bold=True)
        typer.echo("\n".join(_lines(table)).replace("–", "-") + "\n")
