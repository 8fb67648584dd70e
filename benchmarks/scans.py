"""How many scans one core makes in a second: anatomy, pixels, JPEG and the observation.

python benchmarks/scans.py
"""

import argparse
import time

from medtriage_env import make

GOAL = 150


def scans_per_second(count: int) -> float:
    """By CPU time, after a warm-up that fills the noise tiles."""
    env = make("oct-easy")
    times = []
    for seeds in (range(count, count + 30), range(count)):
        times.append(time.process_time())
        for seed in seeds:
            env.reset(seed=seed)
            env.step({"tool_name": "request_oct_scan"})
    return count / (time.process_time() - times[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time the OCT renderer.")
    parser.add_argument("-n", type=int, default=1000, help="scans to make")
    print(f"{scans_per_second(parser.parse_args().n):.0f} encoded scans a second (goal: {GOAL})")
