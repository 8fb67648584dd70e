"""`medtriage serve` with a task that does nothing: what is left is the server's own cost.

python benchmarks/bare_server.py --port 8000
"""

from typing import Any

import typer

from medtriage_env.cli.serve import serve
from medtriage_env.core.task import Draw, Episode, Grade, Move, Task
from medtriage_env.core.types import Action, Observation
from medtriage_env.tasks import registry


class Answer(Action):
    esi_level: int
    triage_reason: str


class Empty(Episode[Answer]):
    def view(self, steps: int, acted: bool) -> dict[str, Any]:
        return {}

    def act(self, action: Answer) -> Grade:
        return self.forfeit()

    def answer(self) -> Move:
        return {}

    def forfeit(self) -> Grade:
        return Grade(0.0, {}, "", {})


class Nothing(Task):
    id, version, max_steps, reply_format = "vital-triage", 1, 1, ""
    action_type, observation_type = Answer, Observation

    def start(self, draw: Draw, options: Any) -> Empty:
        return Empty()


if __name__ == "__main__":
    registry._load = {Nothing.id: Nothing()}.get
    typer.run(serve)
