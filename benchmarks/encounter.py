"""Steps a second of `full-encounter` in process, by CPU time, with resets and `to_text()`.

    python benchmarks/encounter.py

It replays the expert's actions, so the expert's own thinking is not timed. Readings are cached by
target and by clause. The second figure adds a numbered clause to each target, and the third a
number to every clause, so that no reading comes from those caches.
"""

import time

import medtriage_env as mt
from medtriage_env.agents.registry import make_agent
from medtriage_env.core.task import Move

TASK, EPISODES = "full-encounter", 1000


def expert_moves(seed: int) -> list[Move]:
    env, agent, moves = mt.make(TASK), make_agent("expert", TASK), []
    observation = env.reset(seed=seed)
    while not observation.done:
        move = agent(observation)
        assert isinstance(move, dict)
        moves.append(move)
        observation = env.step(move)
    return moves


def steps_a_second(plays: list[list[Move]]) -> float:
    env, start = mt.make(TASK), time.process_time()
    for seed, moves in enumerate(plays):
        env.reset(seed=seed).to_text()
        for move in moves:
            env.step(move).to_text()
    return sum(map(len, plays)) / (time.process_time() - start)


def renewed(move: Move, form: str, number: int) -> Move:
    target = move.get("target", "all")
    clauses = [target] if ";" in form else target.split(";")
    text = ";".join(form.format(clause, number) for clause in clauses)
    return move if target == "all" else move | {"target": text}


def main() -> None:
    plays = [expert_moves(seed) for seed in range(EPISODES)]
    print(f"{sum(map(len, plays)) / EPISODES:.1f} steps an episode")
    print(f"{steps_a_second(plays):,.0f} steps a second")
    for label, form in (("target", "{}; {}"), ("clause", "{} {}")):
        fresh = [[renewed(m, form, seed) for m in moves] for seed, moves in enumerate(plays)]
        print(f"{steps_a_second(fresh):,.0f} steps a second when every {label} is new")


if __name__ == "__main__":
    main()
