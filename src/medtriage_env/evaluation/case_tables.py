"""The rows of a user's CSV, Excel or JSON Lines file, as text under their headers."""

import csv
import io
import json
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from charset_normalizer import from_bytes

from medtriage_env.core.errors import BadRequest
from medtriage_env.core.extras import require

MAX_BYTES = 256 * 2**20
MAX_COLUMNS = 5000
_HEADER_WITHIN = 50  # rows
_DELIMITERS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
Known = Callable[[str], bool]


class Row(NamedTuple):
    number: int
    cells: list[str]


class CaseTable(NamedTuple):
    headers: list[str]
    rows: list[Row]
    unit: str = "line"
    """What a row's number counts."""
    remark: str = ""


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return "; ".join(map(_cell, value))
    text = "" if value is None else str(value).encode(errors="replace").decode()
    return " ".join(normalize("NFC", text).split())


def _header(rows: Sequence[Row], known: Known) -> tuple[int, int, int]:
    """Of the row with the most known headers: that count, its width, and minus its place."""
    ranks = [
        (len({cell for cell in row.cells if known(cell)}), sum(map(bool, row.cells)), -place)
        for place, row in enumerate(rows[:_HEADER_WITHIN])
    ]
    most = max(ranks, default=(0, 0, 0))
    return next((rank for rank in ranks if rank[0] == most[0] > 0), most)


def _under_header(rows: list[Row], known: Known, unit: str, remark: str = "") -> CaseTable:
    place = -_header(rows, known)[2]
    headers = rows[place].cells if rows else []
    body = [row for row in rows[place + 1 :] if row.cells != headers]
    return CaseTable(headers, body, unit, remark)


def _decode(path: Path, encoding: str | None) -> tuple[str, str]:
    data = path.read_bytes()
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), ""
        except (LookupError, UnicodeError) as error:
            raise BadRequest(f"{path} cannot be read as {encoding}: {error}.") from None
    text = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
    ).best()
    if text is None or "\0" in str(text):
        raise BadRequest(f"{path} holds bytes that are not text. Save it as CSV UTF-8.")
    western = text.encoding == "cp1252" and not data.isascii()
    return str(text), western * "It is read as Windows-1252; for another code page give --encoding."


def _split(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(cleaned := list(map(_cell, cells))):
                yield Row(line, cleaned)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise BadRequest(f"line {line} has a stray or unclosed quote ({error})") from None


def _from_csv(text: str, known: Known, remark: str) -> CaseTable:
    def rank(delimiter: str) -> tuple[int, int, int]:
        return _header(list(islice(_split(text, delimiter, False), _HEADER_WITHIN)), known)

    rows = list(_split(text, max(_DELIMITERS, key=rank), strict=True))
    return _under_header(rows, known, "line", remark)


def _flat(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Fields may be nested, as under "patient" and "vitals"."""
    for name, value in record.items():
        if isinstance(value, dict) and name in ("patient", "vitals"):
            yield from _flat(value)
        else:
            yield name, value


def _from_json(text: str) -> CaseTable:
    is_array = text.lstrip().startswith("[")
    sources = [(1, text)] if is_array else enumerate(io.StringIO(text, newline=None), 1)
    parsed: list[tuple[int, Any]] = []
    for number, source in sources:
        try:
            parsed += [(number, json.loads(source))] if source.strip() else []
        except (ValueError, RecursionError) as error:
            line = number + getattr(error, "lineno", 1) - 1 if is_array else number
            raise BadRequest(f"line {line} is not valid JSON") from None
    unit, records = "record" if is_array else "line", {}
    for number, record in enumerate(parsed[0][1], 1) if is_array else parsed:
        if not isinstance(record, dict):
            raise BadRequest(f"{unit} {number} is not a JSON object")
        records[number] = dict(_flat(record))
    headers = list(dict.fromkeys(name for record in records.values() for name in record))
    if len(headers) > MAX_COLUMNS:
        raise BadRequest(f"it has more than {MAX_COLUMNS:,} different keys")
    rows = [Row(n, [_cell(record.get(name)) for name in headers]) for n, record in records.items()]
    return CaseTable(list(map(_cell, headers)), rows, unit)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs write the wrong ones.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if any(cells := list(map(_cell, values))):
            yield Row(number, cells)


def _from_excel(path: Path, known: Known) -> CaseTable:
    openpyxl = require("openpyxl", "excel")
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of styles and extensions that it does not keep.
        try:
            if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > 4 * MAX_BYTES:
                raise ValueError(f"it unpacks to more than {4 * MAX_BYTES // 2**30} GiB")
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            tops = [list(islice(_sheet_rows(sheet), _HEADER_WITHIN)) for sheet in sheets]
            best = max(range(len(sheets)), key=lambda index: _header(tops[index], known)[0])
            rows = list(_sheet_rows(sheets[best]))
        except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
            raise BadRequest(f"it is not a readable Excel workbook ({error})") from None
    remark = f"Only its sheet {sheets[best].title!r} is read." if sheets[1:] else ""
    return _under_header(rows, known, "row", remark)


def read_table(path: Path, encoding: str | None, known: Known) -> CaseTable:
    """`known` tells which cells are expected headers, and so which row is the header."""
    if not path.is_file():
        raise BadRequest(f"{path} is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise BadRequest(f"{path} is larger than {MAX_BYTES // 2**20} MiB. Split it.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".parquet", ".zip", ".gz"):
        raise BadRequest(f"{path} cannot be read. Save it as CSV, .xlsx or JSON Lines.")
    text, remark = ("", "") if suffix in (".xlsx", ".xlsm") else _decode(path, encoding)
    try:
        if suffix in (".xlsx", ".xlsm"):
            return _from_excel(path, known)
        if suffix in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{"):
            return _from_json(text)
        return _from_csv(text, known, remark)
    except BadRequest as error:
        raise BadRequest(f"{path}: {error}.") from None
