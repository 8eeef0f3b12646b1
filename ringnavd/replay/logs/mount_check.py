"""A log's tilt is the camera's only if the camera is fixed to the vehicle as the mount says."""

import math

import numpy as np

from ringnavd.heading.angles import Mount, vehicle_from_camera
from ringnavd.replay.logs.time_offset import FEWEST_WINDOWS, TimeOffset
from ringnavd.replay.logs.turns import FilmTurns, LogTurns
from ringnavd.sources.attitudes import Attitudes

LEAST_MISS_DPS = 2.0
CLEARLY_BETTER = 4.0  # times less variance
FAR_OFF_DEG = 10.0
STEADIED_GAIN = 0.5
UNSEEN_DPS = 1.0  # about an axis that the vehicle turns less about than this, the mount is believed


def mount_fault(spins: FilmTurns, attitudes: Attitudes, offset: TimeOffset, mount: Mount) -> str | None:
    """The picture spins by the part of the vehicle's turn that is about the camera's axis, which shows that axis."""
    logs = [LogTurns(attitudes, axis) for axis in np.eye(3)]
    starts_s, ends_s = (offset.offset_s + t * (1 + offset.drift) for t in (spins.starts_s, spins.ends_s))
    used = logs[0].covers(starts_s, ends_s)
    if used.sum() < FEWEST_WINDOWS:
        return None
    vehicle_dps = np.stack([log.rates_dps(starts_s[used], ends_s[used]) for log in logs], axis=1)
    given = vehicle_from_camera(mount)[:, 2]
    misses_dps = spins.rates_dps[used] - vehicle_dps @ given
    normal = vehicle_dps.T @ vehicle_dps + used.sum() * UNSEEN_DPS**2 * np.eye(3)
    change = np.linalg.solve(normal, vehicle_dps.T @ misses_dps)
    before, after = (float(np.mean(miss**2)) for miss in (misses_dps, misses_dps - vehicle_dps @ change))
    if before < LEAST_MISS_DPS**2 or before < CLEARLY_BETTER * after:
        return None
    axis = given + change
    if (gain := float(np.linalg.norm(axis))) < STEADIED_GAIN:
        return "the picture does not roll with the vehicle, as behind a gimbal or a stabiliser"
    if axis @ given > gain * math.cos(math.radians(FAR_OFF_DEG)):
        return None
    forward, left, up = axis / gain
    pitch_deg, yaw_deg = round(-math.degrees(math.asin(up))), round(math.degrees(math.atan2(left, forward)))
    return f"the camera does not point as its mount says, but about as --mount {mount[0]:g} {pitch_deg} {yaw_deg} does"
