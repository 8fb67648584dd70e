"""Turning a fuzzer's bytes into text that gets past a reader's first regular expression."""

from collections.abc import Sequence


def text_from(data: bytes, pieces: Sequence[str]) -> str:
    """ASCII bytes stand for themselves, and each other byte for one of the pieces."""
    return "".join(chr(byte) if byte < 128 else pieces[byte % len(pieces)] for byte in data)
