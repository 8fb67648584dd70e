"""Pin each task's cases and rewards: python scripts/golden.py rewrites tests/golden.json.

Raise the version of a released task whenever its hash changes.
"""

import hashlib
import json
from pathlib import Path

import medtriage_env as mt

FILE = Path(__file__).parent.parent / "tests" / "golden.json"
SEEDS = 12


def fingerprint(task_id: str) -> dict[str, int | str]:
    """A hash of all that is shown and paid, but not of pixels, in play that is half right."""
    env, digest = mt.make(task_id), hashlib.sha256()
    for split in ("train", "validation", "test"):
        borrowed = None
        for seed in range(SEEDS if env.task.max_steps <= 40 else 1):
            observation = env.reset(seed=seed, split=split)
            moves = iter([*env.plans()[-1], *[borrowed] * (seed % 2)])
            while True:
                shown = observation.model_dump(mode="json", exclude={"image"})
                digest.update(json.dumps([shown, observation.to_text()]).encode())
                if observation.done:
                    break
                observation = env.step(next(moves, None) or env.answer())
            borrowed = observation.result and observation.result.answer
    return {"version": env.task.version, "sha256": digest.hexdigest()}


if __name__ == "__main__":
    FILE.write_text(json.dumps({key: fingerprint(key) for key in mt.list_tasks()}, indent=1) + "\n")
