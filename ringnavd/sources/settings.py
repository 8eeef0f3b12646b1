"""The options that say where frames come from, and through what lens."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from ringnavd.common.option_files import Section

DEFAULT_FPS = 30.0

Angle = Annotated[float, Field(ge=-360, le=360)]
Name = Annotated[str, Field(min_length=1)]


class PicameraSettings(Section):
    index: Annotated[int, Field(ge=0, le=15)] = 0
    max_exposure_ms: Annotated[float, Field(ge=0.1, le=1000)] = 10.0  # blur is the turn rate times this
    lens_position: Annotated[float, Field(ge=0, le=15)] = 0.0  # dioptres, for a lens that can focus; 0 is infinity
    focal_length_mm: Annotated[float, Field(ge=0.5, le=100)] | None = None  # of a lens that the user fitted


class SourceSettings(Section):
    source: Annotated[str, Field(min_length=1)] | None = None
    camera: Path | None = None
    camera_name: Name | None = None  # in a Kalibr chain
    fov_deg: Annotated[float, Field(ge=5, le=165)] | None = None
    fps: Annotated[float, Field(ge=0.1, le=1000)] | None = None
    mount: tuple[Angle, Angle, Angle] | None = None  # None leaves it to a recording, and is otherwise (0, 0, 0)
    loop: bool = False
    skip_bad_frames: bool = False
    image_topic: Name | None = None  # in a ROS bag
    imu_topic: Name | None = None
    picamera: PicameraSettings = Field(default_factory=PicameraSettings)
    ffmpeg: dict[str, str] = Field(default_factory=dict)  # options for a video device or a stream

    @model_validator(mode="after")
    def _one_lens(self) -> Self:
        if self.camera is not None and self.fov_deg is not None:
            raise ValueError("camera and fov_deg (--camera and --fov) both describe the lens: give only one")
        return self
