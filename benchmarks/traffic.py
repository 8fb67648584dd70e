"""Starting servers and talking to them cheaply, for served.py and soak.py."""

import asyncio
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import psutil
from websockets.asyncio.client import ClientConnection, connect

OURS = [sys.executable, "-c", "from medtriage_env.cli.main import app; app()", "serve"]
BARE = [sys.executable, str(Path(__file__).with_name("bare_server.py"))]
STOCK = [sys.executable, str(Path(__file__).with_name("stock_server.py"))]
_START_SECONDS = 300
_REASONS = [
    "Chest pain with sweating and shortness of breath; high risk",
    "Hypotension and tachycardia, confused",
    "Stable vitals, mild pain, needs one test at most",
    "Fever and abdominal pain with vomiting, denies syncope",
    "Low oxygen saturation and increased work of breathing",
]


def answer(seed: int) -> dict[str, Any]:
    """A graded answer, with free text that no cache has seen."""
    return {"esi_level": seed % 5 + 1, "triage_reason": f"{_REASONS[seed % 5]} (case {seed})."}


class Server:
    def __init__(self, process: psutil.Process, port: int) -> None:
        self.process, self.port = process, port

    def cpu_seconds(self) -> float:
        return sum(sum(p.cpu_times()[:2]) for p in self._processes())

    def resident_bytes(self) -> int:
        return sum(p.memory_info().rss for p in self._processes())

    def _processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children()]


@contextmanager
def running(command: list[str], *options: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    process = subprocess.Popen([*command, "--port", str(port), *options])
    try:
        deadline = time.monotonic() + _START_SECONDS
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command} did not start")
            time.sleep(0.005)
        yield Server(psutil.Process(process.pid), port)
    finally:
        process.terminate()
        process.wait()


def allow_many_files() -> None:
    this = psutil.Process()
    hard = this.rlimit(psutil.RLIMIT_NOFILE)[1]
    this.rlimit(psutil.RLIMIT_NOFILE, (hard, hard))


class Refused(Exception):
    """Its one argument is the code of the error, or the HTTP status."""


class OverSocket:
    """One episode at a time over WebSocket."""

    def __init__(self, opened: ClientConnection) -> None:
        self._socket = opened

    @classmethod
    async def open(cls, port: int, compression: str | None = None) -> "OverSocket":
        url = f"ws://127.0.0.1:{port}/ws"
        settings = {"proxy": None, "ping_interval": None, "open_timeout": _START_SECONDS}
        return cls(await connect(url, compression=compression, **settings))

    async def reset(self, seed: int, **options: Any) -> dict[str, Any]:
        return await self._ask("reset", {"seed": seed, **options})

    async def step(self, action: dict[str, Any]) -> dict[str, Any]:
        return await self._ask("step", action)

    async def receive(self) -> dict[str, Any]:
        reply = orjson.loads(await self._socket.recv(decode=False))
        if reply["type"] == "error":
            raise Refused(reply["data"]["code"])
        return reply["data"]

    async def _ask(self, kind: str, data: dict[str, Any]) -> dict[str, Any]:
        await self._socket.send(orjson.dumps({"type": kind, "data": data}), text=True)
        return await self.receive()

    def cut(self) -> None:
        self._socket.transport.abort()


class OverHttp:
    """Episodes over one kept connection. A full HTTP client would be slower than the server."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.episode_id: str | None = None

    @classmethod
    async def open(cls, port: int) -> "OverHttp":
        return cls(*await asyncio.open_connection("127.0.0.1", port))

    async def reset(self, seed: int, **options: Any) -> dict[str, Any]:
        reply = await self._post(b"/reset", {"seed": seed, **options})
        self.episode_id = reply.get("episode_id")
        return reply

    async def step(self, action: dict[str, Any]) -> dict[str, Any]:
        return await self._post(b"/step", {"action": action, "episode_id": self.episode_id})

    async def _post(self, path: bytes, body: dict[str, Any]) -> dict[str, Any]:
        sent = orjson.dumps(body)
        self._writer.write(
            b"POST %b HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
            b"content-length: %d\r\n\r\n%b" % (path, len(sent), sent)
        )
        head = await self._reader.readuntil(b"\r\n\r\n")
        length = int(head.partition(b"content-length:")[2].partition(b"\r")[0])
        reply, status = await self._reader.readexactly(length), int(head[9:12])
        if status != 200:
            raise Refused(status)
        return orjson.loads(reply)

    def cut(self) -> None:
        self._writer.transport.abort()
