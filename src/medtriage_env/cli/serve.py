"""`medtriage serve`."""

import os
import shutil
from pathlib import Path
from typing import Annotated, Any

import typer

from medtriage_env.protocol import DEFAULT_PORT
from medtriage_env.server.settings import PREFIX, Settings

_DEFAULTS = Settings()
_BACKLOG = 8192  # A trainer opens all its connections at once.
_KEEP_ALIVE_SECONDS = 120  # Longer than clients and proxies keep theirs, so they close first.
_SHUTDOWN_SECONDS = 5


def _setting(name: str, about: str, **more: Any) -> Any:
    return typer.Option(help=about, envvar=PREFIX + name.upper(), show_envvar=False, **more)


def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, envvar="PORT", metavar="N")] = DEFAULT_PORT,
    workers: Annotated[
        int, _setting("workers", "Processes: one for each core.", min=1, metavar="N")
    ] = 1,
    task: Annotated[str, _setting("task", "For requests that name none.")] = _DEFAULTS.task,
    max_connections: Annotated[
        int, _setting("max_connections", "WebSockets in each worker.")
    ] = _DEFAULTS.max_connections,
    max_episodes: Annotated[
        int, _setting("max_episodes", "Open HTTP episodes.")
    ] = _DEFAULTS.max_episodes,
    idle_seconds: Annotated[
        float, _setting("idle_seconds", "An episode expires after this long unused.")
    ] = _DEFAULTS.idle_seconds,
    store: Annotated[
        Path | None, _setting("store", "A SQLite file, so that HTTP episodes outlive a restart.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log each request.")] = False,
) -> None:
    """Serve every task over OpenEnv's WebSocket and HTTP protocols."""
    import sqlite3

    import uvicorn
    from pydantic import ValidationError

    from medtriage_env.core.errors import BadRequest, describe
    from medtriage_env.server.store import Store, workers_folder
    from medtriage_env.tasks.registry import get_task

    try:
        settings = Settings(
            task=task,
            max_connections=max_connections,
            max_episodes=max_episodes,
            idle_seconds=idle_seconds,
            store=str(store.expanduser()) if store else None,
        )
        get_task(settings.task)
        Store(settings).disconnect()
    except ValidationError as error:
        raise typer.BadParameter(describe(error)) from None
    except BadRequest as error:
        raise typer.BadParameter(str(error), param_hint="--task") from None
    except sqlite3.Error as error:
        raise typer.BadParameter(f"{settings.store}: {error}", param_hint="--store") from None

    os.environ.update(settings.to_environment())
    verbose = verbose or port == 0  # Only uvicorn knows which port it was given.
    if not verbose:
        typer.echo(f"Starting MedTriage at http://{host}:{port} (Ctrl+C stops it)", err=True)
    try:
        uvicorn.run(
            "medtriage_env.server.app:app",
            host=host,
            port=port,
            workers=workers,
            ws="websockets-sansio",
            ws_per_message_deflate=False,
            ws_ping_timeout=None,
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            log_level="info" if verbose else "warning",
            access_log=verbose,
            server_header=False,
        )
    finally:
        shutil.rmtree(workers_folder(), ignore_errors=True)
