"""TartanAir, EuRoC and TUM RGB-D sequences, in the folders that their downloads unpack to."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.common.small_files import read_small_file
from ringnavd.errors import InputError
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.lens.camera_file import parse_calibration
from ringnavd.sources.base import STRAIGHT_AHEAD
from ringnavd.sources.lens import Lens, LensChoice
from ringnavd.sources.pictures import Entry, Pictures
from ringnavd.sources.poses import Poses, numbers, quaternion_matrices, rows, timed_rows
from ringnavd.sources.settings import SourceSettings

TARTANAIR_FPS = 10.0  # nominal: it has no time stamps
TARTANAIR_FOLDERS = {"image_left": "pose_left.txt", "image_lcam_front": "pose_lcam_front.txt"}  # versions 1 and 2
TARTANAIR_CHALLENGE_NAME = re.compile(r"M[EH]00[0-7]")
UP_FROM_DOWN = np.diag([1.0, -1, -1])  # forward, left, up from forward, right, down
FREIBURG_CAMERAS = {
    "1": Camera(640, 480, 517.3, 516.5, 318.6, 255.3, coefficients=(0.2624, -0.9531, -0.0054, 0.0026, 1.1633)),
    "2": Camera(640, 480, 520.9, 521.0, 325.1, 249.7, coefficients=(0.2312, -0.7849, -0.0033, -0.0001, 0.9172)),
    "3": Camera(640, 480, 535.4, 539.2, 320.1, 247.6),
}


@dataclass(frozen=True)
class Contents:
    name: str
    files: list[Path]
    times_s: Floats  # from the first frame
    camera: Callable[[int, int], Camera | None]  # for frames of this width and height, if the data set says
    poses: Poses | None
    notes: tuple[str, ...] = ()


class DataSet(Pictures):
    """The vehicle is the camera itself, unless a mount is given. Tilt and true yaw come from the reference poses."""

    kind = "data set"

    def __init__(self, folder: Path, contents: Contents, settings: SourceSettings) -> None:
        super().__init__()
        self._contents, self.frame_count = contents, len(contents.files)
        self._attitude = contents.poses.attitude_at(settings.mount or STRAIGHT_AHEAD) if contents.poses else None
        choice, size = LensChoice(settings), self._first_size()
        if not choice.given and not (folder / "camera.yaml").exists() and (camera := contents.camera(*size)):
            self.lens = Lens(camera, contents.name).resized(*size)
        else:
            self._choose_lens(choice, folder)
        tilt = "roll and pitch come from its reference poses" if contents.poses else "it has no reference poses"
        self.notes += [f"reading {folder} as {contents.name}: {tilt}", *contents.notes]

    def entries(self) -> Iterator[Entry]:
        for path, t in zip(self._contents.files, self._contents.times_s.tolist(), strict=True):
            attitude = self._attitude(t) if self._attitude else None
            yield Entry(path, t, attitude.tilt if attitude else None)

    def truth(self) -> Callable[[float], float | None] | None:
        if not (attitude_at := self._attitude):
            return None
        return lambda t: attitude.yaw_deg if (attitude := attitude_at(t)) else None


def is_data_set(folder: Path) -> bool:
    return _reader(folder) is not None


def open_data_set(folder: Path, settings: SourceSettings) -> DataSet | None:
    """None if the folder is not laid out as any of them."""
    read = _reader(folder)
    return DataSet(folder, read(settings.fps), settings) if read else None


def _reader(folder: Path) -> Callable[[float | None], Contents] | None:
    root = folder / "mav0" if (folder / "mav0").is_dir() else folder
    if (root / "cam0" / "data.csv").is_file():
        return lambda fps: _euroc(root)
    if (folder / "rgb.txt").is_file():
        return lambda fps: _tum(folder)
    if images := next((name for name in TARTANAIR_FOLDERS if (folder / name).is_dir()), None):
        return lambda fps: _tartanair(folder / images, folder / TARTANAIR_FOLDERS[images], fps)
    whole = folder.resolve()
    if TARTANAIR_CHALLENGE_NAME.fullmatch(whole.name):  # its truth is a separate download
        places = [parent / "mono_gt" / f"{whole.name}.txt" for parent in whole.parents[:2]]
        return lambda fps: _tartanair(folder, next(filter(Path.exists, places), places[0]), fps)
    return None


def _tartanair(images: Path, pose_file: Path, fps: float | None) -> Contents:
    files = sorted(path for path in images.iterdir() if path.suffix.lower() == ".png" and path.name[0].isdigit())
    if not files:
        raise InputError(f"{images} holds no numbered PNG images")
    times_s, poses = np.arange(len(files)) / (fps or TARTANAIR_FPS), None
    if pose_file.exists():
        quaternions = numbers(pose_file, rows(pose_file, 7), [6, 3, 4, 5])
        if len(quaternions) != len(files):
            raise InputError(
                f"{pose_file} has {len(quaternions)} poses for {len(files)} images: is the download whole?"
            )
        attitudes = UP_FROM_DOWN @ quaternion_matrices(quaternions, pose_file) @ UP_FROM_DOWN
        poses = Poses(times_s, attitudes @ VEHICLE_FROM_LEVEL_CAMERA)
    notes = () if fps else (f"it has no time stamps: assuming {TARTANAIR_FPS:g} frames a second (see --fps)",)
    return Contents("TartanAir", files, times_s, partial(Camera.from_fov, fov_deg=90), poses, notes)


def _euroc(root: Path) -> Contents:
    frames, pose_file = root / "cam0" / "data.csv", root / "state_groundtruth_estimate0" / "data.csv"
    stamps_ns, table = timed_rows(frames, 2)
    camera, body_from_camera = _euroc_sensor(root / "cam0" / "sensor.yaml")
    poses = None
    if pose_file.exists():
        pose_stamps_ns, pose_table = timed_rows(pose_file, 8)
        bodies = quaternion_matrices(numbers(pose_file, pose_table, [4, 5, 6, 7]), pose_file)
        poses = Poses((pose_stamps_ns - stamps_ns[0]) / 1e9, bodies @ body_from_camera)
    files = [root / "cam0" / "data" / row.cells[1] for row in table]
    return Contents("EuRoC", files, ((stamps_ns - stamps_ns[0]) / 1e9).round(6), lambda *size: camera, poses)


def _euroc_sensor(path: Path) -> tuple[Camera, Floats]:
    """The lens, and the body's axes from the camera's."""
    camera = Camera.from_yaml(path)
    sensor = parse_calibration(read_small_file(path, "the calibration", max_mb=1))
    try:
        rotation = np.array([float(value) for value in sensor["T_BS"]["data"]]).reshape(4, 4)[:3, :3]
        if not (np.abs(rotation).max() < 2 and np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01)):
            raise ValueError("T_BS is not a rotation")
    except KeyError as error:
        raise InputError(f"{path} is not a EuRoC camera's sensor.yaml: {error} is missing") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{path} is not a EuRoC camera's sensor.yaml: {' '.join(str(error).split())}") from None
    return camera, rotation


def _tum(folder: Path) -> Contents:
    frames, pose_file = folder / "rgb.txt", folder / "groundtruth.txt"
    stamps_s, table = timed_rows(frames, 2)
    poses = None
    if pose_file.exists():
        pose_stamps_s, pose_table = timed_rows(pose_file, 8, repeats=True)
        cameras = quaternion_matrices(numbers(pose_file, pose_table, [7, 4, 5, 6]), pose_file)
        poses = Poses(pose_stamps_s - stamps_s[0], cameras)
    with frames.open(encoding="utf-8", errors="replace") as file:  # its heading names the sequence, as the folder does
        kinect = re.search(r"freiburg([123])", file.read(300) + folder.resolve().name)
    camera = FREIBURG_CAMERAS[kinect[1]] if kinect else None
    files = [folder / row.cells[1] for row in table]
    return Contents("TUM RGB-D", files, (stamps_s - stamps_s[0]).round(6), lambda *size: camera, poses)
