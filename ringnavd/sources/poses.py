"""The plain tables in which public data sets list their frames and reference poses."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount, attitude_angles_deg, rotation_matrices, vehicle_from_camera, wrap_deg
from ringnavd.sources.tilt import Tilt

MAX_TABLE_BYTES = 64 << 20  # five times the longest of theirs
MAX_GAP_S = 0.25  # motion capture loses its markers now and then, and nothing is known in between
SAME_MOMENT_S = 1e-5


class Row(NamedTuple):
    line: int
    cells: list[str]


class Attitude(NamedTuple):
    tilt: Tilt
    yaw_deg: float  # unwrapped


@dataclass(frozen=True)
class Poses:
    times_s: Floats
    world_from_camera: Floats  # (poses, 3, 3), in a world whose z is up

    def attitude_at(self, mount: Mount) -> Callable[[float], Attitude | None]:
        """The attitude at a time of a vehicle that carries the camera so, or None where the poses do not cover it."""
        vehicles = self.world_from_camera @ vehicle_from_camera(mount).T
        angles_deg = np.unwrap([attitude_angles_deg(vehicle) for vehicle in vehicles], period=360, axis=0)

        def at(t: float) -> Attitude | None:
            after = int(np.searchsorted(self.times_s, t - SAME_MOMENT_S))
            if after == len(self.times_s):
                return None
            angles = angles_deg[after]
            if (early_s := self.times_s[after] - t) > SAME_MOMENT_S:
                if not after or (gap_s := self.times_s[after] - self.times_s[after - 1]) > MAX_GAP_S:
                    return None
                angles = angles + (angles_deg[after - 1] - angles) * early_s / gap_s
            return Attitude(Tilt(wrap_deg(angles[0]), float(angles[1])), float(angles[2]))

        return at


def rows(path: Path, columns: int) -> list[Row]:
    """The first `columns` values of each line, which commas or spaces divide. A # starts a comment."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES >> 20} MB")
    table = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line, text in enumerate(file, start=1):
            if cells := text.partition("#")[0].replace(",", " ").split():
                if len(cells) < columns:
                    raise InputError(f"{path}, line {line}: expected {columns} values, and there are {len(cells)}")
                table.append(Row(line, cells[:columns]))
    if not table:
        raise InputError(f"{path} has no rows")
    return table


def timed_rows(path: Path, columns: int, repeats: bool = False) -> tuple[Floats, list[Row]]:
    """The rows, and their first column, which must increase or, with `repeats`, not fall."""
    table = rows(path, columns)
    stamps = numbers(path, table, [0])[:, 0]
    for index in np.flatnonzero(np.diff(stamps) < 0 if repeats else np.diff(stamps) <= 0):
        raise InputError(f"{path}, line {table[index + 1].line}: time must increase")
    return stamps, table


def numbers(path: Path, table: list[Row], columns: list[int]) -> Floats:
    def number(row: Row, column: int) -> float:
        try:
            if abs(value := float(row.cells[column])) < 1e30:
                return value
        except ValueError:
            pass
        raise InputError(f"{path}, line {row.line}: {row.cells[column][:40]!r} is not a usable number")

    return np.array([[number(row, column) for column in columns] for row in table])


def quaternion_matrices(wxyz: Floats, path: Path) -> Floats:
    for index in np.flatnonzero(np.abs(np.linalg.norm(wxyz, axis=1) - 1) > 0.01):
        raise InputError(f"{path}: pose {index + 1} has no unit quaternion. Are its columns in the data set's order?")
    sines = np.linalg.norm(wxyz[:, 1:], axis=1, keepdims=True)
    return rotation_matrices(wxyz[:, 1:] / np.maximum(sines, math.ulp(1)) * 2 * np.arctan2(sines, wxyz[:, :1]))
