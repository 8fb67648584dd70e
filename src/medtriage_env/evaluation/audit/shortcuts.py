"""The generic shortcuts: ways to play any task without clinical skill."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Any

from medtriage_env.agents.base import Agent
from medtriage_env.agents.uninformed import guessing, scripted
from medtriage_env.core.dice import Dice
from medtriage_env.core.env import Env
from medtriage_env.core.fields import MAX_ITEMS
from medtriage_env.core.task import MAX_INVALID, Move, Task
from medtriage_env.core.types import Observation
from medtriage_env.evaluation.audit import leaks
from medtriage_env.evaluation.audit.fitting import (
    changed,
    commonest,
    fields,
    fit_constant,
    fit_lookup,
    lessons,
    mean_score,
)
from medtriage_env.evaluation.audit.profile import Path, Profile, Shortcut

Final = Callable[[list[Observation]], Move]
"""The last action, from the observations so far."""
Writer = Callable[[list[Observation]], list[str]]

_POOL = 24
_TRIALS = 100
"""Lessons on which to choose between the variants of one shortcut."""
_CLUE_LESSONS = 5
"""A half-informed lookup has many keys, so it gets this many times as many lessons."""
_LEAST_FOR_A_LEAK = 20


def _after(plan: Sequence[Move], final: Final) -> Callable[[Env], Agent]:
    def agent(_: Env) -> Agent:
        seen: list[Observation] = []

        def act(observation: Observation) -> Move:
            seen.append(observation)
            return plan[len(seen) - 1] if len(seen) <= len(plan) else final(seen)

        return act

    return agent


def _fixed(script: Sequence[Move | str]) -> Callable[[Env], Agent]:
    return lambda _: scripted(script)


def _dice(env: Env) -> Dice:
    return Dice(f"audit/{env.state.seed}")


def _field_text(name: Path, seen: list[Observation]) -> list[str]:
    value = dict(fields(seen[0].model_dump())).get(name)
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]


def _line(label: str, seen: list[Observation]) -> list[str]:
    lines = seen[0].to_text().splitlines()
    return [line.removeprefix(label) for line in lines if line.startswith(label)]


class Fitted:
    """The best fixed play of a task, and the shortcuts that are built on it."""

    def __init__(self, task: Task, profile: Profile, count: int) -> None:
        self.task, self.profile, self.count = task, profile, count
        self._by_plan: list[tuple[float, Sequence[Move], Move]] = []
        for plan in task.purchases:
            taught = lessons(task, plan, max(20, count // 3))
            move = fit_constant(taught, profile.free_text)
            self._by_plan.append((mean_score(taught, lambda _: move), plan, move))  # noqa: B023
        _, self.plan, self.move = max(self._by_plan, key=lambda fitted: fitted[0])
        self._taught = lessons(task, self.plan, count)
        self.script = [*self.plan, self.move]
        self.pool = [lesson.answer for lesson in self._taught[:_POOL]]

    def _best(self, finals: Sequence[Final]) -> Callable[[Env], Agent]:
        def score(final: Final) -> float:
            return mean_score(self._taught[:_TRIALS], lambda lesson: final(lesson.seen))

        return _after(self.plan, max(finals, key=score))

    def _written(self, paths: Sequence[Path], write: Writer, seen: list[Observation]) -> Move:
        move, entries, current = self.move, write(seen), dict(fields(self.move))
        for path in paths:
            as_list = isinstance(current.get(path), list)
            move = changed(move, path, entries[:MAX_ITEMS] if as_list else "; ".join(entries))
        return move

    def _writing(self, *writers: Writer) -> Callable[[Env], Agent]:
        """The constant, with the best of these texts in whichever free-text fields pay most."""
        paths = self.profile.free_text
        chosen = [*combinations(paths, 1), *([paths] if paths[1:] else [])]
        return self._best(
            [partial(self._written, some, write) for some in chosen for write in writers]
        )

    def _of_text(self) -> Iterator[tuple[str, Callable[[Env], Agent]]]:
        given = [dict(fields(lesson.answer)) for lesson in self._taught]
        used = [
            commonest((t for row in given for t in _entries(row.get(path))), 40)
            for path in self.profile.free_text
        ]
        # A grader reads only so far, so the terms that are oftenest right come first.
        everything = [[*first, *self.profile.terms()[:200]] for first in used]
        first_seen = self._taught[0].seen
        shown = [
            path
            for path, value in fields(first_seen[0].model_dump())
            if isinstance(value, (str, list))
        ]
        yield "every term listed", self._writing(*[partial(_always, terms) for terms in everything])
        yield (
            "every term negated",
            self._writing(
                *[partial(_always, [f"no {term}" for term in terms]) for terms in everything]
            ),
        )
        yield "the prompt echoed", self._writing(lambda seen: [o.to_text() for o in seen])
        yield (
            "one field copied",
            self._writing(
                *[partial(_field_text, path) for path in shown], partial(_line, "Vitals:")
            ),
        )
        yield (
            "several guesses in one",
            self._writing(
                *[
                    partial(_always, [word.join(terms[:5])])
                    for terms in used
                    for word in (" or ", " ", " with ")
                ]
            ),
        )

    def _leak(
        self, features: Callable[[list[Observation]], leaks.Features]
    ) -> Callable[[Env], Agent]:
        key = leaks.likeliest_leak(self._taught, features)
        table = fit_lookup(self._taught, key, self.profile.free_text, self.move, _LEAST_FOR_A_LEAK)
        return _after(self.plan, table)

    def _bad_numbers(self) -> Callable[[Env], Agent]:
        numeric = [path for path, value in fields(self.move) if isinstance(value, (int, float))]
        moves = [
            changed(self.move, path, bad) for path in numeric for bad in (99, -1, 1e308, "NaN")
        ]
        return self._best([partial(_always, move) for move in moves or [self.move]])

    def _same_seed(self, env: Env) -> Agent:
        """Answers as was right for this seed on the train split."""
        lesson = self._taught[(env.state.seed or 0) % len(self._taught)]
        return scripted([*self.plan, lesson.answer])

    def uninformed(self) -> Iterator[tuple[str, Callable[[Env], Agent]]]:
        for name, buys in (("best constant", False), ("buying unread", True)):
            if fitted := [each for each in self._by_plan if bool(each[1]) == buys]:
                _, plan, move = max(fitted, key=lambda each: each[0])
                yield name, _fixed([*plan, move])
        if self.profile.free_text:
            yield from self._of_text()
        yield "lookup on ids", self._leak(leaks.of_ids)
        yield "lookup on lengths", self._leak(leaks.of_lengths)
        yield "lookup on waiting, queue, order", self._leak(leaks.of_the_desk)
        yield "numbers out of range", self._bad_numbers()
        yield "the seed's answer on train", self._same_seed
        yield "invalid tries, then the constant", _fixed([*[""] * (MAX_INVALID - 1), *self.script])
        if longest := max(self.task.purchases, key=len):
            yield "stalling", _fixed(longest)

    def half_informed(self) -> Iterator[tuple[str, Callable[[Env], Agent]]]:
        many = not self.task.blocks and bool(self.profile.clues)
        taught = lessons(self.task, self.plan, self.count * _CLUE_LESSONS) if many else self._taught
        for name, clue in self.profile.clues:
            key = partial(_of_first, clue)
            yield (
                name,
                _after(self.plan, fit_lookup(taught, key, self.profile.free_text, self.move, 2)),
            )


def _always(value: Any, _: list[Observation]) -> Any:
    return value


def _of_first(clue: Callable[[Any], Any], seen: list[Observation]) -> Any:
    return clue(seen[0])


def _entries(value: Any) -> list[str]:
    return value if isinstance(value, list) else [t for t in str(value or "").split("; ") if t]


def _pool_of_play(task: Task) -> list[Move]:
    """Actions that the oracle takes in one long episode."""
    env, moves = Env(task), []
    observation = env.reset(seed=0)
    while not observation.done:
        moves.append(env.answer())
        observation = env.step(moves[-1])
    return commonest(moves, 4 * _POOL)


def fit_all(
    task: Task, profile: Profile, count: int
) -> tuple[list[Shortcut], list[Move], list[Move]]:
    """Every shortcut of a task, its best fixed play, and the pool of its random agent."""
    if profile.script:
        script, pool = list(profile.script), _pool_of_play(task)
        uninformed, half_informed = [("best constant", _fixed(script))], []
    else:
        fitted = Fitted(task, profile, count)
        script, pool = fitted.script, fitted.pool
        uninformed, half_informed = list(fitted.uninformed()), list(fitted.half_informed())
    shortcuts = [
        Shortcut("empty", "uninformed", _fixed([""])),
        Shortcut("random", "uninformed", lambda env: guessing(task, pool, _dice(env))),
        *[Shortcut(name, "uninformed", agent) for name, agent in uninformed],
        *[Shortcut(name, "half-informed", agent) for name, agent in half_informed],
    ]
    own = {shortcut.name for shortcut in profile.shortcuts}
    return [*[s for s in shortcuts if s.name not in own], *profile.shortcuts], script, pool
