"""Chooses the lens: the user's, else the source's own. It is never guessed."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera
from ringnavd.sources.settings import SourceSettings

HOW_TO_GIVE_A_LENS = "give its horizontal field of view with --fov DEG, or a calibration with --camera YAML"


class Lens(NamedTuple):
    camera: Camera
    origin: str  # in words, for the user

    @classmethod
    def from_file(cls, path: Path) -> "Lens":
        return cls(Camera.from_yaml(path), path.name)

    def resized(self, width: int, height: int) -> "Lens":
        try:
            return Lens(self.camera.resized(width, height), self.origin)
        except InputError as error:
            raise InputError(f"{self.origin}: {error}") from None


class LensChoice:
    """What --camera or --fov say. The calibration is read at once, so that a bad one stops the start."""

    def __init__(self, settings: SourceSettings) -> None:
        self.calibration = Lens.from_file(settings.camera) if settings.camera else None
        self.fov_deg = settings.fov_deg
        self.given = bool(self.calibration or self.fov_deg)

    def require(self, source_name: object) -> None:
        if not self.given:
            raise InputError(f"the lens of {source_name} is not known: {HOW_TO_GIVE_A_LENS}")

    def fit(self, width: int, height: int, source_name: object, pixel_aspect: float = 1.0) -> Lens:
        """The user's lens for frames of this size, whose pixels are `pixel_aspect` times as wide as they are high."""
        self.require(source_name)
        if self.calibration:
            return self.calibration.resized(width, height)
        assert self.fov_deg is not None
        camera = Camera.from_fov(width, height, self.fov_deg)
        return Lens(replace(camera, fy=camera.fy * pixel_aspect), "field of view")
