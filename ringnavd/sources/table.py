"""Reads a recording's CSV files, as a program or a spreadsheet saved them."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from ringnavd.errors import InputError

MAX_FILE_BYTES = 256 << 20  # a day at 30 Hz
MAX_LINES_ABOVE_HEADER = 20
MAX_HEADER_CHARACTERS = 4096
DELIMITERS = ",;\t|"
COMMENT = re.compile(r"#(?![A-Z#])")  # but not a spreadsheet's #VALUE! or #####
UNKNOWN = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none"}  # as Python, C, R, spreadsheets and SQL write it
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


@dataclass(slots=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]
    t: float = 0.0

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}")

    def number(self, column: str) -> float:
        text = self.cells.get(column, "")
        # No value here is written with thousands marks, so a comma is a decimal comma.
        plain = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
        if not (NUMBER.fullmatch(plain) and math.isfinite(value := float(plain))):
            raise self.fault(f"{column} is {text[:40]!r}, which is not a finite number")
        return value

    def number_if_known(self, column: str) -> float | None:
        return None if self.cells.get(column, "").lower() in UNKNOWN else self.number(column)


def timed_rows(path: Path, required: str, optional: Sequence[str] = ()) -> Iterator[Row]:
    """The rows of a table with a column `t`, which may repeat but not fall, and one other that is required."""
    previous = None
    for row in _rows(path, ("t", required), optional):
        row.t = row.number("t")
        if previous and row.t < previous.t:
            raise row.fault(f"time must increase, but t is {row.cells['t']} after {previous.cells['t']}")
        yield (previous := row)
    if previous is None:
        raise InputError(f"{path} has no rows below its header")


def _rows(path: Path, required: Sequence[str], optional: Sequence[str]) -> Iterator[Row]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB: split the recording")
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            header_line, delimiter, names = _header(file, path, required)
            for name in (*required, *optional):
                if names.count(name) > 1:
                    raise InputError(f"{path} has two columns named {name}")
            blanks = [""] * len(names)
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                if any(cells) and not COMMENT.match(cells[0]):
                    row = Row(path, header_line + reader.line_num, dict(zip(names, cells + blanks, strict=False)))
                    if any(cells[len(names) :]):
                        raise row.fault(f"there are {len(cells)} values for {len(names)} columns")
                    yield row
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}") from None


def _header(file: TextIO, path: Path, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and names. The delimiter is the one that yields the required names."""
    lines = iter(lambda: file.readline(MAX_HEADER_CHARACTERS), "")
    for number, line in enumerate(islice(lines, MAX_LINES_ABOVE_HEADER), start=1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line.lstrip("#")], delimiter=delimiter, skipinitialspace=True), [])
            names = ["_".join(cell.lower().replace("-", " ").split()) for cell in cells]
            if set(required) <= set(names):
                return number, delimiter, names
    raise InputError(f"{path} must be UTF-8 CSV, with a header that names the columns {' and '.join(required)}")
