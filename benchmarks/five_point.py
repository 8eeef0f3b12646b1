"""ringnavd beside the classical way to find a turn: Lucas-Kanade tracks and the five-point essential matrix.

    python benchmarks/five_point.py MH_01_easy/ flights/ [--no-tilt] [--fov DEG]

It takes whatever `ringnavd eval` does, and gives both the same pictures, lens and tilt. It needs the `peers` extra.
"""

import argparse
import math
import time
from pathlib import Path

import cv2
import numpy as np

from ringnavd.config import load_config
from ringnavd.evaluation.metrics import Scores, mean_errors_deg, overall
from ringnavd.evaluation.recordings import open_references
from ringnavd.evaluation.runners import new_runner
from ringnavd.heading.angles import attitude_angles_deg, attitude_matrix, vehicle_from_camera
from ringnavd.heading.tracking.picture import Reducer
from ringnavd.sources.base import Frame

CORNERS = 300
ROUND_TRIP_PX = 1.0
INLIER_PX = 0.5
FEWEST_TRACKS = 12
WIDEST_RAY_DEG = 75  # the essential matrix is fitted on a plane, which a fisheye's rim does not reach


class FivePoint:
    """A pair that cannot be solved counts as no turn, as in the paper."""

    def __init__(self, footage):
        self._reduce = Reducer(footage.lens.camera)
        self._vehicle_from_camera = vehicle_from_camera(footage.mount)
        self._equaliser = cv2.createCLAHE(3.0, (4, 4))
        self._earlier, self._yaw_deg = None, 0.0

    def step(self, frame):
        """The yaw, and whether this frame gave an estimate."""
        picture = self._equaliser.apply(self._reduce(frame.pixels))
        earlier, self._earlier = self._earlier, (picture, frame.tilt)
        rotation = None if earlier is None else self._rotation(*self._tracks(earlier[0], picture))
        if rotation is not None:
            level_from_camera = attitude_matrix(*(earlier[1] or (0, 0))) @ self._vehicle_from_camera
            self._yaw_deg += attitude_angles_deg(level_from_camera @ rotation @ self._vehicle_from_camera.T)[2]
        return self._yaw_deg, rotation is not None

    def _tracks(self, earlier, later):
        """Corners that can be followed there and back. The search starts from the shift of the whole picture."""
        corners = cv2.goodFeaturesToTrack(earlier, CORNERS, 0.01, 7)
        if corners is None:
            return np.empty((2, 0, 2))
        window = cv2.createHanningWindow(earlier.shape[::-1], cv2.CV_32F)
        shift = np.float32(cv2.phaseCorrelate(np.float32(earlier), np.float32(later), window)[0])
        options = {"winSize": (21, 21), "maxLevel": 3, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
        there, found, _ = cv2.calcOpticalFlowPyrLK(earlier, later, corners, corners + shift, **options)
        back, found_again, _ = cv2.calcOpticalFlowPyrLK(later, earlier, there, there - shift, **options)
        sound = (found & found_again).ravel().astype(bool) & (np.abs(back - corners).max((1, 2)) < ROUND_TRIP_PX)
        return np.array([corners[sound, 0], there[sound, 0]], float)

    def _rotation(self, earlier_px, later_px):
        """The earlier camera's axes from the later one's."""
        camera = self._reduce.camera
        rays = camera.rays(np.array([earlier_px, later_px]))
        rays = rays[:, (rays[..., 2] > math.cos(math.radians(WIDEST_RAY_DEG))).all(axis=0)]
        if rays.shape[1] < FEWEST_TRACKS:
            return None
        earlier, later = np.ascontiguousarray(rays[..., :2] / rays[..., 2:])
        essential, inliers = cv2.findEssentialMat(later, earlier, np.eye(3), cv2.RANSAC, 0.999, INLIER_PX / camera.fx)
        if essential is None or inliers.sum() < FEWEST_TRACKS:
            return None
        # With little travel, depth cannot choose between the two rotations. The wrong one is half a turn away.
        return max(cv2.decomposeEssentialMat(essential[:3])[:2], key=np.trace)


def scored(step, reference, use_tilt):
    """The scores, and the milliseconds of processor time a frame."""
    rows, spent_s = [], 0.0
    for frame in reference.footage.frames():
        started_s = time.process_time()
        yaw_deg, estimated = step(frame if use_tilt else Frame(frame.pixels, frame.t))
        spent_s += time.process_time() - started_s
        rows.append((frame.t, yaw_deg, reference.truth(frame.t), estimated))
    times_s, yaws_deg, truth_deg, estimated = np.array(rows, float).T
    errors_deg = mean_errors_deg(times_s, yaws_deg, truth_deg)
    return Scores(*errors_deg, estimated[1:].mean(), *[math.nan] * 3), 1e3 * spent_s / len(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--no-tilt", action="store_true", help="withhold the recorded roll and pitch")
    parser.add_argument("--camera", help="a calibration, in place of the data set's")
    parser.add_argument("--fov", type=float, help="a field of view, in place of the calibration")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    config = load_config(None, {"camera": args.camera, "fov_deg": args.fov})
    methods = {"ringnavd": lambda footage: new_runner(config, footage), "five-point": FivePoint}
    scores = {method: {} for method in methods}

    def show(name, method, result, cost=""):
        errors = f"{result.turn_mae_deg:9.3f}{result.d4s_deg:8.2f}{result.heading_mae_deg:9.2f}"
        print(f"{name[-28:]:30}{method:12}{errors}{result.coverage:10.0%}{cost:>12}", flush=True)

    print(f"{'':42}{'turn MAE':>9}{'D4s':>8}{'heading':>9}{'coverage':>10}{'ms a frame':>12}")
    for reference in open_references(args.paths, config, print):
        for method, new in methods.items():
            scores[method][reference.name], ms = scored(new(reference.footage).step, reference, not args.no_tilt)
            show(reference.name, method, scores[method][reference.name], f"{ms:.2f}")
    for method in methods:
        show("overall", method, overall(scores[method]))


if __name__ == "__main__":
    main()
