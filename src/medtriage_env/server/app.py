"""The ASGI app. `medtriage serve` runs it, and so does `uvicorn medtriage_env.server.app:app`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from medtriage_env.server import about, play
from medtriage_env.server.episodes import Episodes
from medtriage_env.server.settings import Settings
from medtriage_env.server.sockets import Sockets
from medtriage_env.tasks.registry import make

API_VERSION = "1.0.0"
"""Of OpenEnv's HTTP standard: its validator reads this field as that."""


class App(FastAPI):
    """FastAPI for HTTP. `/ws` goes around its layers, which would cost more than a step."""

    sockets: Sockets

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] == "websocket" and path.strip("/") == "ws":
            await self.sockets.serve(receive, send)
        else:
            await super().__call__(scope, receive, send)


def create_app(settings: Settings | None = None) -> App:
    """An app with episodes of its own. By default its settings come from the environment."""
    settings = settings or Settings.from_environment()
    episodes = Episodes(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # A server that says it is healthy has its catalog loaded and its store open.
        make(settings.task).reset()
        store = episodes.store
        yield
        del episodes.store
        store.disconnect()

    app = App(
        title="MedTriage",
        description=f"{about.DESCRIPTION} The WebSocket protocol is at `/ws`.",
        version=API_VERSION,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.sockets = Sockets(settings)
    app.include_router(play.router(episodes))
    app.include_router(about.router(settings))
    return app


app = create_app()
