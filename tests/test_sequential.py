"""The sequential reward table, the layers, and patients who worsen."""

from collections import Counter

import pytest

import medtriage_env as mt


def look(target):
    return {"action_type": "investigate", "investigation_target": target}


def decide(urgency, action):
    return {"action_type": "triage", "urgency_level": urgency, "recommended_action": action}


EMERGENCY, MINOR = decide("high", "emergency_room"), decide("low", "self_care")
EVERYTHING = [look("symptoms"), look("vitals")] * 2


def opened(task_id, truth, worsens=False):
    env = mt.make(task_id)
    for seed in range(2000):
        if env.reset(seed=seed) and env.answer() == truth:
            news = [env.step(move).to_text() for move in EVERYTHING]
            if ["getting worse" in text for text in news] == [worsens, False, False, False]:
                env.reset(seed=seed)
                return env
    raise AssertionError("no such case")


@pytest.mark.parametrize(
    ("action", "grade"),
    [
        (MINOR, 0.9),
        (decide("medium", "self_care"), 0.6),
        (decide("low", "clinic_visit"), 0.6),
        (decide("medium", "clinic_visit"), 0.3),
        (decide("high", "self_care"), 0.45),
        (EMERGENCY, 0.01),
    ],
)
def test_urgency_and_action_each_earn_by_distance(action, grade):
    assert opened("direct-triage", MINOR).step(action).reward == grade


@pytest.mark.parametrize(
    ("task_id", "looks", "grade"),
    [
        ("direct-triage", ["symptoms", "vitals"], 0.9 - 0.12),
        ("investigative-triage", [], 0.9 - 0.15),
        ("investigative-triage", ["vitals"], 0.9 - 0.06),
        ("investigative-triage", ["symptoms", "symptoms"], 0.9 - 0.12),
        ("investigative-triage", ["symptoms", "vitals"], 0.9 - 0.12 + 0.05),
        ("time-critical-triage", ["symptoms", "vitals"] * 2, 0.9 - 0.4 + 0.05),
    ],
)
def test_the_last_step_carries_the_cost_of_looking(task_id, looks, grade):
    env = opened(task_id, MINOR)
    assert [env.step(look(target)).reward for target in looks] == [0] * len(looks)
    assert env.step(MINOR).reward == pytest.approx(grade)


def test_deterioration_costs_a_tenth_and_moves_the_answer():
    env = opened("time-critical-triage", MINOR, worsens=True)
    env.step("an invalid action does not advance the illness")
    assert env.answer() == MINOR
    assert "getting worse" in env.step(look("symptoms")).discovered_vitals
    assert env.answer() != MINOR
    assert env.step(env.answer()).reward == pytest.approx(0.9 - 0.1 - 0.1)


def test_sending_an_emergency_home_earns_the_lowest_score():
    result = opened("direct-triage", EMERGENCY).step(decide("high", "self_care")).result
    assert (result.score, result.flags) == (0.01, ["critical_under_triage"])


def test_running_out_of_steps_earns_the_lowest_score():
    env = opened("investigative-triage", MINOR)
    result = [env.step(look("vitals")) for _ in range(5)][-1].result
    assert (result.score, result.flags) == (0.01, ["out_of_steps"])


def test_each_channel_opens_in_two_layers_and_the_history_comes_with_the_symptoms():
    env = mt.make("investigative-triage")
    start = env.reset(seed=1, patient={"known_conditions": ["gout"]})
    assert (start.medical_history, start.discovered_symptoms, start.discovered_vitals) == (
        "",
        "",
        "",
    )
    first, second, third = (env.step(look("vitals")) for _ in range(3))
    assert "HR" in first.to_text() and "BP" not in first.discovered_vitals
    assert "BP" in second.to_text() and "HR" not in second.to_text()
    assert (third.discovered_vitals, third.medical_history) == (second.discovered_vitals, "")
    assert "gout" in env.step(look("symptoms")).medical_history


@pytest.mark.parametrize(
    "task_id", ["direct-triage", "investigative-triage", "time-critical-triage"]
)
def test_urgencies_are_even_and_do_not_fix_the_action(task_id):
    env, size = mt.make(task_id), 1500
    answers = [tuple(env.reset(seed=seed) and env.answer().values()) for seed in range(size)]
    assert all(abs(n / size - 1 / 3) < 0.04 for n in Counter(a[1] for a in answers).values())
    assert max(Counter(answer[2] for answer in answers).values()) <= 0.4 * size
    assert len(set(answers)) > 3


def test_waiting_changes_the_right_answer_in_at_least_15_percent_of_hard_cases():
    env, changed = mt.make("time-critical-triage"), 0
    for seed in range(600):
        before = env.reset(seed=seed) and env.answer()
        for move in EVERYTHING:
            env.step(move)
        changed += env.answer() != before
    assert changed >= 0.15 * 600
