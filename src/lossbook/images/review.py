"""review.csv: the questions that a run asks, and the answers as a spreadsheet saves them."""

import codecs
import csv
import io
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from lossbook.core import tables
from lossbook.core.errors import InputError
from lossbook.images.domains import UNKNOWN, Domains, spelling
from lossbook.runs import Run


def table(run: Run, data: Domains) -> pd.DataFrame:
    """The images most worth asking about, each with its guess, and then the earlier answers."""
    labels, paths = [*data.classes, UNKNOWN], data.names()
    guesses = run["predictions"][-1]
    rows = [{"path": paths[row], "label": labels[guesses[row]]} for row in run["to_review"]]
    for row, label in data.corrections.items():
        rows.append({"path": paths[row], "label": label, "answered": "yes"})
    return pd.DataFrame(rows, columns=["path", "label"] + ["answered"] * bool(data.corrections))


def read(file: Path, data: Domains, only_answered: bool = False) -> Domains:
    """`data` with the corrections in a file. `only_answered` leaves out a run's fresh guesses."""
    rows = {_path_key(name): row for row, name in enumerate(data.names())}
    rows |= {_path_key(str(path.absolute())): row for row, path in enumerate(data.target)}
    corrections: dict[int, str] = {}
    blank = 0
    for line, cells in _records(file):
        where, path, given = f"{file}, line {line}", cells["path"], cells["label"].strip()
        if only_answered and not cells.get("answered"):
            continue
        found = [rows[key] for key in map(_path_key, _readings(path)) if key in rows]
        if not found:
            raise InputError(f"{where}: the target {data.folder} has no image {path!r}")
        if not given:
            blank += 1
            continue
        label = _label(cells["label"], data.classes, where)
        if corrections.setdefault(found[0], label) != label:
            raise InputError(
                f"{where}: {path!r} is {label!r} here, and {corrections[found[0]]!r} above"
            )
    note = f"Answers read from {file.name}: {len(corrections)}."
    if blank:
        note += f" Rows passed over, as they have no label: {blank}."
    return data._replace(corrections=corrections, notes=[*data.notes, note])


def _text(file: Path) -> str:
    """Excel saves UTF-8, UTF-16 or Windows-1252. A name that is misread matches no image."""
    content = file.read_bytes()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _records(file: Path) -> list[tuple[int, dict[str, str]]]:
    """Each row below the header, with its line. The separator is the one that splits the header."""
    text = _text(file).replace("\N{BYTE ORDER MARK}", "")  # Joined files have one each.
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        try:
            lines = [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
        except csv.Error:
            continue
        for start, (_, cells) in enumerate(lines):
            header = [cell.strip().casefold() for cell in cells]
            if header.count("path") == header.count("label") == 1:
                padding, path = [""] * len(header), header.index("path")
                return [
                    (line, dict(zip(header, row + padding, strict=False)))
                    for line, row in lines[start + 1 :]
                    if (row + padding)[path] != cells[path]  # And a header each.
                ]
    raise InputError(
        f"{file} needs a header with the columns path and label, once each. "
        "From a spreadsheet, save it as CSV."
    )


def _readings(cell: str) -> list[str]:
    """What a cell can stand for, likeliest first. `tables.cell` guards formulas by apostrophes."""
    bare = cell.strip()
    return [cell, bare, bare[1:]] if tables.cell(bare[1:]) == bare else [cell, bare]


def _path_key(path: str) -> str:
    """The same however a system spells the path, and as `tables.csv` writes a broken name."""
    path = path.encode(errors="backslashreplace").decode()
    return normalize("NFC", path).replace("\\", "/").removeprefix("./")


def _label(cell: str, classes: list[str], where: str) -> str:
    """The label that a cell names: as it stands, or else in another spelling."""
    labels, readings = [*classes, UNKNOWN], _readings(cell)
    for key in (str, _loosely):
        alike = [label for label in labels if key(label) in map(key, readings)]
        if len(alike) == 1:
            return alike[0]
    raise InputError(
        f"{where}: the label {cell!r} is not one of {', '.join(labels)}. "
        f"For an image of any other class, write {UNKNOWN}."
    )


def _loosely(name: str) -> str | float:
    """A spreadsheet changes case, and saves the class 007 as 7 and 1.50 as 1,5."""
    number = name.strip().replace(",", ".", 1)
    return float(number) if number.replace(".", "", 1).isdecimal() else spelling(name)
