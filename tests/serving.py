"""Real servers on loopback, for tests."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import uvicorn

from medtriage_env.server.app import create_app
from medtriage_env.server.settings import Settings

START_SECONDS = 60
SERVE = [sys.executable, "-m", "medtriage_env.cli.main", "serve"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=START_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def threaded_server(port=0, uvicorn_options=None, **settings):
    """The app under plain uvicorn in a thread of this process. Gives its URL."""
    config = uvicorn.Config(
        create_app(Settings(**settings)), port=port, log_config=None, **(uvicorn_options or {})
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started or not thread.is_alive())
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(START_SECONDS)


@contextmanager
def process_on(port, command, **popen):
    """A program of its own that is listening on `port`. Gives its `Popen`."""
    clean = {name: value for name, value in os.environ.items() if "MEDTRIAGE" not in name}
    process = subprocess.Popen(command, **{"env": clean, **popen})
    try:
        wait_until(lambda: process.poll() is not None or listening(port))
        assert process.poll() is None, f"{command} ended with {process.returncode}"
        yield process
    finally:
        process.terminate()
        process.wait(START_SECONDS)


def served_process(port, *options, **popen):
    return process_on(port, [*SERVE, "--port", str(port), *options], **popen)
