"""Time to read hostile input at one and ten times an ordinary long reply.

    python benchmarks/long_input.py

Linear time shows as a ratio near 10. Figures are CPU time, the better of two.
"""

import json
import random
import string
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from medtriage_env import MedTriageAction
from medtriage_env.clinic import reading
from medtriage_env.core.errors import InvalidAction
from medtriage_env.core.replies import MAX_REPLY, read_action

USUAL = 100_000
ANSWER = '{"esi_level": 2}'
Shape = Callable[[int], str]


def repeated(unit: str, before: str = "", after: str = "") -> Shape:
    return lambda size: before + unit * ((size - len(before + after)) // len(unit)) + after


def misspelt(size: int) -> str:
    """Distinct words, new at every call, so that no cache helps."""
    letters = partial(random.choices, string.ascii_lowercase, k=6)
    return " ".join("hypo" + "".join(letters()) for _ in range(size // 11))


def in_reason(text: Shape) -> Shape:
    return lambda size: json.dumps({"esi_level": 2, "triage_reason": text(size - 100)})


REPLIES: dict[str, Shape] = {
    "prose, then the answer": repeated("The patient looks unwell. ", after=ANSWER),
    "repeated braces": repeated("{}", after=ANSWER),
    "opening braces": repeated("{"),
    "repeated objects": repeated('{"a": 1}', before=ANSWER),
    "repeated answers": repeated(ANSWER),
    "nested objects, never closed": repeated('{"a":'),
    "nested objects": lambda size: '{"a":' * (size // 6) + "1" + "}" * (size // 6),
    "nested lists": repeated("[", before='{"esi_level":', after="}"),
    "double quotes": repeated('"', before='{"esi_level":'),
    "single quotes": repeated(" '", before='{"esi_level":'),
    "escaped quotes": repeated('\\"', before='{"esi_level": "'),
    "escaped single quotes": repeated(" \\'", before="{'esi_level': '"),
    "backslashes": repeated("\\", before='{"esi_level": "'),
    "spaces after a brace": repeated(" ", before="{"),
    "spaces after a key": repeated(" ", before='{"esi_level"', after="}"),
    "many digits": repeated("9", before='{"esi_level": ', after="}"),
    "reasoning tags": repeated("<think></think>", after=ANSWER),
    "one endless word": in_reason(repeated("a")),
}
TEXTS: dict[str, Shape] = {
    "a looping phrase": repeated("no fever, chest pain with BP 78/40 and "),
    "one endless word": repeated("a"),
    "many digits": repeated("9"),
    "many numbers": repeated("hr 1 "),
    "one word of a term": repeated("pain "),
    "modifiers": repeated("severe "),
    "negations": repeated("fever absent "),
    "brackets": repeated("("),
    "distinct misspelt words": misspelt,
}
READERS: dict[str, Callable[[str], object]] = {
    "findings": partial(reading.claims, age=40),
    "drugs": reading.ordered_drugs,
}


def read_reply(reply: str) -> None:
    with suppress(InvalidAction):
        read_action(reply, MedTriageAction)


def milliseconds(read: Callable[[str], object], shape: Shape, size: int) -> float:
    times = []
    for _ in range(2):
        text = shape(size)
        start = time.process_time()
        read(text)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def row(name: str, read: Callable[[str], object], shape: Shape) -> None:
    usual, tenfold = (milliseconds(read, shape, size) for size in (USUAL, 10 * USUAL))
    print(
        f"| {name} | {usual:.1f} | {tenfold:.1f} | {tenfold / max(usual, 0.01):.0f} |", flush=True
    )


def main() -> None:
    print("| Input | 100 kB (ms) | 1 MB (ms) | Ratio |\n|---|---|---|---|")
    for name, shape in REPLIES.items():
        row(f"reply: {name}", read_reply, shape)
    for kind, read in READERS.items():
        read("fever")
        for name, shape in TEXTS.items():
            row(f"{kind}: {name}", read, shape)
    refusal = milliseconds(read_reply, repeated("{"), 10 * MAX_REPLY)
    print(f"\nA reply of ten times the limit is refused in {refusal:.2f} ms.")


if __name__ == "__main__":
    main()
