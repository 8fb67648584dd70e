"""The expert nurse: the decision that earns most over the likeliest explanations."""

from medtriage_env.agents.base import Agent
from medtriage_env.agents.textbook import Evidence, Shown, textbook
from medtriage_env.clinic.esi import triage
from medtriage_env.clinic.pathways import care_pathway
from medtriage_env.core.task import Move, Task
from medtriage_env.tasks.nurse import PatientObservation, TriageAction, reward


def _decide(observation: PatientObservation) -> Move:
    evidence = Evidence(observation.age, observation.sex)
    evidence.read_complaint(observation.chief_complaint)
    evidence.read("; ".join(observation.symptoms))
    evidence.read_vitals(observation.vitals)
    evidence.read_background(observation.medical_history)
    shown = Shown(told=0.8, signs=0.8, cues=0.85 if observation.masked else 1)
    truths = [
        (level, care_pathway(patient.stage, level), chance)
        for patient, chance in textbook().likeliest(evidence, shown)
        for level in [triage(patient).level]
    ]
    decisions = [
        TriageAction(
            triage_level=level,
            care_pathway=pathway,
            confidence=min(
                1, round(sum(chance for other, _, chance in truths if other == level), 2)
            ),
        )
        for level, pathway, _ in truths
    ]

    def expected(decision: TriageAction) -> float:
        return sum(p * sum(reward(level, way, decision)[0].values()) for level, way, p in truths)

    return max(decisions, key=expected).model_dump()


def expert(task: Task) -> Agent:
    return _decide
