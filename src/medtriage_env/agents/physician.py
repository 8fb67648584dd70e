"""The expert physician: it reads the chart, and applies the textbook and the rules."""

from collections import Counter

from medtriage_env.agents.base import Agent
from medtriage_env.agents.textbook import Evidence, Shown, textbook
from medtriage_env.clinic import reading
from medtriage_env.core.task import Move, Task
from medtriage_env.tasks.chart import PatientInfo
from medtriage_env.tasks.physician import diagnosis, treatment, vital_triage
from medtriage_env.tasks.physician.base import MedTriageObservation

_WORKED_UP = Shown(told=1, signs=1, results=1)


def read_chart(chart: PatientInfo) -> Evidence:
    """A user's own case may lack an age or a sex: it is then read as a woman of 40."""
    age = reading.ADULT if chart.age is None else chart.age
    evidence = Evidence(age, chart.sex or "female", chart.weight_kg)
    evidence.read_complaint(chart.chief_complaint)
    evidence.read(chart.history)
    evidence.read_vitals(vars(chart.vitals))
    for lab in chart.lab_results:
        evidence.read_lab(lab.name, lab.value)
    evidence.known = [reading.read_known(text) for text in chart.known_conditions]
    evidence.medicines = [reading.read_medicine(text) for text in chart.current_medications]
    evidence.allergies = [reading.read_allergy(text) for text in chart.allergies]
    return evidence


def _triage(observation: MedTriageObservation) -> Move:
    likely = textbook().likeliest(read_chart(observation.patient), Shown())
    answers = [(vital_triage.best_answer(patient), chance) for patient, chance in likely]
    levels: Counter[int] = Counter()
    for answer, chance in answers:
        levels[answer["esi_level"]] += chance  # type: ignore[assignment]
    return max(answers, key=lambda pair: levels[pair[0]["esi_level"]])[0]


def _diagnose(observation: MedTriageObservation) -> Move:
    ((patient, _),) = textbook().likeliest(read_chart(observation.patient), _WORKED_UP, most=1)
    return diagnosis.best_answer(patient)


def _treat(observation: MedTriageObservation) -> Move:
    book, evidence, context = textbook(), read_chart(observation.patient), observation.context
    chances = book.posterior(evidence, _WORKED_UP)
    confirmed = [
        column
        for column, (condition, stage, _) in enumerate(book.pictures)
        if condition.name == context["confirmed_diagnosis"] and stage.label == context["severity"]
    ]
    return treatment.best_answer(book.imagine(evidence, max(confirmed, key=chances.__getitem__)))


def expert(task: Task) -> Agent:
    experts = {
        "vital-triage": _triage,
        "differential-diagnosis": _diagnose,
        "treatment-safety": _treat,
    }
    return experts[task.id]
