"""The table of estimates, and the trajectory in TUM's format."""

from decimal import Decimal
from typing import IO

from ringnavd.heading import estimate_table
from ringnavd.replay.steps import Step
from ringnavd.sources.attitudes import matrix_quaternion
from ringnavd.sources.base import Footage


class RowsOutput:
    def __init__(self, file: IO[bytes], has_log: bool) -> None:
        self._file, self._has_log = file, has_log
        self._header = estimate_table.HEADER.replace("\n", ",log_yaw_deg,log_heading_deg\n" if has_log else "\n")

    def add(self, step: Step) -> None:
        line = estimate_table.csv_line(step.estimate)
        if self._has_log:
            cells = (
                "" if value is None else f"{value:z.3f}" for value in (step.reference_yaw_deg, step.log_heading_deg)
            )
            line = f"{line.rstrip()},{','.join(cells)}\n"
        self._file.write((self._header + line).encode())
        self._header = ""

    def close(self) -> None:
        self._file.flush()


class TrajectoryOutput:
    """The format cannot say "unknown", so a frame with no yaw has no line."""

    def __init__(self, file: IO[bytes], footage: Footage) -> None:
        self._file, self._footage = file, footage
        self._header = "# timestamp tx ty tz qx qy qz qw\n"

    def add(self, step: Step) -> None:
        if step.has_yaw:
            time_s = Decimal(self._footage.clock_ns(step.estimate.t)).scaleb(-9)
            w, x, y, z = matrix_quaternion(step.world_from_vehicle @ self._footage.vehicle_from_body)
            self._file.write(f"{self._header}{time_s:.9f} 0 0 0 {x:z.9f} {y:z.9f} {z:z.9f} {w:z.9f}\n".encode())
            self._header = ""

    def close(self) -> None:
        self._file.flush()
