"""What the engine raises, and how it words a mistake."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


class BadRequest(ValueError):
    """An unknown task, split or option, or a value that cannot be used."""


class NoEpisode(RuntimeError):
    """A step before `reset` or after the end."""


class InvalidAction(ValueError):
    """Raised by a task, before it changes anything. The agent reads the message."""


def unknown(what: str, name: object, known: Iterable[str]) -> BadRequest:
    """An error that suggests the near name, or else lists a few."""
    text, names = str(name)[:80], list(known)
    near = get_close_matches(text.lower(), names, n=1)
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    hint = f"Did you mean {near[0]!r}?" if near else f"Choose from: {listed or 'none'}."
    return BadRequest(f"Unknown {what} {text!r}. {hint}")


def describe(error: ValidationError) -> str:
    """The first few faults, by field, without the values that were sent."""
    faults = error.errors(include_url=False, include_input=False)[:4]
    return "; ".join(
        f"{'.'.join(str(part)[:40] for part in fault['loc']) or 'input'}: "
        + fault["msg"].removeprefix("Value error, ")
        for fault in faults
    )
