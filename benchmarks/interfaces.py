"""Episodes a second of every task through each interface, with one caller and one worker.

python benchmarks/interfaces.py [--task T]...

`eval` plays the constant agent and `sample` only resets. The rest replay the expert's actions.
"""

import argparse
import asyncio
import secrets
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
from episodes import Play, record, replay, size_of
from rich.console import Console
from rich.table import Table
from traffic import OURS, OverHttp, OverSocket, running
from typer.testing import CliRunner

import medtriage_env as mt
import medtriage_env.integrations.gymnasium
from medtriage_env.cli.main import app

Way = Callable[[Sequence[Play]], object]


def over_the_wire(opener: Callable[[], Awaitable[Any]], task: str, plays: Sequence[Play]) -> None:
    async def run() -> None:
        player = await opener()
        for seed, replies in plays:
            await player.reset(seed, task=task, text=True)
            for reply in replies:
                await player.step({"message": reply})
        player.cut()

    asyncio.run(run())


def by_client(port: int, task: str, plays: Sequence[Play]) -> None:
    with mt.MedTriageEnv(f"http://127.0.0.1:{port}", task).sync() as env:
        for seed, replies in plays:
            result = env.reset(seed=seed)
            for reply in replies:
                result.observation.to_text()
                result = env.step(reply)


def by_gymnasium(task: str, plays: Sequence[Play]) -> None:
    env = gymnasium.make(f"MedTriage/{task}")
    for seed, replies in plays:
        env.reset(seed=seed)
        for reply in replies:
            env.step(reply)


def by_command(words: list[str], task: str, plays: Sequence[Play]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        chosen = ["--task", task, "-n", str(len(plays)), "--seed", str(secrets.randbits(30))]
        command = [word.format(folder) for word in words] + chosen
        if CliRunner().invoke(app, command, catch_exceptions=False).exit_code:
            raise RuntimeError(f"{command} failed")


def ways(task: str, port: int) -> dict[str, Way]:
    return {
        "In process": partial(replay, mt.make(task)),
        "Gymnasium": partial(by_gymnasium, task),
        "WebSocket": partial(over_the_wire, partial(OverSocket.open, port), task),
        "HTTP": partial(over_the_wire, partial(OverHttp.open, port), task),
        "Client": partial(by_client, port, task),
        "eval": partial(by_command, ["eval", "--agent", "constant", "--json"], task),
        "sample": partial(by_command, ["sample", "--out", "{}/rows.jsonl"], task),
    }


def table(task_ids: Sequence[str]) -> Table:
    with running(OURS) as server:
        found = Table("Task", *ways(task_ids[0], server.port))
        for task in task_ids:
            size, rates = size_of(task), []
            plays = record(task, 2 * size)
            for way in ways(task, server.port).values():
                way(plays[:size])
                began = time.perf_counter()
                way(plays[size:])
                rates.append(f"{size / (time.perf_counter() - began):,.0f}")
            found.add_row(task, *rates)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time every interface.")
    parser.add_argument("--task", action="append")
    Console(width=110).print(table(parser.parse_args().task or mt.list_tasks()))
