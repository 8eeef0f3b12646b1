"""A sequence of a public data set, as footage."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.heading.angles import vehicle_from_camera
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.lens.camera_file import read_calibration
from ringnavd.sources.attitudes import Attitudes
from ringnavd.sources.base import STRAIGHT_AHEAD
from ringnavd.sources.data_set_layouts import Contents, layout_reader
from ringnavd.sources.lens import Lens, LensChoice
from ringnavd.sources.pictures import Entry, Pictures
from ringnavd.sources.poses import Poses
from ringnavd.sources.settings import SourceSettings


class DataSet(Pictures):
    """The vehicle is the camera itself, unless a mount is given. Tilt and true yaw come from the reference poses."""

    kind = "data set"

    def __init__(self, folder: Path, contents: Contents, settings: SourceSettings) -> None:
        super().__init__()
        self._contents, self.frame_count, self.clock_start_ns = contents, len(contents.files), contents.clock_start_ns
        self._attitudes: Attitudes | None = None
        self._gives_tilt = False
        choice, own, body_from_camera = LensChoice(settings), None, contents.body_from_camera
        if contents.calibration:
            with suppress(InputError) if choice.given else nullcontext():  # the user's lens stands in for a bad one
                calibration = read_calibration(contents.calibration)
                own = Lens(Camera(**vars(calibration.intrinsics)), contents.name)
                body_from_camera = calibration.imu_from_camera
        elif contents.camera:
            height, width = next(self._samples()).shape
            own = Lens(contents.camera(width, height), contents.name)
        self._choose_lens(choice, folder, own)
        tilt = "it has no reference poses"
        if contents.poses:
            known = choice.imu_from_camera if body_from_camera is None else body_from_camera
            tilt = self._use_poses(contents.poses, known, vehicle_from_camera(settings.mount or STRAIGHT_AHEAD))
        self.notes += [f"reading {folder} as {contents.name}: {tilt}", *contents.notes]

    def _use_poses(self, poses: Poses, body_from_camera: Floats | None, vehicle_from_camera: Floats) -> str:
        """Returns what the user should know of the tilt."""
        if body_from_camera is None:  # any axis that starts level shows the yaw
            self._attitudes = Attitudes(poses.times_s, poses.world_from_body @ poses.world_from_body[0].T)
            return "its poses give a true yaw but no tilt, since no calibration says how the camera sits on the IMU"
        self.vehicle_from_body, self._gives_tilt = vehicle_from_camera @ body_from_camera.T, True
        self._attitudes = Attitudes(poses.times_s, poses.world_from_body @ self.vehicle_from_body.T)
        return "roll and pitch come from its reference poses"

    def entries(self) -> Iterator[Entry]:
        for path, t in zip(self._contents.files, self._contents.times_s.tolist(), strict=True):
            attitude = self._attitudes.at(t) if self._attitudes and self._gives_tilt else None
            yield Entry(path, t, attitude.tilt if attitude else None)

    def truth(self) -> Callable[[float], float | None] | None:
        return self._attitudes.yaw_deg if self._attitudes else None


def is_data_set(folder: Path) -> bool:
    return layout_reader(folder) is not None


def open_data_set(folder: Path, settings: SourceSettings) -> DataSet | None:
    """None if the folder is not laid out as any of them."""
    read = layout_reader(folder)
    return DataSet(folder, read(settings.fps), settings) if read else None
