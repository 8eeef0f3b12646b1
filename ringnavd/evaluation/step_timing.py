"""Times the estimator on this machine, on simulated frames."""

import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.simulation.simulator import DEFAULT_FOV_DEG, Simulator
from ringnavd.telemetry.host import HostMeter

FPS = 30
STAGES = ("picture and state", "tracker", "network", "remembered views")
PAPER_RATE_HZ = 27  # what the paper reports on a Pi Zero 2 W


@dataclass(frozen=True)
class Timing:
    model: str
    stages_ms: dict[str, float]  # means, which add up to mean_ms
    mean_ms: float
    p99_ms: float
    rate_hz: float
    holds_27_hz: bool
    peak_rss_mb: float | None  # of a process that holds the simulator and this estimator


def time_model(model: str, width: int, height: int, frame_count: int) -> Timing:
    """Each model gets a new process, so that its memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_time_here, model, width, height, frame_count).result()


class _Stopwatch:
    """Stands in for one method of an object, and notes how long each call takes."""

    def __init__(self, owner: object, name: str) -> None:
        self._method = getattr(owner, name)
        self._calls_ms: list[float] = []
        setattr(owner, name, self)

    def __call__(self, *arguments: Any) -> Any:
        start_s = time.perf_counter()
        result = self._method(*arguments)
        self._calls_ms.append(1000 * (time.perf_counter() - start_s))
        return result

    def take_ms(self) -> list[float]:
        calls_ms, self._calls_ms = self._calls_ms, []
        return calls_ms


def _time_here(model: str, width: int, height: int, frame_count: int) -> Timing:
    simulator = Simulator(Camera.from_fov(width, height, DEFAULT_FOV_DEG))
    estimator = HeadingEstimator(simulator.camera, model)
    updates, turns = _Stopwatch(estimator, "update"), _Stopwatch(estimator.model, "turn")
    networks = _Stopwatch(estimator.model, "run_network") if isinstance(estimator.model, TurnModel) else None
    frames_ms = []
    for index in range(frame_count):
        pose = simulator.tour(index / FPS)
        estimator.update(simulator.render(pose), index / FPS, pose.roll_deg, pose.pitch_deg)
        turns_ms = turns.take_ms()  # the first is the pair's; any others are drift correction's
        network_ms = sum((networks.take_ms() if networks else turns_ms)[:1])
        rest_ms = sum(updates.take_ms()) - sum(turns_ms)
        frames_ms.append((rest_ms, sum(turns_ms[:1]) - network_ms, network_ms, sum(turns_ms[1:])))
    stages_ms = {name: ms for name, ms in zip(STAGES, np.mean(frames_ms, axis=0).tolist(), strict=True) if ms}
    mean_ms, p99_ms = sum(stages_ms.values()), float(np.quantile(np.sum(frames_ms, axis=1), 0.99))
    peak_rss_mb = HostMeter(Path()).measure()["peak_rss_mb"]
    return Timing(model, stages_ms, mean_ms, p99_ms, 1000 / mean_ms, 1000 / mean_ms >= PAPER_RATE_HZ, peak_rss_mb)
