"""Users' own scans: class folders, an OCTMNIST archive, or a CSV of boxes."""

import hashlib
import os
import unicodedata
import warnings
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from medtriage_env.core.errors import BadRequest
from medtriage_env.retina.box_tables import Annotation, is_box_table, read_box_table
from medtriage_env.retina.findings import DIAGNOSES, Box, Diagnosis, diagnosis_named
from medtriage_env.retina.images import Pixels

MAX_PIXELS = 16_000_000
MAX_FILE_BYTES = 64 * 2**20
MAX_ARRAY_BYTES = 2**30
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"}


@dataclass(frozen=True, eq=False)
class OwnScan:
    """A real scan and what is known of it. Its name is for the user, and no agent sees it."""

    name: str
    source: Path | Pixels = field(repr=False)
    diagnosis: Diagnosis | None = None
    box: Box | None = None
    box_known: bool = False
    """With no `box`, true means that there is no lesion, and false that nobody drew one."""

    def pixels(self) -> Pixels:
        return _read_image(self.source) if isinstance(self.source, Path) else self.source


class LoadedScans(NamedTuple):
    scans: list[OwnScan]
    """In a fixed shuffled order, so that the first few mix the classes."""
    skipped: list[str]
    """Each file that cannot be used, as "name: reason"."""


def load_scans(path: str | os.PathLike[str]) -> LoadedScans:
    """Read a folder, an `.npz` or a `.csv`. Raises `BadRequest` if no scan can be used."""
    path = Path(path).expanduser()
    if not path.exists():
        spaced = path.parent / f"{path.name} "
        if not spaced.exists():
            raise BadRequest(f"{path} does not exist.")
        path = spaced  # The Kermany archive's root folder ends in a space that nobody sees.
    if path.is_dir():
        scans, skipped = _from_folder(path.absolute())
    elif path.suffix.lower() == ".npz":
        scans, skipped = _from_archive(path), []
    elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
        scans, skipped = _from_folder(path.absolute().parent, table=path.absolute())
    else:
        raise BadRequest(f"{path} is not a folder, an .npz archive or a .csv of boxes.")
    if not scans:
        layout = f"Put images in folders named {', '.join(DIAGNOSES)}, or list them in a CSV."
        detail = f"{len(skipped)} skipped: {'; '.join(skipped[:3])}." if skipped else layout
        raise BadRequest(f"{path} holds no usable scan. {detail}")
    scans.sort(key=lambda scan: hashlib.sha256(os.fsencode(scan.name)).digest())
    return LoadedScans(scans, skipped)


def _read_image(path: Path) -> Pixels:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"larger than {MAX_FILE_BYTES // 2**20} MiB")
    with Image.open(path, formats=_FORMATS) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        upright = ImageOps.exif_transpose(image) or image
        deep = upright.mode.startswith(("I", "F"))  # Pillow's own conversion clips these at 255.
        return _as_bytes(np.asarray(upright)) if deep else np.asarray(upright.convert("L"))


def _as_bytes(values: NDArray[np.generic]) -> Pixels:
    if values.dtype == np.uint8:
        return np.asarray(values, np.uint8)
    levels = np.maximum(np.nan_to_num(values.astype(np.float32)), 0)
    return np.asarray(np.rint(levels / (levels.max() or 1) * 255), np.uint8)


def _files(root: Path) -> list[Path]:
    """Every visible file under the root, following links but entering each folder once."""
    found, entered = [], set()
    for folder, folders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    return found


def _from_folder(root: Path, table: Path | None = None) -> LoadedScans:
    files = _files(root)
    tables = (
        [table] if table else [f for f in files if f.suffix.lower() == ".csv" and is_box_table(f)]
    )
    by_name = defaultdict(list)
    for file in files:
        by_name[_folded(file.name)].append(file)

    scans, skipped = [], []
    images: dict[Path, list[Annotation]] = {}
    if not table:
        images = {file: [] for file in files if file.suffix.lower() in _SUFFIXES}
        skipped = [
            f"{file.relative_to(root)}: not a JPEG, PNG, TIFF, BMP or WebP file"
            for file in files
            if file not in images and file not in tables and diagnosis_named(file.parent.name)
        ]
    for listing in tables:
        for row in read_box_table(listing):
            if found := _locate(row.image, listing.parent, by_name):
                images.setdefault(found, []).append(row)
            else:
                skipped.append(f"{row.image}: no such image, or several of that name")
    for file, rows in images.items():
        name = Path(os.path.relpath(file, root)).as_posix()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", Image.DecompressionBombWarning)
                scans.append(_describe(file, name, [root.name, *name.split("/")[:-1]], rows))
        except Image.DecompressionBombError:
            skipped.append(f"{name}: more than {MAX_PIXELS:,} pixels")
        except (OSError, SyntaxError):
            skipped.append(f"{name}: not a readable image")
        except ValueError as error:
            skipped.append(f"{name}: {error}")
    return LoadedScans(scans, list(dict.fromkeys(skipped)))


