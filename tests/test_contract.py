"""What holds for every registered task."""

import json
import math
import runpy
from pathlib import Path

import pytest

import medtriage_env as mt
from medtriage_env.agents.registry import make_agent
from medtriage_env.core.errors import BadRequest, NoEpisode

pytestmark = pytest.mark.parametrize("task_id", mt.list_tasks())

ROOT = Path(__file__).parent.parent
NONSENSE = ["", "I am not sure.", {}, {"unknown": 1}, [], 3, None, '{"a": NaN}', "{" * 5000]


def transcript(env, agent, **options):
    seen = [env.reset(**options)]
    while not seen[-1].done:
        seen.append(env.step(agent(seen[-1])))
    return seen


def by_agent(task_id, name, seed):
    return transcript(mt.make(task_id), make_agent(name, task_id, seed), seed=seed)


def test_cases_and_rewards_are_those_of_the_pinned_version(task_id):
    golden = runpy.run_path(str(ROOT / "scripts" / "golden.py"))
    assert golden["fingerprint"](task_id) == json.loads(golden["FILE"].read_text())[task_id]


def test_the_same_inputs_give_the_same_episode_whatever_was_played_before(task_id):
    used = mt.make(task_id)
    transcript(used, make_agent("random", task_id), seed=99)
    assert transcript(used, make_agent("expert", task_id), seed=3) == by_agent(task_id, "expert", 3)


def test_each_seed_and_split_has_its_own_case(task_id):
    env = mt.make(task_id)
    splits = ("train", "validation", "test")
    seen = {env.reset(seed=s, split=split).model_dump_json() for s in range(5) for split in splits}
    assert len(seen) == 15


@pytest.mark.parametrize("name", ["expert", "constant", "random"])
def test_step_rewards_add_up_to_a_score_within_the_range(task_id, name):
    task = mt.make(task_id).task
    for seed in range(3):
        first, *steps = by_agent(task_id, name, seed)
        result = steps[-1].result
        assert first.reward is None
        assert math.isclose(sum(step.reward for step in steps), result.score, abs_tol=1e-9)
        assert 0 <= task.lowest <= result.score <= task.highest + 1e-9 <= 1 + 1e-9
        assert (result.task, result.version) == (task_id, task.version)
        assert len(steps) <= task.max_steps


def test_the_result_comes_only_at_the_end_and_never_in_the_text(task_id):
    *before, last = by_agent(task_id, "expert", 1)
    assert all(observation.result is None for observation in before)
    assert last.result.explanation
    assert all(last.result.explanation not in each.to_text() for each in (*before, last))


def test_an_observation_survives_json_with_its_text(task_id):
    for observation in by_agent(task_id, "expert", 2)[:8]:
        copy = type(observation).model_validate_json(observation.model_dump_json())
        assert copy.to_messages() == observation.to_messages()


def test_a_dict_a_model_and_a_raw_reply_are_the_same_action(task_id):
    env, expected = mt.make(task_id), by_agent(task_id, "expert", 4)[-1]
    for form in (
        lambda move: env.task.action_type(**move),
        lambda move: f"<think>Hmm.</think>So:\n```json\n{json.dumps(move)}\n```",
        lambda move: {"message": json.dumps(move), "metadata": {}},
    ):
        expert = make_agent("expert", task_id)
        assert transcript(env, lambda seen, f=form, e=expert: f(e(seen)), seed=4)[-1] == expected


def test_an_invalid_action_earns_nothing_uses_a_step_and_changes_nothing(task_id):
    env, clean = mt.make(task_id), mt.make(task_id)
    clean.reset(seed=5)
    for nonsense in NONSENSE:
        env.reset(seed=5)
        observation = env.step(nonsense)
        assert observation.last_action_error.endswith(env.task.reply_format)
        assert (observation.reward, observation.done, env.state.step_count) == (0, False, 1)
        assert env.answer() == clean.answer()


def test_three_invalid_actions_in_a_row_end_at_the_lowest_score(task_id):
    env = mt.make(task_id)
    seen = transcript(env, lambda _: "no idea", seed=6)
    assert len(seen) == 4
    assert seen[-1].result.score == env.task.lowest
    assert "invalid_action" in seen[-1].result.flags


def test_a_step_outside_an_episode_is_an_error_and_changes_nothing(task_id):
    env = mt.make(task_id)
    with pytest.raises(NoEpisode):
        env.step({})
    transcript(env, lambda _: "", seed=0)
    state = env.state
    with pytest.raises(NoEpisode):
        env.step({})
    assert env.state == state


@pytest.mark.parametrize(
    "options",
    [{"seed": 1.5}, {"seed": "7"}, {"seed": True}, {"seed": -1}, {"split": "dev"}, {"sead": 1}],
)
def test_a_bad_reset_is_refused_and_leaves_the_episode_open(task_id, options):
    env = mt.make(task_id)
    env.reset(seed=8)
    answer = env.answer()
    with pytest.raises(BadRequest):
        env.reset(**options)
    assert (env.state.seed, env.answer()) == (8, answer)


def test_a_drawn_seed_is_in_the_state_and_replays_the_case(task_id):
    env = mt.make(task_id)
    observation = env.reset()
    seed = env.state.seed
    assert str(seed) not in observation.model_dump_json()
    assert env.reset(seed=seed) == observation
