"""Our server on real `vital-triage` episodes, beside a stock OpenEnv server that does nothing.

python benchmarks/served.py [--seconds 3] [--rounds 3]

It needs the extra `bench`. Each figure is the median of rounds that take turns
between the two servers. On a busy machine, trust the server's CPU time over the rate.
"""

import argparse
import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import distribution
from itertools import count, islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import uvloop
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from rich.console import Console
from rich.table import Table
from traffic import (
    BARE,
    OURS,
    STOCK,
    OverHttp,
    OverSocket,
    Server,
    allow_many_files,
    answer,
    running,
)

import medtriage_env
from medtriage_env.client import MedTriageEnv
from medtriage_env.protocol import DISTRIBUTION

CONNECTIONS = 64
HELD_CONNECTIONS = 1000
WARM_EPISODES = 2000

Opener = Callable[[int], Awaitable[Any]]
_seeds = count(secrets.randbits(40))


class Row(NamedTuple):
    measure: str
    unit: str
    ours: float
    peer: float
    more_is_better: bool

    @property
    def times_better(self) -> float:
        return self.ours / self.peer if self.more_is_better else self.peer / self.ours


async def _our_client(port: int) -> MedTriageEnv:
    return await MedTriageEnv(f"http://127.0.0.1:{port}").connect()


async def _their_client(port: int) -> Any:
    from openenv.core import GenericEnvClient

    return await GenericEnvClient(base_url=f"http://127.0.0.1:{port}").connect()


_deflating = partial(OverSocket.open, compression="deflate")
# Our server, how it is reached, and how the stock one is.
INTERFACES: dict[str, tuple[list[str], Opener, Opener]] = {
    "WebSocket": (OURS, OverSocket.open, OverSocket.open),
    "WebSocket, our task does nothing too": (BARE, OverSocket.open, OverSocket.open),
    "HTTP": (OURS, OverHttp.open, OverHttp.open),
    "Each server's own client": (OURS, _our_client, _their_client),
}


async def _throughput(server: Server, opener: Opener, seconds: float) -> tuple[float, float]:
    """Requests a second, and microseconds of the server's CPU for each."""

    async def play(player: Any, until: float) -> int:
        requests = 0
        while time.monotonic() < until:
            seed = next(_seeds)
            await player.reset(seed=seed)
            reply = await player.step(answer(seed))
            if not (reply["done"] if isinstance(reply, dict) else reply.done):
                raise RuntimeError("An answer did not end its episode.")
            requests += 2
        return requests

    players = [await opener(server.port) for _ in range(CONNECTIONS)]
    await asyncio.gather(*(play(player, time.monotonic() + seconds / 3) for player in players))
    began, cpu = time.monotonic(), server.cpu_seconds()
    requests = sum(await asyncio.gather(*(play(player, began + seconds) for player in players)))
    figures = requests / (time.monotonic() - began), (server.cpu_seconds() - cpu) / requests * 1e6
    for player in players:
        player.cut() if hasattr(player, "cut") else await player.close()
    return figures


async def _warm_up(server: Server) -> None:
    """The catalog's caches fill over the first episodes, however long those take."""
    player = await OverSocket.open(server.port)
    for seed in islice(_seeds, WARM_EPISODES):
        await player.reset(seed)
        await player.step(answer(seed))
    player.cut()


async def _open_episodes(server: Server, number: int, opener: Opener) -> list[OverSocket]:
    held = [await opener(server.port) for _ in range(number)]
    for player in held:
        await player.reset(next(_seeds))
    return held


async def _footprint(command: list[str], opener: Opener) -> tuple[float, float, float]:
    """Seconds to the first graded answer, by the clock and in CPU; then kB for each connection."""
    began = time.monotonic()
    with running(command) as server:
        (first,) = await _open_episodes(server, 1, opener)
        await first.step(answer(0))
        started = time.monotonic() - began, server.cpu_seconds()
        await _warm_up(server)
        before = server.resident_bytes()
        held = await _open_episodes(server, HELD_CONNECTIONS, opener)
        each = (server.resident_bytes() - before) / HELD_CONNECTIONS / 1e3
        for player in (first, *held):
            player.cut()
    return (*started, each)


def installed_megabytes(name: str) -> float:
    """The files of a distribution and of all that it requires, without compiled bytecode."""
    seen, files, wanted = set(), set(), [(name, "")]
    while wanted:
        name, extra = wanted.pop()
        if (canonicalize_name(name), extra) in seen:
            continue
        seen.add((canonicalize_name(name), extra))
        found = distribution(name)
        files.update(file.locate() for file in found.files or ())
        if name == DISTRIBUTION:  # An editable install lists none of its own files.
            files.update(Path(medtriage_env.__file__).parent.rglob("*"))
        for need in map(Requirement, found.requires or ()):
            if not need.marker or need.marker.evaluate({"extra": extra}):
                wanted += [(need.name, each) for each in ("", *need.extras)]
    return sum(f.stat().st_size for f in files if f.is_file() and f.suffix != ".pyc") / 1e6


async def _in_turns(rounds: int, *measures: Callable[[], Awaitable[Any]]) -> list[list[float]]:
    """For each figure that the measures give, the median of each measure."""
    taken = [[await measure() for measure in measures] for _ in range(rounds)]
    figures = range(len(taken[0][0]))
    return [[median(t[m][f] for t in taken) for m in range(len(measures))] for f in figures]


async def _rows(seconds: float, rounds: int) -> list[Row]:
    found = []
    with running(STOCK) as stock:
        for name, (command, to_ours, to_stock) in INTERFACES.items():
            with running(command) as ours:
                await asyncio.gather(_warm_up(ours), _warm_up(stock))
                rate, cpu = await _in_turns(
                    rounds,
                    partial(_throughput, ours, to_ours, seconds),
                    partial(_throughput, stock, to_stock, seconds),
                )
            found.append(Row(f"{name}: requests", "a second", *rate, True))
            found.append(Row(f"{name}: server CPU", "µs a request", *cpu, False))
    # OpenEnv's own client offers compression, so its server's connections hold zlib's state.
    clock, cpu, memory = await _in_turns(
        rounds, partial(_footprint, OURS, _deflating), partial(_footprint, STOCK, _deflating)
    )
    sizes = installed_megabytes(DISTRIBUTION), installed_megabytes("openenv")
    return [
        *found,
        Row("Memory of an open connection", "kB", *memory, False),
        Row("Start to first answer", "s", *clock, False),
        Row("Start to first answer: CPU", "s", *cpu, False),
        Row("Installed size", "MB", *sizes, False),
    ]


def rows(seconds: float = 3, rounds: int = 3) -> list[Row]:
    allow_many_files()
    return uvloop.run(_rows(seconds, rounds))


def table(measured: list[Row]) -> Table:
    found = Table("Measure", "Unit", "MedTriage", "Stock OpenEnv", "Times better")
    for row in measured:
        figures = (f"{n:,.0f}" if n >= 20 else f"{n:.2f}" for n in (row.ours, row.peer))
        found.add_row(row.measure, row.unit, *figures, f"{row.times_better:.1f}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    Console(width=110).print(table(rows(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
