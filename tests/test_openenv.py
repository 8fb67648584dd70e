"""OpenEnv's own client, validator, graders and discovery, against our server."""

import json
import subprocess
import sys
from contextlib import ExitStack
from importlib.resources import files

import pytest
from serving import free_port, in_process, listening, served_process, threaded_server

from medtriage_env.client import MedTriageEnv
from medtriage_env.tasks.registry import list_tasks

pytestmark = pytest.mark.slow


@pytest.fixture
def fresh_discovery(monkeypatch, tmp_path):
    from openenv.auto._discovery import reset_discovery

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    reset_discovery()


@pytest.mark.parametrize("task", list_tasks())
def test_the_generic_client_plays_each_task(server_url, task):
    from openenv.core import GenericEnvClient

    actions, expected = in_process(task, 1)
    with GenericEnvClient(base_url=server_url).sync() as env:
        results = [env.reset(task=task, seed=1), *map(env.step, actions)]
        assert env.state()["step_count"] == len(actions)
    assert [(r.reward, r.done) for r in results] == [(o.reward, o.done) for o in expected]
    assert results[-1].observation["result"]["score"] == expected[-1].result.score


def test_the_generic_client_is_told_of_a_mistake_and_of_a_full_server():
    from openenv.core import GenericEnvClient

    with threaded_server(max_connections=1) as url, GenericEnvClient(base_url=url).sync() as env:
        with pytest.raises(RuntimeError, match="Did you mean 'seed'"):
            env.reset(sede=1)
        extra = GenericEnvClient(base_url=url).sync()
        with pytest.raises(RuntimeError, match="CAPACITY_REACHED"), extra:
            extra.reset()
        assert not env.reset().done


def test_openenv_validate_passes(server_url):
    command = [sys.executable, "-m", "openenv.cli", "validate", "--json", "--url", server_url]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [criterion["passed"] for criterion in report["criteria"]] == [True] * 6


@pytest.mark.parametrize("task", list_tasks())
def test_the_runtime_graders_pass(task, tmp_path):
    from openenv.validation.graders import Subject, runtime
    from openenv.validation.parsers.openenv_yaml import OpenEnvYamlParser
    from openenv.validation.runtime.collector import collect_runtime_evidence
    from openenv.validation.runtime.contracts import MAX_PLAN_ACTIONS, RuntimePlan
    from openenv.validation.types import CheckStatus

    plan = RuntimePlan(
        plan_schema_version="1",
        reset={"episode_id": "graded", "seed": 1},
        actions=in_process(task, 1)[0][:MAX_PLAN_ACTIONS],
    )
    with threaded_server(task=task) as url:  # The graders read /schema with no task.
        evidence = collect_runtime_evidence(url, plan, episode_timeout_s=60)
    root = files("medtriage_env")
    subject = Subject(root, OpenEnvYamlParser().parse(root), None, None, tmp_path, evidence)
    for name in ("RewardWellFormedGrader", "ObservationSchemaGrader", "StateContractGrader"):
        check = getattr(runtime, name)().run(subject)
        assert check.status is CheckStatus.PASS, (name, check.evidence)


def test_the_manifests_range_holds_every_tasks_rewards():
    from openenv.validation.parsers.openenv_yaml import OpenEnvYamlParser

    from medtriage_env.tasks.registry import get_task

    tasks = [get_task(task) for task in list_tasks()]
    declared = OpenEnvYamlParser().parse(files("medtriage_env")).reward.range
    assert declared == (min(t.lowest for t in tasks), max(t.highest for t in tasks))


def test_auto_env_finds_the_package_and_plays(server_url, fresh_discovery):
    from openenv import AutoAction, AutoEnv

    action_type = AutoAction.from_env("medtriage")
    actions, _ = in_process("vital-triage", 4)
    with AutoEnv.from_env("medtriage", base_url=server_url).sync() as env:
        assert env.reset(seed=4).observation.patient.chief_complaint
        assert env.step(action_type(**actions[-1])).reward == 1


class ProcessProvider:
    """Stands where a container engine would."""

    def start_container(self, image, env_vars):
        self.port, self.env_vars, self.running = free_port(), env_vars, ExitStack()
        self.running.enter_context(served_process(self.port))
        return f"http://127.0.0.1:{self.port}"

    def wait_for_ready(self, url, timeout_s):
        assert listening(self.port)

    def stop_container(self):
        self.running.close()


def test_auto_env_starts_and_stops_a_server_through_a_provider(fresh_discovery):
    from openenv import AutoEnv

    provider = ProcessProvider()
    client = AutoEnv.from_env("medtriage", container_provider=provider)
    assert isinstance(client, MedTriageEnv)
    with client as env:
        assert not env.reset().done
    assert provider.env_vars == {"PORT": "8000"}
    assert not listening(provider.port)
