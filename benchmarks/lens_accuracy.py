"""How well `ringnavd calibrate` finds simulated lenses and, given a folder of flights, real ones.

python benchmarks/lens_accuracy.py [--flights FOLDER] [--no-simulator]
"""

import argparse
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ringnavd import Camera
from ringnavd.calibration.footage import calibrate
from ringnavd.calibration.result import UndeterminedError
from ringnavd.simulation.simulator import Simulator
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from calibration.turns import by_hand, film, lens

LENSES = [(50, None), (65, 0.25), (80, None), (110, 0.1), (150, 0.0)]  # degrees wide, and their bend
GUESS_ERROR = 0.06


def measure(name: str, frames: Iterable, truth: Camera) -> None:
    """The scale's error is that of the field of view."""
    frames, started_s = list(frames), time.process_time()
    try:
        result = calibrate(frames, Camera.from_fov(truth.width, truth.height, truth.fov_deg * (1 + GUESS_ERROR)))
    except UndeterminedError as refusal:
        print(f"{name:28} refused: {refusal.args[0]}", flush=True)
        return
    found, error_deg = result.camera, result.camera.fov_deg - truth.fov_deg
    print(
        f"{name:28} scale {error_deg / truth.fov_deg:+5.1%} (sigma {result.fov_sigma_deg / truth.fov_deg:.1%},"
        f" {abs(error_deg) / result.fov_sigma_deg:.1f} of them)"
        f"  centre {found.cx - truth.cx:+3.0f}, {found.cy - truth.cy:+3.0f} px (sigma {result.centre_sigma_px:.0f})"
        f"  {'circle' if result.closed_circle else 'open'}{'' if found.sigmas else ', trusted'}"
        f"  {time.process_time() - started_s:.1f} s of CPU",
        flush=True,
    )


def simulated() -> None:
    rng = np.random.default_rng(0)
    for fov_deg, bend in LENSES:
        camera, seed = lens(fov_deg, rng.uniform(-20, 20, 2), bend), int(rng.integers(100, 10_000))
        motions = {
            "on the spot": (by_hand(arm_m=0), 12),
            "a quarter turn": (by_hand(90, 3, arm_m=0), 3),
            "in flight": (Simulator(seed=seed).tour, 14),
            "at arm's length": (by_hand(arm_m=0.3), 12),
        }
        for motion, (pose, duration_s) in motions.items():
            measure(f"{fov_deg}°, {motion}", film(camera, pose, duration_s, seed=seed), camera)


def real(folder: Path) -> None:
    for flight in sorted(path.parent for path in folder.glob("*/camera.yaml")):
        footage = open_footage(flight, SourceSettings())
        measure(flight.name, ((frame.pixels, frame.t) for frame in footage.frames()), footage.lens.camera)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=Path)
    parser.add_argument("--no-simulator", action="store_true")
    arguments = parser.parse_args()
    if not arguments.no_simulator:
        simulated()
    if arguments.flights:
        real(arguments.flights)
