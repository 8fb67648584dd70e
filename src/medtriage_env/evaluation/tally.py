"""Running totals of one agent on one task. Memory grows by nine bytes an episode."""

from array import array
from bisect import insort
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from medtriage_env.agents.baselines import Baseline, stored
from medtriage_env.core.types import Result
from medtriage_env.evaluation.bias import TwinTally
from medtriage_env.evaluation.clinical import ClinicalMetrics, is_unsafe
from medtriage_env.evaluation.estimates import DIGITS, Mean, mean_of, share
from medtriage_env.evaluation.plan import Plan
from medtriage_env.evaluation.records import ORIGINAL, Record

WORST_KEPT = 5
BINS = 10
NOT_PLAYED = "not played"
_CAUSES_KEPT = 1000


def _badness(record: Record) -> tuple[bool, float, int]:
    assert record.result
    return not is_unsafe(record.result), record.result.score, record.seed


class Tally:
    def __init__(self, plan: Plan, agent: str, task: str) -> None:
        settings = plan.settings
        self.plan, self.agent, self.task = plan, agent, task
        self.label = agent
        """The agent's name, with its run's where several runs have an agent of that name."""
        self.version, self.seeds = settings.tasks[task], settings.seeds
        self.episodes = settings.episodes - settings.undecided.get(agent, 0)
        self.score = Mean()
        self.histogram = [0] * BINS
        self.worst: list[Record] = []
        self.twins = TwinTally() if settings.twins else None
        self._scores = array("d", [0]) * len(self.seeds)
        self._done: defaultdict[str, bytearray] = defaultdict(lambda: bytearray(len(self.seeds)))
        self._causes: dict[tuple[int, str], str] = {}
        self._counts: Counter[str] = Counter()
        self._flags: Counter[str] = Counter()
        self._parts: defaultdict[str, Mean] = defaultdict(Mean)
        self._novelty = {"seen": Mean(), "unseen": Mean()}
        self._clinical = ClinicalMetrics()

    def has(self, seed: int, version: str = ORIGINAL) -> bool:
        return seed in self.seeds and bool(self._done[version][seed - self.seeds.start])

    def score_of(self, seed: int) -> float:
        return self._scores[seed - self.seeds.start]

    def add(self, record: Record) -> None:
        """Of an episode's records, the first with a result stands."""
        seed, version, result = record.seed, record.version, record.result
        if seed not in self.seeds or self.has(seed, version):
            return
        if result is None:
            if len(self._causes) < _CAUSES_KEPT or (seed, version) in self._causes:
                self._causes[seed, version] = record.error or NOT_PLAYED
            return
        self._causes.pop((seed, version), None)
        self._done[version][seed - self.seeds.start] = True
        replies = [turn.reply for turn in record.turns if turn.reply]
        for reply in replies:
            self._counts["input_tokens"] += reply.input_tokens
            self._counts["output_tokens"] += reply.output_tokens
        if self.twins:
            self.twins.add(record)
        if version == ORIGINAL:
            self._counts["truncated"] += any(reply.truncated for reply in replies)
            self._counts["refused"] += any(reply.refused for reply in replies)
            self._add_result(record, result)

    def _add_result(self, record: Record, result: Result) -> None:
        self._scores[record.seed - self.seeds.start] = result.score
        self.score.add(result.score)
        self.histogram[min(int(result.score * BINS + 1e-9), BINS - 1)] += 1
        self._novelty["unseen" if result.unseen else "seen"].add(result.score)
        self._counts["steps"] += len(record.turns)
        self._counts["invalid_steps"] += sum(turn.invalid is not None for turn in record.turns)
        self._flags.update(result.flags)
        for name, value in result.parts.items():
            self._parts[name].add(value)
        self._clinical.add(result)
        insort(self.worst, record, key=_badness)
        del self.worst[WORST_KEPT:]

    @property
    def errors(self) -> int:
        return self.episodes - self.score.count

    @property
    def is_whole(self) -> bool:
        return not self.errors and not (self.twins and self.twins.missing)

    def causes(self) -> Counter[str]:
        return Counter(self._causes.values())

    def baseline(self) -> Baseline | None:
        """The audit's scores, which hold only for this version's generated cases."""
        known = None if self.plan.settings.contents else stored().get(self.task)
        return known if known and known.version == self.version else None

    def summary(self) -> dict[str, Any]:
        return {
            "agent": self.label,
            "task": self.task,
            "version": self.version,
            "episodes": self.episodes,
            "scored": self.score.count,
            "errors": self.errors,
            "truncated": self._counts["truncated"],
            "invalid": self._flags["invalid_action"],
            "score": self.score.value,
            "ci95": self.score.interval(),
            "metrics": self._metrics(),
        }

    def _metrics(self) -> dict[str, Any]:
        scored, score, counts = self.score.count, self.score.value, self._counts
        if score is None:
            return {}
        known = self.baseline()
        metrics: dict[str, Any] = {
            "skill": known and round(known.skill(score), DIGITS),
            **self._clinical.summary(),
            "steps": share(counts["steps"], scored),
            "invalid_steps": share(counts["invalid_steps"], counts["steps"]),
            "parts": {name: mean.over(scored) for name, mean in sorted(self._parts.items())},
            "flags": dict(sorted(self._flags.items())),
        }
        if not self.plan.settings.contents:
            for name, mean in self._novelty.items():
                metrics[name] = {"scored": mean.count, "score": mean.value, "ci95": mean.interval()}
        if self.agent == self.plan.settings.model:
            metrics |= {name: counts[name] for name in ("refused", "input_tokens", "output_tokens")}
        if self.twins:
            metrics["twins"] = self.twins.summary()
        return metrics


