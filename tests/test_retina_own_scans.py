"""Loading users' own scans."""

import numpy as np
import pytest
from PIL import Image

from medtriage_env.core.errors import BadRequest
from medtriage_env.retina.findings import DIAGNOSES, Box
from medtriage_env.retina.own_scans import load_scans

RAMP = np.tile(np.arange(0, 256, 2, dtype=np.uint8), (100, 1))
HEADER = "image,xmin,ymin,xmax,ymax,class\n"


def save(path, pixels=RAMP, mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(path)
    return path


def by_name(path):
    return {scan.name: scan for scan in load_scans(path).scans}


def test_class_folders_are_read_at_any_depth_in_any_case(tmp_path):
    root = tmp_path / "OCT2017 "
    save(root / "test" / "cnv" / "a.JPEG")
    save(root / "Drusen" / "patient 1" / "b.png", mode="RGB")
    save(root / "NORMAL" / "c.tif")
    (root / "NORMAL" / "._c.tif").write_bytes(b"resource fork")
    scans, skipped = load_scans(tmp_path / "OCT2017")
    assert sorted(scan.diagnosis for scan in scans) == ["CNV", "DRUSEN", "NORMAL"]
    assert all(scan.pixels().shape == RAMP.shape and not scan.box_known for scan in scans)
    assert skipped == []


def test_the_first_scans_mix_the_classes_in_the_same_order_wherever_the_folder_is(tmp_path):
    for root in ("here", "there"):
        for index in range(40):
            save(tmp_path / root / DIAGNOSES[index // 10] / f"{index}.png", RAMP[:4, :4])
    here, there = (load_scans(tmp_path / root).scans for root in ("here", "there"))
    assert [scan.name for scan in here] == [scan.name for scan in there]
    assert len({scan.diagnosis for scan in here[:10]}) >= 3


def test_a_16_bit_scan_keeps_its_greys(tmp_path):
    save(tmp_path / "DME" / "deep.png", RAMP.astype(np.uint16) * 257)
    assert np.abs(load_scans(tmp_path).scans[0].pixels().astype(int) - RAMP).max() <= 1


def test_each_unusable_file_is_named_with_its_reason(tmp_path):
    good = save(tmp_path / "DME" / "good.jpg")
    (tmp_path / "DME" / "cut.jpg").write_bytes(good.read_bytes()[:-200])
    (tmp_path / "DME" / "empty.png").touch()
    (tmp_path / "DME" / "volume.dcm").touch()
    Image.new("1", (5000, 5000)).save(tmp_path / "DME" / "huge.png")
    save(tmp_path / "glaucoma" / "other.png")
    scans, skipped = load_scans(tmp_path)
    assert [scan.name for scan in scans] == ["DME/good.jpg"]
    reasons = dict(line.split(": ") for line in skipped)
    assert len(reasons) == 5
    assert reasons["DME/cut.jpg"] == reasons["DME/empty.png"] == "not a readable image"
    assert "16,000,000 pixels" in reasons["DME/huge.png"]
    assert "not a JPEG" in reasons["DME/volume.dcm"]
    assert "not in a folder named" in reasons["glaucoma/other.png"]


@pytest.mark.parametrize(
    ("name", "message"), [("missing", "does not exist"), ("", "no usable scan")]
)
def test_a_path_with_no_scans_is_refused(tmp_path, name, message):
    with pytest.raises(BadRequest, match=message):
        load_scans(tmp_path / name)


def test_octmnist_labels_are_cnv_dme_drusen_and_normal(tmp_path):
    images = np.arange(4, dtype=np.uint8)[:, None, None] * np.ones((28, 28), np.uint8)
    labels = np.arange(4)[:, None]
    np.savez(tmp_path / "oct.npz", train_images=images[:1], train_labels=labels[:1],
             test_images=images, test_labels=labels)  # fmt: skip
    found = {scan.pixels()[0, 0]: scan.diagnosis for scan in load_scans(tmp_path / "oct.npz").scans}
    assert found == {0: "CNV", 1: "DME", 2: "DRUSEN", 3: "NORMAL"}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"other": RAMP}, "no test_images"),
        ({"test_images": RAMP[None], "test_labels": [7]}, "0 to 3"),
        ({"test_images": RAMP[None], "test_labels": [0, 1]}, "do not fit"),
        ({"test_images": np.array([None]), "test_labels": [0]}, "pickle"),
    ],
)
def test_another_kind_of_archive_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "oct.npz", **arrays)
    with pytest.raises(BadRequest, match=message):
        load_scans(tmp_path / "oct.npz")


def test_a_csv_gives_the_box_around_the_lesions_of_the_diagnosis(tmp_path):
    for name in ("a", "b", "c", "d", "NORMAL/e"):
        save(tmp_path / "images" / f"{name}.png")
    (tmp_path / "boxes.csv").write_text(
        HEADER + "a.png,10,20,30,40,Softdrusen\na.png,50,25,60,45,Harddrusen\n"
        "a.png,0,0,120,90,Choroidalfolds\nimages\\b.png,,,,,dme\nc.png,,,,,NORMAL\n"
        "d.png,1,2,3,4,Fluid\ngone.png,1,2,3,4,CNV\n"
    )
    found = {
        n: (s.diagnosis, s.box, s.box_known) for n, s in by_name(tmp_path / "boxes.csv").items()
    }
    assert found == {
        "images/a.png": ("DRUSEN", Box(10, 20, 60, 45), True),
        "images/b.png": ("DME", None, False),
        "images/c.png": ("NORMAL", None, True),
        "images/d.png": (None, Box(1, 2, 3, 4), True),
    }
    scans, skipped = load_scans(tmp_path)
    assert len(scans) == 5
    assert [line.split(":")[0] for line in skipped] == ["gone.png"]


def test_a_csv_saved_by_a_spreadsheet_reads_the_same(tmp_path):
    save(tmp_path / "a.png")
    text = (
        "\ufeffMy boxes;;\r\nClass;Image;X min;Y min;X max;Y max\r\n;;\r\nCNV;a.png;1,5;2;30;40\r\n"
    )
    (tmp_path / "boxes.csv").write_bytes(text.encode())
    assert by_name(tmp_path)["a.png"].box == Box(1.5, 2, 30, 40)


@pytest.mark.parametrize(
    "corners",
    ["1,2,three,4", "30,2,10,4", "1,2,inf,4", "0.1,0.1,0.5,0.5", "1,2", '"1,010",2,30,40'],
)
def test_a_bad_box_is_refused_with_its_line(tmp_path, corners):
    save(tmp_path / "a.png")
    (tmp_path / "boxes.csv").write_text(f"{HEADER}a.png,1,2,3,4,CNV\na.png,{corners},CNV\n")
    with pytest.raises(BadRequest, match="line 3"):
        load_scans(tmp_path)
