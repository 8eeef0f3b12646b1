"""Finds a model by name or path, and checks that the estimator can run it."""

import hashlib
import math
import os
from importlib.resources import files
from pathlib import Path

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.runtime import InferenceSession, open_session
from ringnavd.heading.sight import NO_MATCH, Sight, Turn
from ringnavd.heading.tracking.inputs import INPUTS_HASH
from ringnavd.heading.tracking.turn_model import INPUTS_KEY, KIND, KIND_KEY, TurnModel

SHIPPED = ("default", "paper")
MIN_UPRIGHTNESS = 0.5  # the cosine between the camera's up and the vertical
MAX_PAPER_GAP_S = 0.6


class PaperTurnModel:
    """The paper's network behind the default model's interface. It cannot tell when two frames do not match."""

    wants_colour = True
    never_forward: str | None = (
        "the paper's model cannot tell when it is blind, and is too inaccurate to steer by, so use the default model"
    )

    def __init__(self, camera: Camera, session: InferenceSession, vehicle_from_camera: Floats) -> None:
        if abs(vehicle_from_camera[2, 1]) < MIN_UPRIGHTNESS:
            raise InputError("the paper's model needs a camera that is near level: use the default model on this mount")
        from ringnavd.heading.paper import PaperModel  # which loads Pillow

        self._network = PaperModel(camera, session)
        self.prepare = self._network.prepare

    def set_lens(self, camera: Camera) -> None:
        self._network.fov_deg[0] = camera.fov_deg

    def turn(self, before: Sight, after: Sight) -> Turn:
        uprightness = -float(before.level_from_camera[2, 1] + after.level_from_camera[2, 1]) / 2
        if abs(after.t - before.t) > MAX_PAPER_GAP_S:
            return NO_MATCH
        turn_deg = self._network.turn_deg(before.prepared, after.prepared)
        turn_deg /= math.copysign(max(abs(uprightness), MIN_UPRIGHTNESS), uprightness)
        return Turn(turn_deg, self._network.sigma_deg(turn_deg), 1.0)


def model_path(model: str | os.PathLike[str]) -> Path:
    if model in SHIPPED:
        return Path(str(files("ringnavd.models") / f"{model}.onnx"))
    if not Path(model).exists():
        raise InputError(
            f"there is no model {os.fspath(model)!r}: give default, paper, gap8 (to replay), or an .onnx file"
        )
    return Path(model)


def load_model(path: Path, camera: Camera, vehicle_from_camera: Floats) -> tuple[TurnModel | PaperTurnModel, str]:
    """The model, and the SHA-256 of its file."""
    session = open_session(path)
    metadata, sha256 = session.get_modelmeta().custom_metadata_map, hashlib.sha256(path.read_bytes())
    kind = metadata.get(KIND_KEY, "")
    if kind.startswith(KIND):
        if metadata.get(INPUTS_KEY) != INPUTS_HASH:
            raise InputError(
                f"{path} was trained on the features of another version of ringnavd, and would misread these: "
                "train it again with `ringnavd train`, or use the default model"
            )
        return TurnModel(camera, session), sha256.hexdigest()
    if kind == "paper":
        return PaperTurnModel(camera, session, vehicle_from_camera), sha256.hexdigest()
    if kind == "ablation":
        raise InputError(f"{path} is one of the paper's ablations, which only `ringnavd eval` runs")
    raise InputError(f"{path} is not a model for this version of ringnavd: use one that `ringnavd train` wrote")
