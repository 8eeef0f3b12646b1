"""The plain tables in which public data sets list their frames and reference poses."""

import csv
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.sources.attitudes import is_unit, quaternion_matrices

MAX_TABLE_BYTES = 64 << 20  # five times the longest of theirs


class Row(NamedTuple):
    line: int
    cells: list[str]


class Poses(NamedTuple):
    times_s: Floats
    world_from_body: Floats  # (poses, 3, 3), in a world whose z is up


def rows(path: Path, columns: int) -> list[Row]:
    """The values of each line, which commas, semicolons or spaces divide, and of which there are at least `columns`."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES >> 20} MB")
    table = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line, text in enumerate(file, start=1):
            text = text.partition("#")[0]
            delimiter = ";" if ";" in text else "," if "," in text else None  # an empty cell must keep its place
            cells = [cell.strip().strip('"') for cell in _split(path, line, text, delimiter)]
            if any(cells):
                if len(cells) < columns:
                    raise InputError(f"{path}, line {line}: expected {columns} values, and there are {len(cells)}")
                table.append(Row(line, cells[: columns + 1]))
    if not table:
        raise InputError(f"{path} has no rows")
    return table


def _split(path: Path, line: int, text: str, delimiter: str | None) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True)) if delimiter else text.split()
    except csv.Error as error:
        raise InputError(f"{path}, line {line} is not valid CSV: {error}") from None


def stamps(path: Path, table: list[Row], column: int = 0) -> Floats:
    """Times, which may repeat but not fall."""
    values = _numbers(path, table, [column])[:, 0]
    for index in np.flatnonzero(np.isnan(values)):
        raise InputError(f"{path}, line {table[index].line}: it has no time")
    for index in np.flatnonzero(np.diff(values, prepend=-np.inf) < 0):
        raise InputError(f"{path}, line {table[index].line}: time must increase")
    return values


def read_poses(path: Path, table: list[Row], times_s: Floats, wxyz_columns: list[int]) -> Poses | None:
    """A row whose quaternion is `nan` or empty is left out."""
    wxyz = _numbers(path, table, wxyz_columns)
    known = ~np.isnan(wxyz).any(axis=1)
    for index in np.flatnonzero(known & ~is_unit(wxyz)):
        raise InputError(f"{path}: pose {index + 1} has no unit quaternion. Are its columns in the data set's order?")
    return Poses(times_s[known], quaternion_matrices(wxyz[known])) if known.any() else None


def _numbers(path: Path, table: list[Row], columns: list[int]) -> Floats:
    def number(row: Row, column: int) -> float:
        try:
            if abs(value := float(row.cells[column] or "nan")) < 1e30 or math.isnan(value):
                return value
        except ValueError:
            pass
        except IndexError:
            raise InputError(f"{path}, line {row.line}: it has fewer values than the first row") from None
        raise InputError(f"{path}, line {row.line}: {row.cells[column][:40]!r} is not a usable number")

    return np.array([[number(row, column) for column in columns] for row in table])
