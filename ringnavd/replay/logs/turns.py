"""How a film turned and how a log says that the vehicle did, in forms that can be compared."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats, Singles
from ringnavd.heading.lens.camera import Camera
from ringnavd.sources.attitudes import Attitudes

WINDOW_S = 0.2  # turns are compared over this long, which averages out vibration and jitter
RESET_DEG = 3.0
FEWEST_CELLS = 6


class FilmTurns(NamedTuple):
    """How far the film turned about one axis in each of the windows, of about equal length, that it tracked."""

    starts_s: Floats
    ends_s: Floats
    turns_deg: Floats

    @classmethod
    def from_frames(cls, times_s: Floats, turns_deg: Floats, epochs: Floats) -> "FilmTurns":
        """Each tracked frame has its turn since the one before."""
        period_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else WINDOW_S
        stride = max(1, round(WINDOW_S / period_s))
        times_s, angles_deg, epochs = times_s[::stride], np.cumsum(turns_deg)[::stride], epochs[::stride]
        whole = (np.diff(epochs) == 0) & (np.diff(times_s) < 2 * stride * period_s)
        return cls(times_s[:-1][whole], times_s[1:][whole], np.diff(angles_deg)[whole])

    @property
    def rates_dps(self) -> Floats:
        return self.turns_deg / (self.ends_s - self.starts_s)


class LogTurns:
    """The turn about one axis, summed. Unlike Euler's angles it is smooth in a flip, and yaw resets are taken out."""

    def __init__(self, attitudes: Attitudes, vehicle_axis: Floats | None = None) -> None:
        """The axis is the vertical unless one that is fixed to the vehicle is given."""
        self.times_s, matrices = attitudes.times_s, attitudes.world_from_vehicle
        steps_s = np.diff(self.times_s)
        # Along the axis of each step's rotation, in the world, and twice as long as the sine of its angle.
        crossed = sum(np.cross(matrices[:-1, :, column], matrices[1:, :, column]) for column in range(3))
        sines = np.linalg.norm(crossed, axis=1, keepdims=True) / 2
        cosines = (np.einsum("nij,nij->n", matrices[:-1], matrices[1:])[:, None] - 1) / 2
        turns_deg = crossed / np.maximum(2 * sines, 1e-12) * np.degrees(np.arctan2(sines, cosines))
        neighbours = np.lib.stride_tricks.sliding_window_view(np.pad(turns_deg[:, 2] / steps_s, 1, "edge"), 3)
        usual_deg = np.median(neighbours, axis=1) * steps_s
        is_reset = np.abs(turns_deg[:, 2] - usual_deg) > RESET_DEG + 100 * steps_s**2  # a vehicle is not that nimble
        turns_deg[is_reset, 2] = usual_deg[is_reset]
        axes = [0, 0, 1] if vehicle_axis is None else matrices[1:] @ vehicle_axis
        self._angles_deg = np.concatenate([[0], np.cumsum((turns_deg * axes).sum(axis=1))])
        self._gaps = np.concatenate([[0], np.cumsum(steps_s > attitudes.max_gap_s)])

    def rates_dps(self, starts_s: Floats, ends_s: Floats) -> Floats:
        before, after = (np.interp(t, self.times_s, self._angles_deg) for t in (starts_s, ends_s))
        return np.asarray((after - before) / (ends_s - starts_s))

    def covers(self, starts_s: Floats, ends_s: Floats) -> NDArray[np.bool_]:
        before, after = (np.interp(t, self.times_s, self._gaps, np.nan, np.nan) for t in (starts_s, ends_s))
        return np.asarray(before == after)


def spin_deg(cells: Singles, camera: Camera) -> float:
    """How far the camera turned about its own axis, from one pair's `cell_motion`. Travel hardly affects this."""
    if np.count_nonzero(cells[:, 4]) < FEWEST_CELLS:
        return 0.0
    earlier, later = camera.rays(np.array([cells[:, :2], cells[:, :2] + cells[:, 2:4]], float))
    left, _, right = np.linalg.svd((earlier * cells[:, 4:]).T @ later)
    rotation = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    return float(np.degrees(np.arctan2(rotation[1, 0] - rotation[0, 1], rotation[0, 0] + rotation[1, 1])))
