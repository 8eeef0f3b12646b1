"""Frames as an AI-deck would take them, in the simulator."""

from functools import cache

import numpy as np

from ringnavd import Camera
from ringnavd.deck.firmware_tables import lens_table, load_weights
from ringnavd.deck.host import Core
from ringnavd.simulation.simulator import Simulator

CAMERA = Camera(324, 244, 180, 180, 180, 135, "equidistant", (0.25,))  # off centre, as real ones are
BUILD = "0123456789abcdef"


@cache
def tour(count, fps=30):
    """The frames of a turn, and their true yaws from the first."""
    simulator = Simulator(CAMERA)
    poses = [simulator.tour(5 + index / fps) for index in range(count)]
    return [simulator.render(pose) for pose in poses], [pose.yaw_deg - poses[0].yaw_deg for pose in poses]


def hard_frames():
    """Those that push the integer arithmetic furthest: full contrast at every scale, and none at all."""
    rng, (y, x) = np.random.default_rng(0), np.indices((244, 324))
    patterns = [x * 0, x * 0 + 1]
    for side in 2, 4, 6, 12, 30:
        blocks = rng.integers(0, 2, (130, 250))
        for shift in 0, 1, 5, 70:
            patterns += [blocks[y // side, (x + shift) // side]]
        patterns += [(x + shift) // side % 2 for shift in (0, 1)] + [
            (x // side + (y + shift) // side) % 2 for shift in (0, 3)
        ]
    return [(255 * pattern).astype(np.uint8) for pattern in patterns] + list(
        rng.integers(0, 256, (2, 244, 324), np.uint8)
    )


def new_core(boot=0, camera=CAMERA):
    return Core(lens_table(camera), load_weights(), boot)


@cache
def console(count, boot=0, build=BUILD, calibrated=True):
    """The core's own lines for a tour at 25 Hz: each with its time in seconds and its yaw in degrees."""
    core, lines = new_core(boot), []
    for index, frame in enumerate(tour(count, 25)[0]):
        yaw_deg = int(core.update(frame, 40_000 * index)["yaw"]) * 360 / 2**32
        lines.append((index / 25, f"CPX: GAP8: {core.line(build, calibrated)}", yaw_deg))
    return lines
