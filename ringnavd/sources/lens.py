"""Chooses the lens: the user's, else the source's own. It is never guessed."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.lens.camera_file import Calibration, read_calibration
from ringnavd.sources.bars import NO_BARS, Crop
from ringnavd.sources.settings import SourceSettings

HOW_TO_GIVE_A_LENS = "give its horizontal field of view with --fov DEG, or a calibration with --camera FILE"
BLURRED_EDGES_SHARE = 0.03


class Lens(NamedTuple):
    camera: Camera
    origin: str  # in words, for the user
    bars: Crop = NO_BARS  # what was cut from the frames
    ignoring_bars: Camera | None = None  # the same options' lens for the whole frame, where there is one

    @classmethod
    def from_file(cls, path: Path) -> "Lens":
        return cls.from_calibration(read_calibration(path), path)

    @classmethod
    def from_calibration(cls, calibration: Calibration, path: Path) -> "Lens":
        origin = f"{calibration.name} of {path.name}" if calibration.other_names else path.name
        return cls(Camera(**vars(calibration.intrinsics)), origin)

    def resized(self, width: int, height: int) -> "Lens":
        try:
            return Lens(self.camera.resized(width, height), self.origin)
        except InputError as error:
            raise InputError(f"{self.origin}: {error}") from None

    def between_bars(self, width: int, height: int, bars: Crop) -> "Lens":
        """The calibration may be of the picture alone, or may have been made from frames with their bars."""
        if not any(bars):
            return self.resized(width, height)
        camera, (inner_width, inner_height) = self.camera, bars.size(width, height)
        # A bar's edge is blurred, so a side that has none gives the truer scale.
        scale = inner_width / camera.width if bars.down_px else inner_height / camera.height
        size = round(scale * camera.width), round(scale * camera.height)
        misfit = max(abs(size[0] / inner_width - 1), abs(size[1] / inner_height - 1))
        has_bars = (camera.width, camera.height) == (width, height) or misfit > BLURRED_EDGES_SHARE
        outer = self.resized(*((width, height) if has_bars else size)).camera
        cx, cy = outer.cx - (outer.width - inner_width) / 2, outer.cy - (outer.height - inner_height) / 2
        inner = replace(outer, width=inner_width, height=inner_height, cx=cx, cy=cy)
        return Lens(inner, self.origin, bars, outer if has_bars else None)

    def in_place_of(self, other: "Lens") -> "Lens":
        """This calibration, for the frames that another lens describes."""
        camera, bars = other.camera, other.bars
        return self.between_bars(camera.width + 2 * bars.across_px, camera.height + 2 * bars.down_px, bars)


class LensChoice:
    """What --camera or --fov say. The calibration is read at once, so that a bad one stops the start."""

    def __init__(self, settings: SourceSettings, topic: str | None = None) -> None:
        """`topic` is the ROS topic of the frames, by which a Kalibr chain knows their camera."""
        self.calibration: Lens | None = None
        self.imu_from_camera: Floats | None = None
        self.notes: list[str] = []
        if settings.camera:
            read = read_calibration(settings.camera, settings.camera_name, topic)
            self.calibration, self.imu_from_camera = Lens.from_calibration(read, settings.camera), read.imu_from_camera
            if read.other_names and not settings.camera_name:
                others = ", ".join(read.other_names)
                self.notes.append(f"using {read.name} of {settings.camera}; --camera-name chooses another: {others}")
        self.fov_deg = settings.fov_deg
        self.given = bool(self.calibration or self.fov_deg)

    def require(self, source_name: object) -> None:
        if not self.given:
            raise InputError(f"the lens of {source_name} is not known: {HOW_TO_GIVE_A_LENS}")

    def fit(
        self, width: int, height: int, source_name: object, pixel_aspect: float = 1.0, bars: Crop = NO_BARS
    ) -> Lens:
        """The user's lens for frames of this size, whose pixels are `pixel_aspect` times as wide as they are high."""
        self.require(source_name)
        if self.calibration:
            return self.calibration.between_bars(width, height, bars)
        assert self.fov_deg is not None
        square = (Camera.from_fov(*size, self.fov_deg) for size in (bars.size(width, height), (width, height)))
        inner, whole = (replace(camera, fy=camera.fy * pixel_aspect) for camera in square)
        return Lens(inner, "field of view", bars, whole if any(bars) else None)