def _folded(name: str) -> str:
    """Names that Windows or macOS would take for one file become the same."""
    return unicodedata.normalize("NFC", name).lower()


def _locate(written: str, folder: Path, by_name: dict[str, list[Path]]) -> Path | None:
    """The image that a table names: beside the table, or else the one file whose path ends so."""
    path = Path(written.replace("\\", "/"))
    if os.path.isfile(folder / path):
        return folder / path
    ending = _folded(f"/{path.as_posix()}".replace("//", "/"))
    named = by_name.get(_folded(path.name), [])
    matches = [file for file in named if _folded(file.as_posix()).endswith(ending)]
    return matches[0] if len(matches) == 1 else None


def _describe(file: Path, name: str, folders: list[str], rows: list[Annotation]) -> OwnScan:
    named = {row.diagnosis for row in rows if row.diagnosis}
    if "CNV" in named:
        named.discard("DRUSEN")  # Drusen are the ground that neovascular disease grows on.
    if len(named) > 1:
        raise ValueError(f"listed as both {' and '.join(sorted(named))}")
    filed = (diagnosis_named(folder) for folder in reversed(folders))
    diagnosis = named.pop() if named else next(filter(None, filed), None)
    lesions = [row.lesion for row in rows]
    drusen = [row for row in rows if "drusen" in row.lesion]
    if diagnosis is None and drusen and not any("fluid" in lesion for lesion in lesions):
        diagnosis = "DRUSEN"
    own = drusen if diagnosis == "DRUSEN" else [r for r in rows if r.diagnosis == diagnosis]
    boxes = [row.box for row in own or rows if row.box and diagnosis != "NORMAL"]
    if diagnosis is None and not boxes:
        raise ValueError(f"not in a folder named {', '.join(DIAGNOSES)}, and in no CSV of boxes")

    height, width = _read_image(file).shape
    box = Box.around(boxes).within(Box(0, 0, width, height)) if boxes else None
    if box and not box.area:
        raise ValueError(f"its boxes lie outside its {width} × {height} pixels")
    return OwnScan(name, file, diagnosis, box, bool(box or (rows and diagnosis == "NORMAL")))


def _from_archive(path: Path) -> list[OwnScan]:
    """OCTMNIST's test split, or else the first of its other splits that the archive has."""
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        splits = ("test_", "val_", "train_", "")
        split = next((s for s in splits if {f"{s}images.npy", f"{s}labels.npy"} <= {*sizes}), None)
        if split is None:
            raise ValueError("it has no test_images and test_labels")
        if sizes[f"{split}images.npy"] + sizes[f"{split}labels.npy"] > MAX_ARRAY_BYTES:
            raise ValueError(f"{split}images is larger than {MAX_ARRAY_BYTES // 2**30} GiB")
        with np.load(path) as arrays:
            images, labels = arrays[f"{split}images"], arrays[f"{split}labels"].ravel()
        if images.ndim == 4 and images.shape[3] in (1, 3):
            images = images.mean(axis=3).astype(images.dtype)
        if images.ndim != 3 or len(images) != len(labels):
            raise ValueError(f"{len(labels)} labels do not fit images of shape {images.shape}")
        if not 0 < images.shape[1] * images.shape[2] <= MAX_PIXELS:
            raise ValueError(f"its images are empty, or have more than {MAX_PIXELS:,} pixels")
        if not np.isin(labels, range(len(DIAGNOSES))).all():
            raise ValueError("labels must be 0 to 3, for CNV, DME, drusen and normal")
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise BadRequest(f"{path} cannot be read as OCTMNIST: {error}.") from None
    return [
        OwnScan(f"{split}images[{index}]", _as_bytes(image), DIAGNOSES[int(label)])
        for index, (image, label) in enumerate(zip(images, labels, strict=True))
    ]
