"""Runs any model over frames: the estimator as it flies, or one of the paper's ablations, which never do."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from ringnavd.common.arrays import Singles
from ringnavd.config import Config
from ringnavd.daemon.estimators import new_footage_estimator
from ringnavd.errors import InputError
from ringnavd.evaluation import ABLATIONS
from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.circle import Circle
from ringnavd.heading.estimate import State
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.paper import PaperModel
from ringnavd.heading.runtime import InferenceSession, open_session
from ringnavd.sources.base import Footage, Frame


@dataclass(frozen=True)
class Runner:
    wants_colour: bool
    step: Callable[[Frame], tuple[float, bool]]  # the unwrapped yaw, and whether the frame gave an estimate


def new_runner(config: Config, footage: Footage) -> Runner:
    """`config.model`, at a yaw of 0 and with nothing remembered."""
    if session := _ablation_session(config.model):
        if any(footage.mount[:2]):
            raise InputError(f"{config.model} is an ablation, which needs a camera that is mounted level")
        return Runner(True, _Ablation(footage.lens.camera, session).step)
    estimator = new_footage_estimator(config, footage.lens.camera, footage.mount)

    def step(frame: Frame) -> tuple[float, bool]:
        estimate = estimator.update(frame.pixels, frame.t, *(frame.tilt or ()))
        return estimate.yaw_deg, estimate.state == State.TRACKING

    return Runner(estimator.wants_colour, step)


def _ablation_session(model: str) -> InferenceSession | None:
    path = Path(str(files("ringnavd.models") / "paper-ablations" / f"{model}.onnx") if model in ABLATIONS else model)
    if path.suffix.lower() != ".onnx":
        return None
    session = open_session(path)
    return session if session.get_modelmeta().custom_metadata_map.get("ringnavd.kind") == "ablation" else None


class _Ablation:
    """As in the paper, every pair gives a turn: there is no tilt, no drift correction and no saying "I don't know"."""

    def __init__(self, camera: Camera, session: InferenceSession) -> None:
        self._session, self._prepare = session, PaperModel(camera, session).prepare
        self._inputs: dict[str, Singles] = {"fov_deg": np.array([camera.fov_deg], np.float32)}
        for state in session.get_inputs()[3:]:
            first = session.get_modelmeta().custom_metadata_map["ringnavd.first_state"]
            self._inputs[state.name] = np.array([first.split()], np.float32)
        self._circle, self._yaw_deg = Circle(), 0.0

    def step(self, frame: Frame) -> tuple[float, bool]:
        inputs = self._inputs
        inputs["later"] = self._prepare(frame.pixels)
        if paired := "earlier" in inputs:
            turn_deg, *next_state = self._session.run(None, inputs)
            inputs.update(zip(["state"], next_state, strict=False))
            self._circle.turn(float(turn_deg[0]))
            self._yaw_deg += wrap_deg(self._circle.angle_deg - self._yaw_deg)
        inputs["earlier"] = inputs["later"]
        return self._yaw_deg, paired
