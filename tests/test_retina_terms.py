"""Reading and grading a report of a scan."""

import pytest

from medtriage_env.core.dice import Dice
from medtriage_env.retina.anatomy import draw_eye
from medtriage_env.retina.findings import Biomarker
from medtriage_env.retina.terms import DISRUPTION, FLUID, LOST_PIT, grade_report, read_report

CYSTS, UNDER, THICK, FOCI, LIFTED, MATERIAL, DRUSEN, PIT, INTACT, DRY = Biomarker
NORMAL_EYE = draw_eye(Dice("report"), "NORMAL")


@pytest.mark.parametrize("marker", Biomarker)
def test_a_biomarker_is_read_from_its_own_name(marker):
    assert read_report(marker.value) == [marker]


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("Cystoid spaces, hard exudates and CST of 450 µm", [CYSTS, FOCI, THICK]),
        ("Central thickness 260 µm", []),
        ("Irregular PED with SRF and SHRM; no IRF", [LIFTED, UNDER, MATERIAL]),
        ("Intraretinal and subretinal fluid", [CYSTS, UNDER]),
        ("Fluid beneath the retina, and the RPE is elevated", [UNDER, LIFTED]),
        ("retinal pigment epithelium (RPE) elevation", [LIFTED]),
        ("Dark, round spaces and bright spots", [CYSTS, FOCI]),
        ("intraretnal flud, retinal thikening", [CYSTS, THICK]),
        ("Soft drusen without fluid", [DRUSEN, DRY]),
        ("No intraretinal or subretinal fluid", [DRY]),
        ("No subretinal fluid", []),
        ("No drusen, cysts or exudates", []),
        ("No fluid, intact layers and a normal foveal contour", [DRY, INTACT, PIT]),
        ("The layers appear intact, with no loss of the foveal pit", [INTACT, PIT]),
        ("Loss of the foveal depression", [LOST_PIT]),
        ("The foveal pit is absent and the layers are disrupted", [LOST_PIT, DISRUPTION]),
        ("No foveal pit, no intact layers", [LOST_PIT, DISRUPTION]),
        ("There is fluid", [FLUID]),
        ("This is diabetic macular edema", []),
    ],
)
def test_a_report_is_read_as_findings(text, claims):
    assert read_report(text) == claims


def test_only_the_first_five_findings_are_read():
    assert read_report("; ".join(Biomarker)) == list(Biomarker)[:5]


@pytest.mark.parametrize(
    ("text", "grade"),
    [
        ("Foveal pit, intact layers, lack of fluid", 1),
        ("Foveal pit. Foveal pit. Foveal depression.", 1 / 3),
        ("Foveal pit, intact layers, drusen", 2 / 3 * 2 / 3),
        ("No foveal pit", 0),
        ("It looks fine to me", 0),
        ("", 0),
    ],
)
def test_the_grade_is_the_share_found_times_the_share_true(text, grade):
    assert grade_report(text, NORMAL_EYE) == pytest.approx(grade)


def test_a_true_remark_that_is_no_biomarker_costs_nothing():
    eye = draw_eye(Dice("report"), "DRUSEN")
    assert eye.pit_depth > 25
    assert grade_report("; ".join([PIT, *eye.biomarkers]), eye) == 1
