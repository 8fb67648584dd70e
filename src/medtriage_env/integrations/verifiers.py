"""verifiers: `vf-eval medtriage-verifiers --env.taskset.task-id vital-triage --no-push ...`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from medtriage_env.core.extras import require
from medtriage_env.core.types import Split
from medtriage_env.tasks.registry import make

if not TYPE_CHECKING:
    require("verifiers", "verifiers")

import verifiers.v1 as vf


class MedTriageConfig(vf.TasksetConfig):
    task_id: str = "vital-triage"
    split: Split = "train"
    """`medtriage eval` plays `test`."""
    seed: int = 0
    """The first case."""
    episodes: int = 100
    images: bool = True
    options: dict[str, Any] = {}
    """Those of `reset`."""


class MedTriageData(vf.TaskData):
    """Names the case. The model sees only the prompt."""

    task_id: str
    split: Split
    seed: int
    images: bool
    options: dict[str, Any]


class MedTriageTask(vf.Task[MedTriageData, vf.State, vf.TaskConfig]):
    pass


class MedTriageTaskset(vf.Taskset[MedTriageTask, MedTriageConfig]):
    def load(self) -> Iterator[MedTriageTask]:
        config = self.config
        env = make(config.task_id)
        shared = config.model_dump(include={"task_id", "split", "images", "options"})
        for seed in range(config.seed, config.seed + config.episodes):
            prompt = env.reset(seed, config.split, **config.options).to_text()
            name = f"{env.task.id}/{config.split}/{seed}"
            data = MedTriageData(name=name, prompt=prompt, seed=seed, **shared)
            yield MedTriageTask(data, config.task)


class MedTriageEnvConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(harness={"id": "null"}, runtime={"type": "subprocess"})
    """A plain chat on this machine. verifiers' own default is a shell in a cloud sandbox."""


class MedTriageVerifiersEnv(vf.Env[MedTriageEnvConfig]):
    async def run(self, task: MedTriageTask, agents: Any) -> None:
        case, earned, result = task.data, 0.0, None
        env = make(case.task_id)
        env.reset(case.seed, case.split, **case.options)
        async with agents.agent.interaction(task) as interaction:
            segment = await interaction.turn()
            while not segment.terminated:
                observation = env.step(segment.last_reply)
                earned += observation.reward or 0.0
                if result := observation.result:
                    break
                segment = await interaction.turn(observation.to_messages(case.images))
        trace = interaction.trace
        if trace.ok:  # A failed call is not a score of 0.
            trace.record_reward("score", result.score if result else earned)
        if result:
            trace.record_metrics(result.parts | {"invalid": "invalid_action" in result.flags})
            trace.info["result"] = result.model_dump(mode="json")
