"""How close `medtriage eval` comes to a slow endpoint's ideal rate, and whether its memory grows.

python benchmarks/evaluating.py [rate] [memory]
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

DELAY, CALLS, EPISODES = 0.2, 64, 6400
SIZES = (10_000, 100_000)
BODY = json.dumps({"choices": [{"message": {"content": '{"esi_level": 2}'}}]}).encode()
RESPONSE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class Endpoint(asyncio.Protocol):
    """Answers every request after a delay, for next to no CPU."""

    def __init__(self, delay: float, on_call: Callable[[], None]) -> None:
        self.delay, self.on_call, self.received = delay, on_call, b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, _, body = self.received.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)\r", head + b"\r")
        if body and length and len(body) >= int(length[1]):
            self.received = b""
            self.on_call()
            reply = RESPONSE % (len(BODY), BODY)
            asyncio.get_running_loop().call_later(self.delay, self.transport.write, reply)


async def evaluate(episodes: int, delay: float) -> dict[str, float]:
    calls: list[float] = []
    server = await asyncio.get_running_loop().create_server(
        lambda: Endpoint(delay, lambda: calls.append(time.perf_counter())), "127.0.0.1", backlog=512
    )
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "medtriage_env.cli.main", "eval", "--task", "vital-triage"]
        command += ["--model", "stub", "--base-url", url, "--concurrency", str(CALLS)]
        command += ["-n", str(episodes), "--out", out, "--json"]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        _, _, usage = await asyncio.to_thread(os.wait4, process.pid, 0)
        seconds = time.perf_counter() - started
    server.close()
    assert process.stdout
    assert json.load(process.stdout)["runs"][0]["scored"] == len(calls) == episodes
    return {
        "seconds": seconds,
        "calling": calls[-1] + delay - calls[0],
        "cpu": usage.ru_utime + usage.ru_stime,
        "mib": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    }


def rate() -> None:
    run, ideal = asyncio.run(evaluate(EPISODES, DELAY)), EPISODES * DELAY / CALLS
    print(f"{EPISODES:,} episodes, {DELAY * 1000:.0f} ms a call, {CALLS} calls at a time")
    print(f"  first call to last reply: {ideal / run['calling']:.1%} of the ideal rate")
    print(f"  the whole command:        {ideal / run['seconds']:.1%}")
    print(f"  CPU: {1000 * run['cpu'] / EPISODES:.2f} ms an episode")


def memory() -> None:
    for size in SIZES:
        run = asyncio.run(evaluate(size, 0))
        print(f"{size:>7,} episodes: at most {run['mib']:.0f} MiB, {run['cpu']:.0f} s of CPU")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("rate", "memory"):
        {"rate": rate, "memory": memory}[name]()
