"""Fuzz the reply reader: python fuzz/replies.py -max_total_time=90

Whatever a model writes, a step grades it or calls it invalid, and the observation can be sent.
"""

import sys

import atheris
from pieces import text_from

with atheris.instrument_imports(include=["medtriage_env"]):
    import medtriage_env as mt
    import medtriage_env.core.env

PIECES = (
    *"{}[]:,\"'\\\n",
    *('"esi_level"', '"triage_reason"', '"name"', '"arguments"', '"message"', '"action"'),
    *('{"esi_level": 2', '{"name": "submit", "arguments": ', '{"triage_reason": "', '"}'),
    *("<think>", "</think>", "```json", "//", "/*", "*/", "None", "True", "NaN", "Infinity"),
    *("2", "-", ".", "1e999", "0x2", "9" * 400, "\\u0000", "\\ud800", "\ud800"),
)
ENV = mt.make("vital-triage")


def step(data: bytes) -> None:
    ENV.reset(seed=0)
    observation = ENV.step(text_from(data, PIECES))
    assert observation.done != bool(observation.last_action_error)
    assert 0 <= observation.reward <= 1
    observation.model_dump_json()


if __name__ == "__main__":
    atheris.Setup(sys.argv, step)
    atheris.Fuzz()
