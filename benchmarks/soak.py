"""Load and soak runs against `medtriage serve`. Any lost episode or wrong reward ends a run.

python benchmarks/soak.py load [--episodes 5000]
python benchmarks/soak.py soak [--episodes 1000000] [--minutes 60]
python benchmarks/soak.py replies [--repeats 10]
"""

import argparse
import asyncio
import sys
import time
from collections import Counter
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

import uvloop
from traffic import OURS, OverHttp, OverSocket, Refused, allow_many_files, answer, running

from medtriage_env import make

SOCKETS, HTTP_CONNECTIONS = 56, 8
ABANDON_EVERY = 10
CHECK_EVERY = 101
READINGS = 20
REPLY_SIZES = (100_000, 1_000_000, 5_000_000)
RUNAWAY_REPLIES = {
    "Opening braces": "{",
    "Objects never closed": '{"a":',
    "Small objects": '{"a":1}',
    "One endless word": "a",
    "A looping phrase": "The patient has chest pain and ",
}

Figures = list[tuple[str, Any]]
_env = make("vital-triage")


def _check(seed: int, reply: dict[str, Any]) -> None:
    _env.reset(seed=seed)
    expected = _env.step(answer(seed)).result
    if reply["observation"]["result"] != expected.model_dump(mode="json"):
        raise RuntimeError(f"Seed {seed} was graded otherwise than in process.")


async def _refusal(request: Awaitable[Any]) -> Any:
    try:
        await request
    except Refused as refused:
        return refused.args[0]
    raise RuntimeError("A request past the capacity was served.")


async def load(episodes: int, workers: int = 1) -> Figures:
    """Fill the server over both protocols, go past its capacity, then finish every episode."""
    limits = ["--max-connections", str(episodes), "--max-episodes", str(episodes)]
    with running(OURS, *limits, "--workers", str(workers)) as server:
        lines = [await OverHttp.open(server.port) for _ in range(HTTP_CONNECTIONS)]
        ids = []
        for seed in range(episodes):
            ids.append((await lines[seed % len(lines)].reset(seed))["episode_id"])
        before = server.resident_bytes()
        sockets = await asyncio.gather(*(OverSocket.open(server.port) for _ in range(episodes)))
        await asyncio.gather(*(socket.reset(seed) for seed, socket in enumerate(sockets)))
        figures = [
            ("Open at once", f"{episodes} over WebSocket and {episodes} over HTTP"),
            ("Resident MB, HTTP episodes open", round(before / 1e6)),
            ("Resident MB, all open", round(server.resident_bytes() / 1e6)),
            ("One more over HTTP", await _refusal(lines[0].reset(0))),
        ]
        if workers == 1:  # Each worker has its own capacity for sockets.
            extra = await OverSocket.open(server.port)
            figures.append(("One more over WebSocket", await _refusal(extra.receive())))
        replies = await asyncio.gather(*(s.step(answer(seed)) for seed, s in enumerate(sockets)))
        for seed, episode_id in enumerate(ids):
            line = lines[(seed + 1) % len(lines)]
            line.episode_id = episode_id
            _check(seed, await line.step(answer(seed)))
            _check(seed, replies[seed])
        for player in (*sockets, *lines):
            player.cut()
        return [*figures, ("Finished with the result that they have in process", 2 * episodes)]


async def soak(episodes: int, minutes: float = 60) -> Figures:
    """Play under default settings, abandon a tenth, and read the server's memory on the way."""
    seeds, deadline = iter(range(1, episodes + 1)), time.monotonic() + 60 * minutes
    tally: Counter[str] = Counter()
    figures: Figures = []

    async def play(kind: type[OverSocket | OverHttp]) -> None:
        player = await kind.open(server.port)
        for seed in seeds:
            await player.reset(seed)
            if seed % ABANDON_EVERY:
                reply = await player.step(answer(seed))
                if not reply["done"]:
                    raise RuntimeError(f"Seed {seed} did not end.")
                if seed % CHECK_EVERY == 0:
                    _check(seed, reply)
                tally[f"Finished {kind.__name__}"] += 1
            else:
                tally[f"Abandoned {kind.__name__}"] += 1
                if seed % ABANDON_EVERY**2 == 0:
                    player.cut()
                    tally["Connections cut"] += 1
                    player = await kind.open(server.port)
            if seed % max(episodes // READINGS, 1) == 0:
                figures.append(
                    (f"Resident MB at {seed:,}", round(server.resident_bytes() / 1e6, 1))
                )
                print(*figures[-1], sep=": ", file=sys.stderr)
            if time.monotonic() > deadline:
                break
        player.cut()

    with running(OURS) as server:
        await asyncio.gather(*map(play, [OverSocket] * SOCKETS + [OverHttp] * HTTP_CONNECTIONS))
        return [
            *figures,
            *sorted(tally.items()),
            ("Server CPU seconds", round(server.cpu_seconds())),
        ]


async def replies(repeats: int) -> Figures:
    """The server's CPU for a step whose raw reply is long, ten times that, and too long."""
    ending, figures = ' {"esi_level": 2}', []
    with running(OURS) as server:
        player = await OverSocket.open(server.port)
        for name, piece in RUNAWAY_REPLIES.items():
            costs = []
            for size in REPLY_SIZES:
                action = {"message": (piece * (size // len(piece)))[: size - len(ending)] + ending}
                before = server.cpu_seconds()
                for seed in range(repeats):
                    await player.reset(seed)
                    with suppress(Refused):
                        await player.step(action)
                costs.append(f"{(server.cpu_seconds() - before) / repeats * 1e3:.0f}")
            figures.append((f"{name}, ms at {REPLY_SIZES} characters", ", ".join(costs)))
        player.cut()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    runs = parser.add_subparsers(required=True)
    loading, soaking = runs.add_parser("load"), runs.add_parser("soak")
    loading.set_defaults(run=load)
    loading.add_argument("--episodes", type=int, default=5000)
    loading.add_argument("--workers", type=int, default=1)
    soaking.set_defaults(run=soak)
    soaking.add_argument("--episodes", type=int, default=1_000_000)
    soaking.add_argument("--minutes", type=float, default=60, help="Stop after this long.")
    replying = runs.add_parser("replies")
    replying.set_defaults(run=replies)
    replying.add_argument("--repeats", type=int, default=10)
    arguments = vars(parser.parse_args())
    allow_many_files()
    for name, value in uvloop.run(arguments.pop("run")(**arguments)):
        print(f"{name}: {value}")


if __name__ == "__main__":
    main()
