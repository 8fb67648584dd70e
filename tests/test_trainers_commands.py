"""The real `inspect` and `vf-eval` commands, against an endpoint on loopback."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import pytest
from scripted_model import completion, runs, scripted_model

import medtriage_env as mt
from medtriage_env.agents.registry import make_agent
from medtriage_env.evaluation.player import as_message

pytestmark = pytest.mark.slow

SEED, EPISODES = 987654321, 3
TASKS = ["investigative-triage", "oct-medium"]


def words(messages):
    """Each message's text and number of pictures, however its library wraps them."""
    found = []
    for message in messages:
        content = message["content"]
        parts = [{"text": content}] if isinstance(content, str) else content
        found.append(
            ("".join(p.get("text", "") for p in parts), sum("image_url" in p for p in parts))
        )
    return tuple(found)


def expert_with_a_stumble(task):
    """Knows only the conversations that the engine holds, so any other wording fails."""
    replies = {}
    for seed in range(SEED, SEED + EPISODES):
        env, expert, messages = mt.make(task), make_agent("expert", task), []
        observation = env.reset(seed, "test")
        waiting = ["Let me think.", expert(observation)] if seed == SEED else []
        while not observation.done:
            messages += observation.to_messages()
            reply = as_message(waiting.pop(0) if waiting else expert(observation))
            replies[words(messages)] = reply["content"]
            messages.append(reply)
            observation = env.step(reply["content"])

    def script(body):
        status, reply = completion(replies.get(words(body["messages"]), "Not my patient."))
        reply |= {"id": "0", "object": "chat.completion", "created": 0, "model": "scripted"}
        (choice,) = reply["choices"]
        choice["index"], reply["usage"]["total_tokens"] = 0, 107
        if not body.get("stream"):
            return status, reply
        choice["delta"], reply["object"] = choice.pop("message"), "chat.completion.chunk"
        return status, f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n"

    return script


def run(folder, command, *arguments, **variables):
    tools = Path(sys.executable).parent
    variables["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [tools / command, *map(str, arguments)],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def inspect_scores(folder, url, task):
    settings = [f"-Ttask={task}", f"-Tseed={SEED}", f"-Tepisodes={EPISODES}"]
    model = ["--model", "openai-api/local/scripted", "--model-base-url", url]
    logs = ["--log-format", "json", "--log-dir", folder, "--display", "none"]
    run(
        folder,
        "inspect",
        "eval",
        "medtriage_env/medtriage",
        *settings,
        *model,
        *logs,
        LOCAL_API_KEY="none",
    )
    log = json.loads(next(folder.glob("*medtriage*.json")).read_text())
    assert log["status"] == "success", log["error"]
    return [sample["scores"]["episode_score"]["value"] for sample in log["samples"]]


def verifiers_scores(folder, url, task):
    settings = {"task-id": task, "split": "test", "seed": SEED, "episodes": EPISODES}
    flags = [part for key, value in settings.items() for part in (f"--env.taskset.{key}", value)]
    model = ["-m", "scripted", "--client.base-url", url, "--client.api-key-var", "LOCAL_API_KEY"]
    run(
        folder,
        "vf-eval",
        "medtriage-verifiers",
        *flags,
        *model,
        "--no-push",
        "--no-rich",
        LOCAL_API_KEY="none",
    )
    episodes = map(json.loads, next(folder.rglob("traces.jsonl")).read_text().splitlines())
    return [episode["traces"][0]["rewards"]["score"]["score"] for episode in episodes]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("library", "scores"), [("inspect_ai", inspect_scores), ("verifiers", verifiers_scores)]
)
def test_the_command_scores_as_eval_does_and_keeps_the_seed_from_the_model(
    tmp_path, library, scores, task
):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed")
    with scripted_model(expert_with_a_stumble(task)) as model:
        (ours,) = runs("--task", task, "--seed", SEED, "-n", EPISODES, *model.options)
        calls = len(model.calls)
        theirs = scores(tmp_path, model.url, task)
    assert len(theirs) == EPISODES
    assert fmean(theirs) == pytest.approx(ours["score"], abs=1e-6)
    assert ours["score"] > 0.1 and ours["invalid"] == 1
    assert len(model.calls) == 2 * calls
    assert str(SEED)[:-1] not in json.dumps(model.calls)
