"""Importing optional dependencies."""

from importlib import import_module
from types import ModuleType


class MissingExtra(ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'This needs {error.name}. In a clone of MedTriage, run: pip install ".[{extra}]"'
        ) from error
