"""The peer: OpenEnv's own server, as its template starts it, over an environment that does nothing.

python benchmarks/stock_server.py --port 8000
"""

import argparse
from typing import Any

import uvicorn
from openenv.core.env_server import Action, Environment, Observation, State, create_app


class Answer(Action):
    esi_level: int
    triage_reason: str


class Nothing(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, **_: Any
    ) -> Observation:
        return Observation()

    def step(self, action: Answer, timeout_s: float | None = None, **_: Any) -> Observation:
        return Observation(done=True, reward=0.0)

    @property
    def state(self) -> State:
        return State()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    app = create_app(Nothing, Answer, Observation, max_concurrent_envs=10_000)
    uvicorn.run(app, port=parser.parse_args().port, log_level="critical")
