"""The paper's network in ONNX Runtime: the turn between two frames, with no tracker and no lens but its width."""

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ringnavd.common.arrays import Pixels, Singles
from ringnavd.heading.lens.camera import Camera

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FLAT_GREY = 2.0  # keeps the noise of a blank frame from being stretched into a picture


def standardised(frames: Pixels) -> Singles:
    """Each frame (..., colours, side, side) with a mean of 0 and a spread near 1."""
    sample, axes = frames[..., ::4, ::4].astype(np.float32), (-3, -2, -1)
    result = frames.astype(np.float32, order="C")
    result -= sample.mean(axes, keepdims=True)
    result *= 1 / (sample.std(axes, keepdims=True) + np.float32(FLAT_GREY))
    return result


class PaperModel:
    def __init__(self, camera: Camera, session: "InferenceSession") -> None:
        self._session = session
        self.fov_deg = np.array([camera.fov_deg], np.float32)
        self._side: int = session.get_inputs()[0].shape[-1]
        metadata = session.get_modelmeta().custom_metadata_map
        self._sigma_floor_deg = float(metadata["ringnavd.sigma_floor_deg"])
        self._sigma_share = float(metadata["ringnavd.sigma_share"])

    def prepare(self, frame: Pixels) -> Singles:
        """A grey or RGB frame, squeezed into the network's square. Grey fills all three colours."""
        square = np.asarray(Image.fromarray(frame).resize((self._side, self._side), Image.Resampling.BILINEAR))
        planes = standardised(np.atleast_3d(square).transpose(2, 0, 1))
        return np.ascontiguousarray(np.broadcast_to(planes, (1, 3, self._side, self._side)))

    def turn_deg(self, earlier: Singles, later: Singles) -> float:
        """About the camera's own vertical, counter-clockwise. Swapping the frames exactly negates it."""
        (turn_deg,) = self._session.run(None, {"earlier": earlier, "later": later, "fov_deg": self.fov_deg})
        return float(turn_deg[0])

    def sigma_deg(self, turn_deg: float) -> float:
        """One standard deviation of such a turn, as measured on synthetic windows that training never saw."""
        return self._sigma_floor_deg + self._sigma_share * abs(turn_deg)
