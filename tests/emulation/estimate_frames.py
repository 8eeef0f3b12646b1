"""Prints the estimates for the frames in an .npz file, as JSON. The same script runs on both processors."""

import json
import platform
import sys
from dataclasses import asdict

import numpy as np

from ringnavd import Camera, HeadingEstimator

flight = np.load(sys.argv[1])
frames = flight["frames"]
estimator = HeadingEstimator(Camera.from_fov(frames.shape[2], frames.shape[1], float(flight["fov_deg"])))
estimates = [
    estimator.update(frame, *rest) for frame, rest in zip(frames, flight["times_and_tilts"].tolist(), strict=True)
]
plain_turns_deg = []  # only the plain circle, which learns nothing, promises to cancel exactly
for order in (0, 1), (1, 0):
    plain = HeadingEstimator(estimator.camera, drift_correction=False)
    for t, index in zip((0.0, 0.1), order, strict=True):
        turn_deg = plain.update(frames[index], t, *flight["times_and_tilts"][index, 1:].tolist()).turn_deg
    plain_turns_deg.append(turn_deg)
json.dump(
    {
        "system": [platform.machine(), np.__version__],
        "estimates": [asdict(estimate) for estimate in estimates],
        "plain_turns_deg": plain_turns_deg,
    },
    sys.stdout,
)
