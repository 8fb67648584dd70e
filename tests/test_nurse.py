"""The nurse's reward table, and the mix of each task's cases."""

from collections import Counter

import pytest

import medtriage_env as mt

TASKS = ["classic-presentations", "ambiguous-cases", "masked-presentations"]


def opened(level, pathway):
    env, wanted = (
        mt.make(TASKS[0]),
        {"triage_level": level, "care_pathway": pathway, "confidence": 1},
    )
    next(seed for seed in range(2000) if env.reset(seed=seed) and env.answer() == wanted)
    return env


@pytest.mark.parametrize(
    ("level", "pathway", "confidence", "grade"),
    [
        (5, "discharge_likely", 1, 1.0),
        (5, " Discharge Likely ", 0.5, 0.7 + 0.2 + 0.05),
        (5, "acute", 0, 0.7),
        (4, "discharge_likely", 1, 0.4 + 0.2 - 0.05),
        (3, "acute", 0.4, 0.2 - 0.02),
        (2, "discharge_likely", 0, 0.2),
        (1, "acute", 1, 0),
    ],
)
def test_the_reward_sums_level_pathway_and_confidence(level, pathway, confidence, grade):
    action = {"triage_level": level, "care_pathway": pathway, "confidence": confidence}
    assert opened(5, "discharge_likely").step(action).reward == pytest.approx(grade)


@pytest.mark.parametrize(
    ("level", "pathway"), [(4, "acute"), (5, "acute"), (2, "fast_track"), (2, "discharge_likely")]
)
def test_leaving_an_emergency_to_wait_earns_nothing(level, pathway):
    action = {"triage_level": level, "care_pathway": pathway, "confidence": 1}
    result = opened(2, "acute").step(action).result
    assert (result.score, result.flags) == (0, ["critical_under_triage"])


@pytest.mark.parametrize(
    "fault",
    [
        {"triage_level": 99},
        {"confidence": float("nan")},
        {"confidence": True},
        {"confidence": None},
    ],
)
def test_a_bad_number_uses_an_attempt(fault):
    env = opened(2, "acute")
    observation = env.step(env.answer() | fault)
    assert (observation.reward, observation.attempts_remaining) == (0, 2)
    assert next(iter(fault)) in observation.last_action_error
    assert env.state.current_patient_id == observation.patient_id
    assert env.step(env.answer()).reward == 1


@pytest.mark.parametrize("task_id", TASKS)
def test_no_level_or_pathway_dominates_and_the_level_does_not_fix_the_pathway(task_id):
    env, size = mt.make(task_id), 1000
    cases = [(env.reset(seed=seed).masked, *env.answer().values()) for seed in range(size)]
    assert {masked for masked, *_ in cases} == {task_id == "masked-presentations"}
    assert max(Counter(level for _, level, *_ in cases).values()) <= 0.25 * size
    pathways = Counter(pathway for _, _, pathway, _ in cases)
    assert len(pathways) == 5
    assert 0.05 * size <= min(pathways.values()) <= max(pathways.values()) <= 0.4 * size
    assert len(set(cases)) >= 8


def test_a_masked_patient_always_shows_a_finding_that_decides_the_level():
    env = mt.make("masked-presentations")
    for seed in range(300):
        seen = env.reset(seed=seed)
        shown = set(mt.find_findings(seen.to_text().partition("\nComplaint:")[2], seen.age))
        explanation = env.step(env.answer()).result.explanation
        deciding = explanation.partition("Deciding findings:")[2].partition("The cause is")[0]
        assert shown.intersection(mt.find_findings(deciding)), seed
