"""A task that a test can stall, break or give a new version: add numbers, then stop."""

import threading

import pytest

from medtriage_env.core.task import Episode, Grade, Task
from medtriage_env.core.types import Action, Observation
from medtriage_env.tasks import registry

SECRET = "the hidden answer"


class ToyAction(Action):
    add: int = 0
    say: str = ""
    action: str = "go"


class ToyObservation(Observation):
    total: int
    said: str

    def opening(self):
        return f"The total is {self.total}."


class ToyEpisode(Episode):
    def __init__(self, task, total):
        self.task, self.total, self.said = task, total, ""

    def view(self, steps, acted):
        return {"total": self.total, "said": self.said}

    def act(self, action):
        self.total += action.add
        self.said = action.say
        if action.action == "break":
            raise KeyError(SECRET)
        if action.action == "wait":
            self.task.waiting.set()
            assert self.task.gate.wait(30)
        return self.forfeit() if action.action == "stop" else None

    def answer(self):
        return {"action": "stop"}

    def forfeit(self):
        return Grade(1.0, {}, "", self.answer())


class ToyTask(Task):
    id, version, family, difficulty = "toy", 1, "toy", "easy"
    description = rewards = reply_format = "Send a number to add."
    max_steps = 500
    action_type, observation_type = ToyAction, ToyObservation
    blocks = True
    offset = 0

    def __init__(self):
        self.waiting, self.gate = threading.Event(), threading.Event()

    def start(self, draw, options):
        return ToyEpisode(self, draw.dice.whole(0, 60_000) + self.offset)


@pytest.fixture
def toy(monkeypatch):
    """Registers the task `toy` in this process, and so in every `threaded_server`."""
    task, load = ToyTask(), registry._load
    monkeypatch.setitem(registry.TASKS, "toy", "")
    monkeypatch.setattr(registry, "_load", lambda name: task if name == "toy" else load(name))
    yield task
    task.gate.set()
