"""The firmware's tables: the lens, the two curves and the weights."""

import hashlib
import math
import zipfile
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats
from ringnavd.deck import inputs, layout
from ringnavd.deck.layout import HEIGHT, WIDTH
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount, vehicle_from_camera
from ringnavd.heading.lens.camera import Camera

Record: TypeAlias = NDArray[Any]  # one of layout.RECORDS, with no dimensions

TRAIN = "`ringnavd train PANORAMAS --variant gap8`"
MAX_WEIGHTS_BYTES = 1 << 20
MAX_SIDEWAYS_RAD = math.radians(65)
ASPECTS = 0.6, 1.25  # beyond these, the firmware's sums could overflow
UNSEEN = -255.0


def halved(camera: Camera) -> Camera:
    """The lens of the 2x2 averages. Footage of another size than the deck's is first resized to fit."""
    if (camera.width, camera.height) == (layout.FRAME_WIDTH, layout.FRAME_HEIGHT):
        camera = replace(camera, width=2 * WIDTH, height=2 * HEIGHT, cx=camera.cx - 2, cy=camera.cy - 2)
    return camera.scaled(WIDTH / camera.width, HEIGHT / camera.height, WIDTH, HEIGHT)


def lens_table(camera: Camera, mount: Mount = (0, 0, 0)) -> Record:
    """Fits a cylinder to what the camera sees, and spreads the cells over it."""
    source, lens = halved(camera), np.zeros((), layout.LENS)
    edges = source.rays(np.array([[0, source.cy], [WIDTH - 1, source.cy], [source.cx, 0], [source.cx, HEIGHT - 1]]))
    sideways = np.arctan2(edges[:2, 0], edges[:2, 2]).clip(-MAX_SIDEWAYS_RAD, MAX_SIDEWAYS_RAD)
    heights = (edges[2:, 1] / np.maximum(edges[2:, 2], 1e-3)).clip(-layout.MAX_HEIGHT, layout.MAX_HEIGHT)

    view = lens["view"]
    view["px_angle"] = max(round(np.ptp(sideways) / (WIDTH - 1) / math.tau * layout.TURN / 1024), 1)
    px_rad = px_angle_rad(lens)
    tallest = min(px_rad / ASPECTS[0], float(np.ptp(heights)) / (HEIGHT - 1))
    view["px_height"] = round(max(tallest, px_rad / ASPECTS[1]) * 2**20)
    px = np.array([px_rad, int(view["px_height"]) / 2**20])
    view["aspect"] = round(px[0] / px[1] * 2**12)
    view["centre"] = np.rint(16 * ([(WIDTH - 1) / 2, (HEIGHT - 1) / 2] - np.array([sideways, heights]).mean(1) / px))
    view["forward"], _, view["up"] = np.rint(vehicle_from_camera(mount) * 2**14)

    nodes = np.dstack(np.meshgrid(np.arange(0, WIDTH + 1, 2), np.arange(0, HEIGHT + 1, 2)))
    places = _places(source, (nodes - view["centre"] / 16) * px)
    lens["nodes"] = np.rint(places.clip(UNSEEN, -UNSEEN) * 128)
    seen = np.logical_and.reduce((places >= 0) & (places < [WIDTH - 1, HEIGHT - 1]), axis=2)
    first, last = 2 * seen.argmax(axis=0), HEIGHT - 2 * seen[::-1].argmax(axis=0)
    left, right = np.arange(WIDTH) // 2, (np.arange(WIDTH) + 1) // 2
    top, end = np.maximum(first[left], first[right]), np.minimum(last[left], last[right]).clip(max=HEIGHT - 1) + 1
    view["spans"] = np.stack([top, end], axis=1) * (seen.any(axis=0)[left] & seen.any(axis=0)[right])[:, None]
    view["cells"] = _cells(view["spans"])
    return lens


def px_angle_rad(lens: Record) -> float:
    return int(lens["view"]["px_angle"]) * 1024 / layout.TURN * math.tau


def _places(source: Camera, points: Floats) -> Floats:
    """Where points of the cylinder, as an angle and a height, lie in the picture."""
    rays = np.dstack([np.sin(points[..., 0]), points[..., 1], np.cos(points[..., 0])])
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    places = source.pixels(rays)
    # Outside the part that was calibrated, a fitted polynomial can fold back into the picture.
    folded = np.linalg.norm(source.rays(places) - rays, axis=2, keepdims=True) > 0.02
    return np.where(folded, UNSEEN, places)


def _cells(spans: NDArray[np.int16]) -> Floats:
    half = layout.SAMPLE // 2
    cells = np.empty((layout.ROWS, layout.COLUMNS, 2))
    for column, x in enumerate(np.linspace(half + 2, WIDTH - half - 2, layout.COLUMNS).round().astype(int)):
        top, end = spans[x - half : x + half, 0].max(), spans[x - half : x + half, 1].min()
        if end - top < 2 * layout.SAMPLE:
            raise InputError("the deck cannot use this lens: its view is too flat, or its distortion folds over")
        cells[:, column, 0], cells[:, column, 1] = x, np.linspace(top + half, end - half, layout.ROWS).round()
    return cells.reshape(-1, 2)


def curves() -> Record:
    """Both are steep near zero, so that eight bits keep the detail of a dim or hazy picture."""
    table = np.zeros((), layout.CURVES)
    tone = np.sqrt(np.arange(1024) / 4 + 16) - 4
    table["tone"] = np.rint(255 * tone / tone[-1])
    detail = np.arange(-layout.SQUEEZE_RANGE, layout.SQUEEZE_RANGE + 2)
    squeezed = detail / np.sqrt(np.abs(detail) + 128)
    table["squeeze"] = np.rint(127 * squeezed / squeezed[-1])
    return table


def inputs_hash() -> str:
    """Weights are good only for the inputs and the layers that they were trained with."""
    limits = layout.MAX_INVERSE_DEPTH, layout.MAX_ACTIVATION, layout.MAX_MISS, layout.MAX_BELIEF, layout.MAX_CHANGE
    features = list(inputs.CELL_FEATURES), list(inputs.PAIR_FEATURES), inputs.EVIDENCE_CRC
    definition = features, layout.EVIDENCE.descr, layout.WEIGHTS.descr, limits, layout.ROTATION_RIDGE
    return hashlib.sha256(repr(definition).encode()).hexdigest()[:16]


def load_weights(path: Path | None = None) -> Record:
    """The shipped ones, or those that `ringnavd train --variant gap8` wrote."""
    path = path or Path(str(files("ringnavd.models") / "gap8.npz"))
    try:
        with zipfile.ZipFile(path) as archive:
            small = sum(member.file_size for member in archive.infolist()) < MAX_WEIGHTS_BYTES
        with np.load(path) as saved:
            if small and "weights" in saved:
                if str(saved.get("inputs")) == inputs_hash() and saved["weights"].dtype == layout.WEIGHTS:
                    return np.array(saved["weights"]).reshape(())
                raise InputError(
                    f"{path} was trained on other inputs than this version gives: train again, with {TRAIN}"
                )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile):
        pass
    raise InputError(f"{path} holds no weights for the deck: {TRAIN} makes them")


def save_weights(path: Path, weights: Record) -> None:
    np.savez(path, inputs=inputs_hash(), weights=weights)
