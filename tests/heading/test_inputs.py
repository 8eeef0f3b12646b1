"""What the Python API accepts, and what it says about the rest."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from heading.flying import room_frames

from ringnavd import Camera, HeadingEstimator, InputError
from ringnavd.heading.tracking.picture import Reducer

GREY = np.zeros((240, 320), np.uint8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((GREY.T, 1), r"shape \(320, 240\)"),
        ((np.dstack([GREY] * 4), 1), "RGB"),
        ((GREY.astype(float), 1), "uint8, not float64"),
        ((None, 1), "numpy array"),
        ((GREY, 0), "time must advance"),
        ((GREY, math.nan), "finite"),
        ((GREY, 1, math.nan, 0), "roll and pitch must be finite"),
        ((GREY, 1, 0, math.inf), "roll and pitch must be finite"),
        ((GREY, 1, 3), "both"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(arguments, cause):
    camera, _, frames = room_frames()
    upset, calm = HeadingEstimator(camera), HeadingEstimator(camera)
    for estimator in (upset, calm):
        estimator.update(frames[0], 0)
    with pytest.raises(InputError, match=cause):
        upset.update(*arguments)
    assert upset.update(frames[1], 0.1) == calm.update(frames[1], 0.1)


def test_a_wrong_model_is_named(tmp_path):
    (tmp_path / "notes.onnx").write_text("hello")
    for model, cause in [("defualt", "no model"), (tmp_path / "notes.onnx", "not an ONNX"), (tmp_path, "cannot read")]:
        with pytest.raises(InputError, match=cause):
            HeadingEstimator(room_frames()[0], model)


@pytest.mark.parametrize(
    "held",
    [
        lambda frame: np.dstack([frame] * 3),
        lambda frame: np.dstack([frame] * 3)[..., ::-1],
        np.asfortranarray,
        lambda frame: np.pad(frame, 8)[8:-8, 8:-8],
        lambda frame: np.frombuffer(frame.tobytes(), np.uint8).reshape(frame.shape),
        lambda frame, buffer=GREY.copy(): np.add(frame, 0, out=buffer),  # noqa: B008
    ],
    ids=["rgb", "reversed channels", "column order", "padded rows", "read only", "one reused buffer"],
)
def test_how_a_frame_is_held_makes_no_difference(held):
    camera, _, frames = room_frames()
    plain, other = HeadingEstimator(camera), HeadingEstimator(camera)
    for index, frame in enumerate(frames):
        assert other.update(held(frame), np.float32(index / 16)) == plain.update(frame, index / 16)


def test_a_reduced_picture_passes_through_unchanged_at_any_size():
    rng = np.random.default_rng(0)
    for width, height in (32 * 64 ** rng.random((80, 2))).astype(int).tolist():
        first = Reducer(Camera.from_fov(width, height, 60 if width * 3 > height else 10))
        picture = first(rng.integers(0, 256, (height, width), np.uint8))
        second = Reducer(first.camera)
        assert picture.shape == (first.camera.height, first.camera.width)
        assert second.camera == first.camera
        assert np.array_equal(second(picture), picture)


@pytest.mark.parametrize("seed", range(10))
def test_lenses_invert_and_survive_their_file(seed, tmp_path):
    rng = np.random.default_rng(seed)
    model, spread = [("plumb_bob", [0.1, 0.02, 0.003, 0.003, 0.003]), ("equidistant", [0.05, 0.01, 0.002, 0.001])][
        seed % 2
    ]
    camera = replace(
        Camera.from_fov(640, 400, rng.uniform(40, 75)),
        cy=230.5,
        distortion_model=model,
        coefficients=tuple(rng.normal(0, spread)),
    )
    pixels = rng.uniform((0, 0), (640, 400), (200, 2))
    assert camera.pixels(camera.rays(pixels)) == pytest.approx(pixels, abs=0.01)
    assert camera.resized(320, 200).rays((pixels - 0.5) / 2) == pytest.approx(camera.rays(pixels))
    (tmp_path / "camera.yaml").write_text(camera.to_yaml())
    assert Camera.from_yaml(tmp_path / "camera.yaml") == camera


def test_lens_models_agree_with_opencvs_projection():
    ray = np.array([0.3, -0.2, 1.0])
    plumb_bob = Camera(640, 480, 500, 400, 320, 240, "plumb_bob", (-0.2, 0.05, 0.01, -0.02, 0.1))
    assert plumb_bob.pixels(ray) == pytest.approx([462.5597, 163.7948], abs=1e-3)
    fisheye = Camera(640, 480, 500, 400, 320, 240, "equidistant", (0.1, 0, 0, 0))
    assert fisheye.pixels(ray) == pytest.approx([465.6882, 162.2996], abs=1e-3)


def test_the_estimator_loads_nothing_heavy_and_silences_telemetry():
    code = """
import os, sys
from ringnavd import Camera, HeadingEstimator
HeadingEstimator(Camera.from_fov(320, 240, 60))
print(os.environ["ORT_DISABLE_TELEMETRY"], *({"torch", "cv2", "scipy", "av", "PIL", "Cython"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "1\n"
