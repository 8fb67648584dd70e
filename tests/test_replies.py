import json

import pytest

import medtriage_env as mt
from medtriage_env.core.replies import MAX_DEPTH, MAX_REPLY


def step(reply):
    env = mt.make("vital-triage")
    env.reset(seed=0)
    return env.step(reply)


@pytest.mark.parametrize(
    ("reply", "level"),
    [
        ('{"esi_level": 5}', 5),
        ("I'd say so.\n```json\n{\n  \"esi_level\": 1\n}\n```\nThat's all.", 1),
        ('<think>{"esi_level": 1}? Too high.</think>{"esi_level": 4}', 4),
        ('maybe {"esi_level": 1}</thinking>\n{"esi_level": 5}', 5),
        ('{"esi_level": 1} No, wait: {"esi_level": 2}', 2),
        ('{"esi_level": 2} The vitals were {"hr": 130}.', 2),
        ('{"esi_level": 4, "triage_reason": "a } and a \\" and {\\"esi_level\\": 1}"}', 4),
        ('{"name": "triage", "arguments": {"esi_level": 3}}', 3),
        (json.dumps({"name": "triage", "arguments": json.dumps({"esi_level": 3})}), 3),
        ('{"answer": {"esi_level": 1}}', 1),
        ("{'esi_level': 3, 'triage_reason': None}", 3),
        ("{esi_level: 3, // stable\n}", 3),
        ('{"esi_level": 2, "triage_reason": "two\nlines"}', 2),
        ('{"esi_level": " 4 "}', 4),
        ('{"esi_level": 5.0, "confidence": 0.9}', 5),
        ("Let me think. " * 8000 + '{"esi_level": 2}', 2),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_last_finished_answer_stands_however_it_is_dressed(reply, level):
    assert step(reply).result.cases[0]["given_level"] == level


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Level 3, I think.",
        '<think>{"esi_level": 3} or else',
        '{"esi_level": 3} Better: {"esi_level": 2, "triage_reason": "short of bre',
        *(
            f'{{"esi_level": {value}}}'
            for value in ("3.5", "false", "Infinity", "0", "6", '"2*2"', "[1, 2]", "9" * 5000)
        ),
        '{"esi_level": ' + "[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1) + "}",
        '{"esi_level": 2}' + " " * MAX_REPLY,
    ],
    ids=lambda value: value[:40],
)
def test_a_reply_with_no_valid_answer_is_an_error_and_no_guess(reply):
    observation = step(reply)
    assert "esi_level" in observation.last_action_error
    assert (observation.done, observation.reward) == (False, 0)
