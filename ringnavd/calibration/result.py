"""What a calibration finds, or why it finds nothing."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.lens.intrinsics import LensSigmas

HOW_TO_TURN = (
    "turn the camera slowly on its own spot, not at arm's length, through a full circle and a little more, "
    "nodding it up and down, in good light and two metres or more from things to look at"
)


class UndeterminedError(InputError):
    """These pictures do not show what the lens is."""

    def __str__(self) -> str:
        return f"{self.args[0]}. Instead, {HOW_TO_TURN}"


@dataclass(frozen=True)
class Result:
    """Each sigma is one standard deviation. The camera keeps its own unless it is good enough to be trusted."""

    camera: Camera
    fov_sigma_deg: float
    focal_sigma_percent: float
    centre_sigma_px: float  # along the axis that is known less well
    turned_deg: float
    closed_circle: bool
    views: int

    @property
    def verdict(self) -> str:
        if not self.camera.sigmas:
            return "The circle closed, and the lens will be trusted as it is."
        if self.closed_circle:
            return (
                "The circle closed, but the camera also slid, so the lens will be refined in flight. "
                "Turning it on its own spot gives a surer one."
            )
        return "No circle closed, so the lens will be refined in flight. A full circle gives a surer one."

    def for_frames(self, picture_camera: Camera, frame_camera: Camera) -> Self:
        """From the pictures that were measured to the frames that they were reduced from. Any lens of both will do."""
        across, down = frame_camera.fx / picture_camera.fx, frame_camera.fy / picture_camera.fy
        camera = self.camera.scaled(across, down, frame_camera.width, frame_camera.height)
        return replace(self, camera=camera, centre_sigma_px=self.centre_sigma_px * max(across, down))

    def as_json(self) -> dict[str, Any]:
        figures = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "camera"}
        return vars(self.camera) | {"fov_deg": self.camera.fov_deg} | figures

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        values = values | {"sigmas": (sigmas := values.get("sigmas")) and LensSigmas(*sigmas)}
        camera = Camera(**{field.name: values[field.name] for field in fields(Camera)})
        return cls(camera, **{field.name: values[field.name] for field in fields(cls) if field.name != "camera"})

    def to_yaml(self) -> str:
        return "".join(f"# {line}\n" for line in self.describe()) + self.camera.to_yaml()

    def describe(self) -> list[str]:
        """Plain ASCII, since it also heads the file, which other programs read."""
        camera = self.camera
        off_centre_px = camera.cx - (camera.width - 1) / 2, camera.cy - (camera.height - 1) / 2
        return [
            f"Field of view  {camera.fov_deg:.1f} +/- {2 * self.fov_sigma_deg:.1f} degrees"
            f" at {camera.width}x{camera.height}",
            f"Focal length   {camera.fx:.1f} px +/- {2 * self.focal_sigma_percent:.1f}%",
            f"Off centre by  {off_centre_px[0]:+.1f}, {off_centre_px[1]:+.1f} px +/- {2 * self.centre_sigma_px:.1f}",
            f"Distortion     {camera.distortion_model} {' '.join(f'{k:.4f}' for k in camera.coefficients)}",
            f"From {self.views} views over {self.turned_deg:.0f} degrees. Each range is two standard deviations.",
            self.verdict,
        ]
