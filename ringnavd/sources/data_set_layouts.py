"""Where each public data set keeps its frames, its lens and its reference poses, as its download unpacks."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA
from ringnavd.heading.lens.camera import Camera
from ringnavd.sources.attitudes import UP_FROM_DOWN
from ringnavd.sources.poses import Poses, read_poses, rows, stamps

TARTANAIR_FPS = 10.0  # nominal: it has no time stamps
TARTANAIR_FOLDERS = {"image_left": "pose_left.txt", "image_lcam_front": "pose_lcam_front.txt"}  # versions 1 and 2
TARTANAIR_CHALLENGE_NAME = re.compile(r"M[EH]00[0-7]")
UZH_TABLES = ("left_images.txt", "images.txt")  # of its Snapdragon and its DAVIS
UZH_NAME = re.compile(r"((?:in|out)door_(?:forward|45))_\d+_(snapdragon|davis)")
FREIBURG_CAMERAS = {
    "1": Camera(640, 480, 517.3, 516.5, 318.6, 255.3, coefficients=(0.2624, -0.9531, -0.0054, 0.0026, 1.1633)),
    "2": Camera(640, 480, 520.9, 521.0, 325.1, 249.7, coefficients=(0.2312, -0.7849, -0.0033, -0.0001, 0.9172)),
    "3": Camera(640, 480, 535.4, 539.2, 320.1, 247.6),
}


@dataclass(frozen=True)
class Contents:
    name: str
    files: list[Path]
    times_s: Floats  # from the first frame, as the poses' are
    poses: Poses | None
    clock_start_ns: int = 0
    calibration: Path | None = None  # which also says how the camera sits on the body that the poses are of
    camera: Callable[[int, int], Camera] | None = None  # for frames of this width and height, where there is no file
    body_from_camera: Floats | None = None  # likewise
    notes: tuple[str, ...] = ()


def layout_reader(folder: Path) -> Callable[[float | None], Contents] | None:
    """None if the folder is not laid out as any of them. The reader takes the user's frame rate."""
    root = folder / "mav0" if (folder / "mav0").is_dir() else folder
    if (root / "cam0" / "data.csv").is_file():
        return lambda fps: _asl(root)
    if (folder / "rgb.txt").is_file():
        return lambda fps: _tum_rgbd(folder)
    if (table := _first_file(folder / name for name in UZH_TABLES)) and (folder / "img").is_dir():
        return lambda fps: _uzh_fpv(folder, table)
    if images := next((name for name in TARTANAIR_FOLDERS if (folder / name).is_dir()), None):
        return lambda fps: _tartanair(folder / images, folder / TARTANAIR_FOLDERS[images], fps)
    whole = folder.resolve()
    if TARTANAIR_CHALLENGE_NAME.fullmatch(whole.name):  # its truth is a separate download
        truth = _first_file(parent / "mono_gt" / f"{whole.name}.txt" for parent in whole.parents[:2])
        return lambda fps: _tartanair(folder, truth, fps)
    return None


def _tartanair(images: Path, pose_file: Path | None, fps: float | None) -> Contents:
    files = sorted(path for path in images.iterdir() if path.suffix.lower() == ".png" and path.name[0].isdigit())
    if not files:
        raise InputError(f"{images} holds no numbered PNG images")
    times_s, poses = np.arange(len(files)) / (fps or TARTANAIR_FPS), None
    if pose_file and pose_file.exists():
        if len(table := rows(pose_file, 7)) != len(files):
            raise InputError(f"{pose_file} has {len(table)} poses for {len(files)} images: is the download whole?")
        if poses := read_poses(pose_file, table, times_s, [6, 3, 4, 5]):
            poses = poses._replace(world_from_body=UP_FROM_DOWN @ poses.world_from_body)
    return Contents(
        "TartanAir",
        files,
        times_s,
        poses,
        camera=lambda width, height: replace(Camera.from_fov(width, height, 90), sigmas=None),  # it is rendered
        body_from_camera=UP_FROM_DOWN @ VEHICLE_FROM_LEVEL_CAMERA,
        notes=() if fps else (f"it has no time stamps: assuming {TARTANAIR_FPS:g} frames a second (see --fps)",),
    )


def _asl(root: Path) -> Contents:
    """EuRoC's layout, which TUM-VI follows but for the places of its calibration and its poses."""
    table = rows(frames := root / "cam0" / "data.csv", 2)
    stamps_ns, poses = stamps(frames, table), None
    if pose_file := _first_file(root / name / "data.csv" for name in ("state_groundtruth_estimate0", "mocap0")):
        pose_table = rows(pose_file, 8)
        poses = read_poses(pose_file, pose_table, (stamps(pose_file, pose_table) - stamps_ns[0]) / 1e9, [4, 5, 6, 7])
    chain = root.resolve().parent / "dso" / "camchain.yaml"
    return Contents(
        "TUM-VI" if chain.exists() or (root / "mocap0").exists() else "EuRoC",
        [root / "cam0" / "data" / row.cells[1] for row in table],
        ((stamps_ns - stamps_ns[0]) / 1e9).round(6),
        poses,
        round(stamps_ns[0]),
        _first_file([root / "cam0" / "sensor.yaml", chain]),
    )


def _tum_rgbd(folder: Path) -> Contents:
    with (frames := folder / "rgb.txt").open(encoding="utf-8", errors="replace") as file:
        kinect = re.search(r"freiburg([123])", file.read(300) + folder.resolve().name)  # both name the sequence
    camera = (lambda width, height: FREIBURG_CAMERAS[kinect[1]]) if kinect else None
    return replace(_listed("TUM RGB-D", frames, time_column=0), camera=camera, body_from_camera=np.eye(3))


def _uzh_fpv(folder: Path, frames: Path) -> Contents:
    """Its calibration is a separate download, which is looked for in the sequence's folder and beside it."""
    whole, pattern = folder.resolve(), "camchain-imucam*.yaml"
    chains = [*folder.glob(pattern), *folder.glob(f"*calib*/{pattern}")]
    if not chains and (name := UZH_NAME.search(whole.name)):
        chains = list((whole.parent / f"{name[1]}_calib_{name[2]}").glob(pattern))
    return replace(_listed("UZH-FPV", frames, time_column=1), calibration=chains[0] if len(chains) == 1 else None)


def _listed(name: str, frames: Path, time_column: int) -> Contents:
    """A table of times and files, and beside it a trajectory in TUM's format."""
    table = rows(frames, time_column + 2)
    stamps_s, poses = stamps(frames, table, time_column), None
    if (pose_file := frames.parent / "groundtruth.txt").exists():
        pose_table = rows(pose_file, 8)
        first = int(time_column and len(pose_table[0].cells) > 8)  # UZH-FPV's older files number their rows
        times_s = stamps(pose_file, pose_table, first) - stamps_s[0]
        poses = read_poses(pose_file, pose_table, times_s, [first + column for column in (7, 4, 5, 6)])
    files = [frames.parent / row.cells[time_column + 1] for row in table]
    return Contents(name, files, (stamps_s - stamps_s[0]).round(6), poses, round(stamps_s[0] * 1e6) * 1000)


def _first_file(paths: Iterable[Path]) -> Path | None:
    return next(filter(Path.is_file, paths), None)
