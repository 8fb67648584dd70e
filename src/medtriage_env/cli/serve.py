"""`medtriage serve`."""

import os
import shutil
from pathlib import Path
from typing import Annotated

import typer

from medtriage_env.protocol import DEFAULT_PORT

_BACKLOG = 8192  # A trainer opens all its connections at once.
_KEEP_ALIVE_SECONDS = 120  # Longer than clients and proxies keep theirs, so they close first.
_SHUTDOWN_SECONDS = 5


def _option(about: str, default: str) -> "typer.models.OptionInfo":
    option: typer.models.OptionInfo = typer.Option(help=about, show_default=default)
    return option


def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, envvar="PORT")] = DEFAULT_PORT,
    workers: Annotated[
        int, typer.Option(min=1, envvar="MEDTRIAGE_WORKERS", help="Processes: one for each core.")
    ] = 1,
    task: Annotated[str | None, _option("For requests that name none.", "vital-triage")] = None,
    max_connections: Annotated[int | None, _option("WebSockets in each worker.", "10000")] = None,
    max_episodes: Annotated[int | None, _option("Open HTTP episodes.", "200000")] = None,
    idle_seconds: Annotated[float | None, _option("Then an episode expires.", "3600")] = None,
    store: Annotated[
        Path | None, _option("A SQLite file, so HTTP episodes outlive a restart.", "temporary")
    ] = None,
    log_requests: Annotated[bool, typer.Option(help="Log each request and connection.")] = False,
) -> None:
    """Serve every task over OpenEnv's WebSocket and HTTP protocols."""
    import sqlite3

    import uvicorn
    from pydantic import ValidationError

    from medtriage_env.core.errors import BadRequest, describe
    from medtriage_env.server.settings import Settings
    from medtriage_env.server.store import Store, workers_folder
    from medtriage_env.tasks.registry import get_task

    try:
        settings = Settings.from_environment(
            task=task,
            max_connections=max_connections,
            max_episodes=max_episodes,
            idle_seconds=idle_seconds,
            store=store and str(store),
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
    if not log_requests:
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
            log_level="info" if log_requests or not port else "warning",
            access_log=log_requests,
            server_header=False,
        )
    finally:
        shutil.rmtree(workers_folder(), ignore_errors=True)
