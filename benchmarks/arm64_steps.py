"""What arm64_cost.py runs under emulation. Each getppid() tells the counter that a stretch has ended."""

import json
import os
import sys
from pathlib import Path

import numpy as np

from ringnavd import Camera, HeadingEstimator
from ringnavd.heading.models import model_path
from ringnavd.heading.runtime import open_session

WARM_UP_FRAMES, PAPER_RUNS = 30, 2

flight, camera = np.load(sys.argv[1]), Camera.from_yaml(sys.argv[2])
frames, details, steps = flight["frames"], flight["times_and_tilts"].tolist(), {}


def count(name, step, warm_up, end):
    for index in range(warm_up):
        step(index)
    os.getppid()
    results = [step(index) for index in range(warm_up, end)]
    os.getppid()
    steps[name] = end - warm_up
    return results


paper, rng = open_session(model_path("paper")), np.random.default_rng(0)
inputs = {one.name: rng.random(one.shape, np.float32) for one in paper.get_inputs()}
count("the paper's network", lambda _: paper.run(None, inputs), 1, 1 + PAPER_RUNS)

given = HeadingEstimator(camera)
bare = HeadingEstimator(Camera.from_fov(camera.width, camera.height, camera.fov_deg))
for name, step in {
    "our step, calibrated, with tilt": lambda i: given.update(frames[i], *details[i]),
    "our step, --fov and no tilt": lambda i: bare.update(frames[i], details[i][0]),
}.items():
    if np.mean([estimate.state == "tracking" for estimate in count(name, step, WARM_UP_FRAMES, len(frames))]) < 0.9:
        sys.exit(f"{name}: it did not follow the flight, so its cost does not count")
json.dump({"steps": steps, "maps": Path("/proc/self/maps").read_text().splitlines()}, sys.stdout)
