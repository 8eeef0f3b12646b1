"""Times the estimator and the whole daemon on this machine, on simulated frames."""

import itertools
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ringnavd.config import load_config
from ringnavd.evaluation.daemon_timing import time_daemon
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.simulation.simulator import DEFAULT_FOV_DEG, Simulator
from ringnavd.sources.base import Frame
from ringnavd.sources.tilt import Tilt
from ringnavd.telemetry.frames import holds_paper_rate

FPS = 30
STAGES = ("picture and state", "tracker", "network", "corrections")
MAX_FOOTAGE_BYTES = 50e6  # a Pi may keep its temporary files in memory; the daemon plays the footage over and over


class Case(NamedTuple):
    model: str
    calibrated: bool  # a calibration and tilt, or else only a field of view, which leaves more to work out
    width: int
    height: int
    frame_count: int


@dataclass(frozen=True)
class Timing:
    """All times are processor time."""

    model: str
    calibrated: bool
    stages_ms: dict[str, float]  # means, which add up to mean_ms
    mean_ms: float  # of the estimator's step
    p99_ms: float
    daemon_ms: float  # a frame, in the whole daemon at 30 Hz
    rate_hz: float  # the most that the whole daemon could keep up on one core
    holds_27_hz: bool
    peak_rss_mb: float | None  # of the daemon


def time_case(case: Case) -> Timing:
    guess = Camera.from_fov(case.width, case.height, DEFAULT_FOV_DEG)
    simulator = Simulator(guess)
    with tempfile.TemporaryDirectory() as scratch:
        footage = Path(scratch)
        options = {"source": scratch, "model": case.model, "data_dir": footage / "data"}
        if case.calibrated:
            camera = Camera(guess.width, guess.height, guess.fx, guess.fy, guess.cx, guess.cy)
            (footage / "camera.yaml").write_text(camera.to_yaml())
        else:
            camera, options["fov_deg"] = guess, DEFAULT_FOV_DEG
        frames_ms = np.array(list(_stage_times_ms(case.model, camera, _frames(simulator, case))))
        _write_footage(footage, _frames(simulator, case), math.ceil(MAX_FOOTAGE_BYTES / (case.width * case.height)))
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # so that the daemon's memory is its own
            daemon = pool.submit(time_daemon, load_config(None, options), case.frame_count, math.inf).result()
    assert daemon.frame_ms is not None
    stages_ms = {name: ms for name, ms in zip(STAGES, frames_ms.mean(axis=0).tolist(), strict=True) if ms}
    return Timing(
        case.model,
        case.calibrated,
        stages_ms,
        mean_ms=sum(stages_ms.values()),
        p99_ms=float(np.quantile(frames_ms.sum(axis=1), 0.99)),
        daemon_ms=daemon.frame_ms,
        rate_hz=1000 / daemon.frame_ms,
        holds_27_hz=holds_paper_rate(daemon.frame_ms),
        peak_rss_mb=daemon.status["telemetry"]["peak_rss_mb"],
    )


def _frames(simulator: Simulator, case: Case) -> Iterator[Frame]:
    for index in range(case.frame_count):
        pose = simulator.tour(index / FPS)
        tilt = Tilt(pose.roll_deg, pose.pitch_deg) if case.calibrated else None
        yield Frame(simulator.render(pose), index / FPS, tilt)


def _write_footage(folder: Path, frames: Iterator[Frame], most_frames: int) -> None:
    """Uncompressed, so that reading a frame costs about as little as taking one from a camera."""
    rows = ["t,file,roll_deg,pitch_deg"]
    for index, frame in enumerate(itertools.islice(frames, most_frames)):
        Image.fromarray(frame.pixels).save(folder / f"{index}.pgm")
        rows.append(",".join(map(str, (frame.t, f"{index}.pgm", *(frame.tilt or ("", ""))))))
    (folder / "frames.csv").write_text("\n".join(rows) + "\n")


def _stage_times_ms(model: str, camera: Camera, frames: Iterator[Frame]) -> Iterator[tuple[float, ...]]:
    """An estimator that remembers nothing runs beside the real one, and repeats the inner parts of each step."""
    whole, plain = HeadingEstimator(camera, model), HeadingEstimator(camera, model, drift_correction=False)
    for frame in frames:
        before, arguments = plain.sight, (frame.pixels, frame.t, *(frame.tilt or ()))
        whole_ms, plain_ms = _took_ms(whole.update, *arguments), _took_ms(plain.update, *arguments)
        turn_ms = network_ms = _took_ms(plain.model.turn, before, plain.sight) if before else 0.0
        if not isinstance(plain.model, TurnModel):  # then there are no corrections, and no tracker
            plain_ms = whole_ms
        elif before:
            network_ms = _took_ms(plain.model.run_network)
        yield plain_ms - turn_ms, turn_ms - network_ms, network_ms, whole_ms - plain_ms


def _took_ms(work: Callable[..., object], *arguments: Any) -> float:
    start_s = time.thread_time()
    work(*arguments)
    return 1000 * (time.thread_time() - start_s)
