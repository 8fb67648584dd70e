"""The task: which patients come, what the agent is told, and how it is paid."""

from functools import cache

from medtriage_env.clinic import care, formulary
from medtriage_env.clinic.cohorts import Cohort, draw_case, pictures
from medtriage_env.clinic.obstacles import rule_out
from medtriage_env.clinic.patient import Patient
from medtriage_env.clinic.what_if import WhatIf
from medtriage_env.core.dice import Weighted
from medtriage_env.core.task import Draw, Task
from medtriage_env.tasks.encounter.types import EncounterAction, EncounterObservation
from medtriage_env.tasks.encounter.visit import MAX_STEPS, Visit

OBSTRUCTED = 0.4
"""In this share of cases, something that must be asked about rules out the usual first choice."""
_BY_LEVEL = {1: 1.5, 2: 2, 3: 1.5, 4: 0.6, 5: 0.4}
"""Serious illness is drawn oftener, since minor illness leaves little to work up."""
_SELF_LIMITING = 0.35
"""How often, beside the others, a stage is drawn that needs only supportive care."""

REPLY_FORMAT = (
    'Reply with one JSON object: {"action_type": "<ask, examine, order_test, treat or wait>", '
    '"target": "<your own words>"} or {"action_type": "finish", "diagnosis": "<one diagnosis>", '
    '"disposition": "<home, observe, admit, surgery or icu>"}'
)
INSTRUCTION = f"""\
You are the emergency physician. Take this patient from the door to a disposition in at most \
{MAX_STEPS} steps. A target may list several items, with semicolons between; each is charged.
- ask (1 minute, $10): a symptom, or a topic such as the history of the illness. Allergies, \
medicines, past history and pregnancy are unknown until you ask.
- examine (2 minutes, $20): a part of the body, or the vital signs.
- order_test: bedside tests and ECG $25-350 (most at once); labs $60-300 (15-90 minutes; cultures \
are not back today); X-ray $350 (35); ultrasound $450-2,200 (10-65); CT $1,700-3,900 (45-85); \
MRI $3,500 (150).
- treat (2 minutes): a named drug ($50), procedure ($300) or operation ($8,000), a consult, or \
supportive care. Dose and route are optional. Prescriptions for home count only if ordered here.
- wait: for the next result, or give "all", a test or a number of minutes.
- finish: one diagnosis and a disposition. The disposition surgery includes the operation.
The illness runs on until it gets its main treatment. Recovery is not shown, so choose the \
disposition by how ill the patient has been.
Score: diagnosis 40% (halved if it needs a test to confirm it, and that is not back), main \
treatment 35%, disposition 25%. Treat within 30 minutes if life is in danger now, 2 hours if the \
risk is high, else 4 hours. Needless treatments, and spending well beyond a focused work-up, \
lower the score; supportive care never does. An unsafe treatment, sending home a dangerous \
illness, or running out of steps scores 0.
{REPLY_FORMAT}"""


@cache
def _cohort(test: bool) -> Cohort:
    return Weighted(
        (
            picture,
            weight
            * _BY_LEVEL[picture.stage.level]
            * (_SELF_LIMITING if care.is_supportive(first) else 1),
        )
        for picture, weight in pictures(test)
        if not picture.condition.obvious and "no_pulse" not in picture.stage.vitals
        for first in [picture.stage.treatments[0].drug]
    )


def _shape(patient: Patient) -> Patient | None:
    dice, first = patient.dice.fork("obstacle"), patient.stage.treatments[0].drug
    if dice.roll() < OBSTRUCTED and formulary.is_safe(first, patient):
        patient = rule_out(patient, first, dice) or patient
    treatable = any(
        all(formulary.is_safe(drug, patient) for drug in (treatment.drug, *treatment.regimen))
        for treatment in patient.stage.treatments
    )
    return patient if treatable else None


class FullEncounter(Task):
    id = "full-encounter"
    version = 1
    family = "encounter"
    difficulty = "hard"
    description = "Question, examine, test and treat one patient, from the door to a disposition."
    reply_format = REPLY_FORMAT
    max_steps = MAX_STEPS
    action_type = EncounterAction
    observation_type = EncounterObservation
    options_type = WhatIf
    rewards = """\
Only `finish` is paid. Score = (diagnosis + treatment + disposition) × thrift.

| Part | Earns |
|---|---|
| Diagnosis: the true one, or a subtype that is true of this patient | 0.40 |
| or one of its fair alternatives, or a subtype that is not true | 0.10 |
| either of these, where the illness needs a test to confirm it and none came back | Half |
| Treatment: an accepted one, with a partner drug if it has a regimen | 0.35 |
| or only in part: no partner, a wrong route, under half the dose, another drug of the class, a \
reserve that was not needed, or supportive care where a cure exists | 0.175 |
| Disposition: the one that the patient now needs | 0.25 |
| or a neighboring one | 0.075 to 0.175 |
| Any unsafe treatment, flagged `contraindicated` or `overdose` | Score 0 |
| Sending home a threat to life, limb or sight, flagged `unsafe_discharge` | Score 0 |

- **Confirmation.** `proofs` in `clinic/data/menu.toml` lists the diagnoses that need a test, such
  as an ECG for an arrhythmia. None is needed before an urgent operation.
- **A hedge** ("pneumonia or PE") is no diagnosis.
- **Time.** Treatment is due by minute 30 at triage level 1, 120 at level 2, and 240 otherwise.
  Later, it is × due / minute, and at least × 0.4. After the patient has worsened it is × 0.75.
  A full treatment halts the illness. The disposition `surgery` counts as the operation.
- **Needless treatments** have no place at any stage of this illness, or are the third of one
  class. The first is forgiven; each further one takes a quarter of the treatment part.
- **Supportive care** (fluids, oxygen, pain relief, antiemetics, advice, a consult) has a place in
  every illness. Where it is the treatment, it is paid only beside a diagnosis that earns something.
- **Thrift** is 1 within the allowance, and beyond it 0.5 + 0.5 × allowance / spent. The allowance
  is this illness's usual tests, the treatments that had a place, and $4,000, $3,000, $2,000, $800
  or $600 by triage level.
- A stay of 4 hours counts as observation. After an operation, `admit` and `icu` count as `surgery`.
- What is not understood is answered with near matches from the whole menu, and costs no money."""

    def start(self, draw: Draw, options: WhatIf) -> Visit:
        patient = draw_case(draw, _cohort(draw.split == "test"), _shape, options)
        return Visit(patient, options, INSTRUCTION)


TASK = FullEncounter()
