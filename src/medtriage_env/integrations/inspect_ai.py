"""Inspect AI: `inspect eval medtriage_env/medtriage -T task=vital-triage --model ...`."""

from typing import TYPE_CHECKING, Any, cast

from medtriage_env.agents.language_model import MAX_TOKENS, TEMPERATURE
from medtriage_env.core.env import Env
from medtriage_env.core.extras import require
from medtriage_env.core.types import Split
from medtriage_env.tasks.registry import make

if not TYPE_CHECKING:
    require("inspect_ai", "inspect")

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, messages_from_openai
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import registry_info

NAME = "medtriage_env/medtriage"


def _start(state: TaskState) -> Env:
    """Samples run at once, so each has its own environment. No model sees the metadata."""
    case = state.metadata
    env = make(case["task"])
    if case["version"] != env.task.version:
        raise ValueError(
            f"This log is from version {case['version']} of {env.task.id}, and this is version "
            f"{env.task.version}."
        )
    env.reset(case["seed"], case["split"], **case["options"])
    return env


@solver
def play_episode(images: bool = True) -> Solver:
    """Send each reply to the environment, and show what it brings, until the episode ends."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        env = _start(state)
        while not state.completed:
            state = await generate(state)
            observation = env.step(state.output.completion)
            if observation.done:
                break
            shown = cast(Any, observation.to_messages(images))
            state.messages += await messages_from_openai(shown)
        return state

    return solve


@scorer(metrics=[mean(), stderr()])
def episode_score() -> Scorer:
    """Replay the transcript, so that a saved log can be scored again."""

    async def score(state: TaskState, target: Target) -> Score:
        env, earned = _start(state), 0.0
        for reply in [message.text for message in state.messages if message.role == "assistant"]:
            observation = env.step(reply)
            earned += observation.reward or 0.0
            if result := observation.result:
                return Score(
                    value=result.score,
                    answer=reply,
                    explanation=result.explanation,
                    metadata=result.model_dump(include={"parts", "flags", "unseen", "cases"}),
                )
        return Score(value=earned, explanation="A limit stopped the episode before its end.")

    return score


def medtriage(
    task: str = "vital-triage",
    episodes: int = 100,
    split: Split = "test",
    seed: int = 0,
    images: bool = True,
    options: dict[str, Any] | None = None,
) -> inspect_ai.Task:
    """The episodes that `medtriage eval` plays with the same task, number, split and seed."""
    env, options = make(task), options or {}
    case = {"task": env.task.id, "version": env.task.version, "split": split, "options": options}
    samples = [
        Sample(
            env.reset(each, split, **options).to_text(),
            id=f"seed {each}",
            metadata={**case, "seed": each},
        )
        for each in range(seed, seed + episodes)
    ]
    return inspect_ai.Task(
        samples,
        solver=play_episode(images),
        scorer=episode_score(),
        config=GenerateConfig(temperature=TEMPERATURE, max_tokens=MAX_TOKENS),
        display_name=env.task.id,
        version=env.task.version,
    )


_registered = inspect_ai.task(medtriage)
# Inspect leaves the package out of the name in an editable install, since the distribution's
# name is not the package's.
if registry_info(_registered).name != NAME:
    _registered = inspect_ai.task(name=NAME)(medtriage)
medtriage = _registered
