"""Options that several commands take."""

from typing import Annotated, Any

import typer


def option(
    about: str, *names: str, default: str | None = None, panel: str | None = None, **rules: Any
) -> Any:
    """`default` describes what leaving the option out means."""
    return typer.Option(
        *names, help=about, show_default=default or True, rich_help_panel=panel, **rules
    )


Tasks = Annotated[
    list[str] | None, option("Repeat it for several.", default="every task", metavar="ID")
]
Episodes = Annotated[
    int | None, option("Of each task.", "-n", "--episodes", default="100", min=1, metavar="N")
]
SplitName = Annotated[str, option("train, validation or test.", metavar="NAME")]
Seed = Annotated[int, option("The first seed.", min=0, metavar="N")]
NoImages = Annotated[bool, option("Leave scans out, for a text-only model.", "--no-images")]
Ray = Annotated[str | None, option("Spread the work over a Ray cluster.", metavar="ADDRESS")]
