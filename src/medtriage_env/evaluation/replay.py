"""Scoring saved runs again, by playing their actions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from medtriage_env.core.errors import BadRequest, NoEpisode
from medtriage_env.core.types import Observation
from medtriage_env.evaluation.folder import RunFolder
from medtriage_env.evaluation.plan import Plan, Settings, is_current, load_own
from medtriage_env.evaluation.records import Record
from medtriage_env.evaluation.tally import Outcome, Tally


def can_replay(plan: Plan, task: str) -> bool:
    has_cases = plan.own is not None or not plan.settings.contents
    return has_cases and is_current(task, plan.settings.tasks[task])


def replay(plan: Plan, record: Record) -> Iterator[Observation]:
    """Each observation, from the reset on, as far as the saved actions lead."""
    env = plan.env(record.task)
    try:
        yield env.reset(record.seed, plan.settings.split, **record.options)
        for turn in record.turns:
            yield env.step(turn.action)
    except (BadRequest, NoEpisode):
        return


def _rescored(plan: Plan, record: Record) -> Record:
    seen = list(replay(plan, record))
    if not seen or seen[-1].result is None or seen[0].to_text() != record.opening:
        error = "its replay gives another case, or does not end"
        return record.model_copy(update={"result": None, "error": error})
    return record.model_copy(update={"result": seen[-1].result})


def _plan_of(settings: Settings, notes: list[str]) -> Plan:
    try:
        own = load_own(settings.cases, settings.scans, settings.agents)
    except (BadRequest, OSError, ImportError) as error:
        notes.append(f"its cases cannot be loaded, so its saved scores are shown. {error}")
        return Plan(settings)
    if own and (own.contents, own.hashed_decisions()) != (settings.contents, settings.decisions):
        notes.append("its cases have changed since, so its saved scores are shown.")
        return Plan(settings)
    return Plan(settings, own)


def _read(folder: RunFolder) -> Outcome:
    settings, notes = folder.heading().settings, list[str]()
    plan = _plan_of(settings, notes)
    tallies = {(a, t): Tally(plan, a, t) for t in settings.tasks for a in settings.agents}
    playable = {task for task in settings.tasks if can_replay(plan, task)}
    notes += [
        f"this package does not play version {version} of {task}, so its saved scores are shown."
        for task, version in settings.tasks.items()
        if not is_current(task, version)
    ]
    changed = 0
    for saved in folder.records():
        if tally := tallies.get((saved.agent, saved.task)):
            record = _rescored(plan, saved) if saved.result and saved.task in playable else saved
            if record.result and saved.result:
                changed += record.result.score != saved.result.score
            tally.add(record)
    if changed:
        notes.append(f"{changed} saved scores differ from their replay, which is what is shown.")
    if folder.damaged:
        notes.append(f"{folder.damaged} damaged lines were left out.")
    return Outcome(list(tallies.values()), [f"{folder.path}: {note}" for note in notes])


def rescore(paths: Sequence[Path]) -> Outcome:
    """Several runs as one outcome. An agent that is in more than one is told apart by folder."""
    unique = {path.expanduser().resolve(): path for path in paths}.values()
    runs = {path: _read(RunFolder(path)) for path in unique}
    uses = Counter((tally.agent, tally.task) for run in runs.values() for tally in run.tallies)
    repeated = {agent for (agent, _), count in uses.items() if count > 1}
    names = Counter(path.name for path in runs)
    for path, run in runs.items():
        for tally in run.tallies:
            if tally.agent in repeated:
                tally.label += f" ({path.name if names[path.name] == 1 and path.name else path})"
    return Outcome(
        [tally for run in runs.values() for tally in run.tallies],
        [note for run in runs.values() for note in run.notes],
    )
