"""Puts a film and its flight log on one clock, and decides whether the log's tilt can be used."""

import math
from array import array
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ringnavd.config import Config
from ringnavd.errors import InputError
from ringnavd.heading.angles import vehicle_from_camera
from ringnavd.replay.logs.flight_log import FlightLog
from ringnavd.replay.logs.logged_footage import LoggedFootage
from ringnavd.replay.logs.mount_check import mount_fault
from ringnavd.replay.logs.time_offset import Match, TimeOffset, find_offset
from ringnavd.replay.logs.turns import FilmTurns, LogTurns, spin_deg
from ringnavd.replay.steps import Replay
from ringnavd.sources.base import Footage

SLOWEST_TILT_STEP_S = 0.3
LEAST_TOLERANCE_S = 1 / 30
NOTABLE_DRIFT_S = 0.02


@dataclass(frozen=True)
class FilmMotion:
    yaws: FilmTurns
    spins: FilmTurns | None  # about the camera's axis
    first_s: float
    last_s: float
    period_s: float


def film_motion(footage: Footage, config: Config, on_frame: Callable[[], object]) -> FilmMotion:
    """A first pass through the film, with no help from the log. Its warnings come again in the second."""
    replay, times_s, tracked, has_cells = Replay(footage, config, lambda message: None), array("d"), array("d"), False
    for step in replay.steps():
        estimate = step.estimate
        times_s.append(estimate.t)
        if step.has_yaw:
            cells = replay.cells()
            has_cells |= len(cells) > 0
            tracked.extend((estimate.t, estimate.epoch, estimate.turn_deg, spin_deg(cells, footage.lens.camera)))
        on_frame()
    if len(times_s) < 2:
        raise InputError("there are too few usable frames to set beside a log")
    t, epochs, turns_deg, spins_deg = np.reshape(tracked, (-1, 4)).T
    yaws, spins = (FilmTurns.from_frames(t, angles_deg, epochs) for angles_deg in (turns_deg, spins_deg))
    return FilmMotion(yaws, spins if has_cells else None, times_s[0], times_s[-1], float(np.median(np.diff(times_s))))


def paired(footage: Footage, film: FilmMotion, log: FlightLog, offset_s: float | None, use_tilt: bool) -> LoggedFootage:
    """`offset_s` is how far into the log the first frame is, if the user knows. The notes say what was found."""
    try:
        offset = _found(film, log, footage) if offset_s is None else TimeOffset(offset_s - film.first_s)
        notes = [*log.notes, _offset_note(offset, film, log), *_coverage_notes(offset, film, log)]
    except InputError as error:
        raise InputError(". ".join([f"{log.path}: {error}", *log.notes])) from None
    fault = None
    if use_tilt and log.step_s > SLOWEST_TILT_STEP_S:
        fault = f"it has an attitude only every {log.step_s:.1f} s"
    elif use_tilt and film.spins:
        fault = mount_fault(film.spins, log.attitudes, offset, footage.mount)
    logged = LoggedFootage(footage, log, offset, use_tilt and not fault)
    logged.notes += [*footage.notes, *notes, *([f"not using the log's roll and pitch: {fault}"] if fault else [])]
    return logged


def _found(film: FilmMotion, log: FlightLog, footage: Footage) -> Match:
    tolerance_s = max(film.period_s, LEAST_TOLERANCE_S)
    try:
        return find_offset(film.yaws, LogTurns(log.attitudes), tolerance_s)
    except InputError:
        if film.spins:  # a vehicle that holds its heading still banks
            with suppress(InputError):
                camera_axis = vehicle_from_camera(footage.mount)[:, 2]
                return find_offset(film.spins, LogTurns(log.attitudes, camera_axis), tolerance_s)
        raise


def _offset_note(offset: TimeOffset, film: FilmMotion, log: FlightLog) -> str:
    start_s = offset.log_time_s(film.first_s)
    place = f"{start_s:.3f} s into {log.path.name} ({log.start_s + start_s:.3f} s on its own clock)"
    if not isinstance(offset, Match):
        return f"taking the film to begin {place}"
    sureness = (
        f"± {2 * offset.sigma_s:.3f} s (2 sigma); their turns agree to {math.floor(100 - 100 * offset.unexplained)}%"
    )
    drift_s = offset.drift * (film.last_s - film.first_s)
    drift = (
        f", once {drift_s:+.2f} s of drift between the clocks is allowed for" if abs(drift_s) > NOTABLE_DRIFT_S else ""
    )
    return f"the film begins {place}, {sureness}{drift}"


def _coverage_notes(offset: TimeOffset, film: FilmMotion, log: FlightLog) -> list[str]:
    length_s = float(log.attitudes.times_s[-1])
    first_s, last_s = ((log_s - offset.offset_s) / (1 + offset.drift) for log_s in (0, length_s))
    if first_s >= film.last_s or last_s <= film.first_s:
        raise InputError(f"at that offset the film is outside the log, which is {length_s:.1f} s long")
    if first_s <= film.first_s + film.period_s and last_s >= film.last_s - film.period_s:
        return []
    return [f"the log covers the film only from {max(first_s, film.first_s):.1f} s to {min(last_s, film.last_s):.1f} s"]