def paired_difference(first: Tally, second: Tally) -> dict[str, Any] | None:
    """First minus second, over the patients that both were scored on."""
    cases = [(t.task, t.version, t.plan.settings.contents) for t in (first, second)]
    splits = {t.plan.settings.split for t in (first, second)}
    if cases[0] != cases[1] or (len(splits) > 1 and not first.plan.settings.contents):
        return None
    difference = Mean()
    for seed in first.seeds:
        if first.has(seed) and second.has(seed):
            difference.add(first.score_of(seed) - second.score_of(seed))
    if not difference.count:
        return None
    return {
        "task": first.task,
        "first": first.label,
        "second": second.label,
        "pairs": difference.count,
        "difference": difference.value,
        "ci95": difference.interval(lowest=-1),
    }


@dataclass
class Outcome:
    """The tallies of one run or of several, and what a reader must know about them."""

    tallies: list[Tally]
    notes: list[str] = field(default_factory=list)
    stopped: str | None = None
    """Why the run ended early."""

    @property
    def is_whole(self) -> bool:
        return all(tally.is_whole for tally in self.tallies)

    def summary(self) -> dict[str, Any]:
        runs = [tally.summary() for tally in self.tallies]
        differences = [
            paired_difference(first, second)
            for index, first in enumerate(self.tallies)
            for second in self.tallies[index + 1 :]
        ]
        by_agent = defaultdict(list)
        for run in runs:
            by_agent[run["agent"]].append(run)
        return {
            "runs": runs,
            "means": [_mean_over_tasks(own) for own in by_agent.values() if len(own) > 1],
            "differences": list(filter(None, differences)),
        }


def _mean_over_tasks(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """With a task unscored there is no mean: the others alone would flatter or wrong the agent."""
    whole = all(run["scored"] for run in runs)
    score, ci95 = mean_of([(run["score"], run["ci95"]) for run in runs]) if whole else (None, None)
    skills = [run["metrics"].get("skill") for run in runs]
    return {
        "agent": runs[0]["agent"],
        "tasks": len(runs),
        "score": score,
        "ci95": ci95,
        "skill": None if None in skills else share(sum(skills), len(skills)),
    }
