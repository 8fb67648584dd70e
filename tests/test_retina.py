"""The anatomy, the pixels made from it, and the measurements."""

import re
from functools import cache

import numpy as np
import pytest

from medtriage_env.core.dice import Dice
from medtriage_env.retina.anatomy import draw_eye
from medtriage_env.retina.findings import DIAGNOSES, Biomarker, Box, iou
from medtriage_env.retina.images import enhance, from_data_url, to_data_url
from medtriage_env.retina.layers import Layer
from medtriage_env.retina.measure import APPEARANCES, measure
from medtriage_env.retina.render import render

FLUIDS = {Biomarker.INTRARETINAL_FLUID, Biomarker.SUBRETINAL_FLUID}


@cache
def eyes(diagnosis, count=60):
    return [draw_eye(Dice(f"{diagnosis}/{index}"), diagnosis) for index in range(count)]


def mask(eye, top, bottom):
    rows = np.arange(eye.size[1])[:, None] + 0.5
    return (rows > top) & (rows < bottom)


def lesion_mask(eye, kind):
    return np.any([mask(eye, x.top, x.bottom) for x in eye.lesions if x.kind == kind], axis=0)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (Box(0, 0, 10, 10), Box(5, 0, 15, 10), 50 / 150),
        (Box(0, 0, 10, 10), Box(20, 20, 30, 30), 0),
        (Box(5, 5, 5, 5), Box(5, 5, 5, 5), 0),
        (None, None, 1),
        (None, Box(0, 0, 1, 1), 0),
    ],
)
def test_iou_is_the_shared_area_over_the_joint_area(first, second, expected):
    assert iou(first, second) == iou(second, first) == pytest.approx(expected)


def test_the_same_dice_give_the_same_scan():
    first, second = (draw_eye(Dice("twice"), "CNV") for _ in range(2))
    assert first.box == second.box
    assert np.array_equal(render(first), render(second))


def test_the_frame_does_not_depend_on_the_diagnosis():
    for index in range(20):
        drawn = [draw_eye(Dice(f"frame/{index}"), diagnosis) for diagnosis in DIAGNOSES]
        assert len({(eye.size, eye.column_um) for eye in drawn}) == 1


def test_a_normal_macula_has_a_pit_and_a_normal_thickness():
    central = [eye.retina.central_thickness() for eye in eyes("NORMAL")]
    assert abs(np.mean(central) - 270) < 24
    assert max(central) < 305
    assert all(eye.box is None and eye.pit_depth > 40 for eye in eyes("NORMAL"))


def test_edema_leaves_the_rpe_flat_and_drusen_leak_no_fluid():
    assert all(eye.retina.elevation().max() == 0 for eye in eyes("DME"))
    assert all(FLUIDS.isdisjoint(x.kind for x in eye.lesions) for eye in eyes("DRUSEN"))


@pytest.mark.parametrize("diagnosis", ["CNV", "DME"])
def test_wet_disease_comes_in_many_mixes_and_fluid_does_not_tell_which(diagnosis):
    assert len({eye.biomarkers for eye in eyes(diagnosis)}) >= 6
    assert {marker for eye in eyes(diagnosis) for marker in eye.biomarkers} >= FLUIDS


@pytest.mark.parametrize("diagnosis", ["CNV", "DME", "DRUSEN"])
def test_every_disease_has_a_box_in_the_frame_and_one_to_five_biomarkers(diagnosis):
    for eye in eyes(diagnosis):
        assert eye.box.area > 0
        assert eye.box.within(Box(12, 0, eye.size[0] - 12, eye.size[1])) == eye.box
        assert 1 <= len(eye.biomarkers) <= 5
        assert (np.diff(eye.edges, axis=0) >= 0).all()


def test_cysts_are_darker_and_exudates_brighter_than_the_tissue_around_them():
    for eye in eyes("DME"):
        pixels = from_data_url(to_data_url(render(eye)))
        tissue = mask(eye, eye.edges[Layer.INNER_PLEXIFORM], eye.edges[Layer.LIMITING_MEMBRANE])
        for lesion in eye.lesions:
            tissue &= ~mask(eye, lesion.top, lesion.bottom)
        around = pixels[tissue].mean()
        kinds = {lesion.kind for lesion in eye.lesions}
        foci = np.zeros_like(tissue)
        if Biomarker.BRIGHT_FOCI in kinds:
            foci = lesion_mask(eye, Biomarker.BRIGHT_FOCI)
            assert pixels[foci].mean() > around + 25
        for kind in kinds & FLUIDS:
            assert pixels[lesion_mask(eye, kind) & ~foci].mean() < around - 12


def test_the_bright_band_in_the_pixels_rises_over_the_tallest_druse():
    for eye in eyes("DRUSEN")[:30]:
        column = int(eye.retina.elevation().argmax())
        pixels = render(eye)[:, column - 2 : column + 3].mean(axis=1)
        top, bottom = eye.edges[[Layer.RPE, Layer.SUB_RPE_SPACE], column]
        on_top = pixels[round(top) : round(bottom)].mean()
        assert on_top > pixels[round(eye.edges[Layer.BRUCH, column]) + 3 :][:8].mean()
        assert eye.box.y1 <= top and eye.box.x1 <= column < eye.box.x2


def test_enhancing_smooths_the_speckle_and_widens_the_range():
    dim = np.minimum(render(eyes("NORMAL")[0]), 200) // 2
    enhanced = enhance(dim)
    assert enhanced.shape == dim.shape
    assert enhanced.max() == 255

    def grain(pixels):
        return np.abs(np.diff(pixels.astype(int))).mean() / pixels.std()

    assert grain(enhanced) < grain(dim) / 2


@pytest.mark.parametrize("diagnosis", DIAGNOSES)
def test_a_measurement_lists_the_lesions_and_never_the_diagnosis(diagnosis):
    for eye in eyes(diagnosis)[:20]:
        text = measure(eye, None, Dice("noise"))
        assert not re.search("cnv|dme|drus|normal|diabet|neovasc|edema", text, re.IGNORECASE)
        listed = {kind for kind, appearance in APPEARANCES.items() if appearance in text}
        assert listed == {lesion.kind for lesion in eye.lesions}


def test_a_measurement_is_noisy_around_the_true_thickness():
    eye = eyes("DME")[0]
    texts = [measure(eye, None, Dice(f"noise/{index}")) for index in range(30)]
    means = [int(re.search(r"mean (\d+)", text)[1]) for text in texts]
    assert len(set(means)) > 5
    assert np.mean(means) == pytest.approx(eye.retina.height().mean(), abs=5)


def test_a_measurement_sees_only_inside_its_box():
    for eye in eyes("CNV")[:10]:
        for region in (Box(0, 0, eye.box.x1, 496), Box(0, 0, 500, eye.box.y1), Box(9, 9, 9, 9)):
            assert "nothing else" in measure(eye, region, Dice("noise"))
