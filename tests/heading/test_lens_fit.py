"""The lens's four numbers and their fit, on flows that numpy works out exactly."""

import numpy as np
import pytest

from ringnavd import Camera
from ringnavd.heading.angles import rotation_matrices
from ringnavd.heading.lens.fitter import LensFitter
from ringnavd.heading.lens.lens_fit import rays_through
from ringnavd.heading.lens.shape import LensShapes

CELLS = np.dstack(np.meshgrid(np.arange(10.0, 320, 20), np.arange(10.0, 240, 20))).reshape(-1, 2)


def random_lens(rng):
    fov_deg = rng.uniform(50, 140)
    guess = Camera.from_fov(320, 240, fov_deg)
    shapes = LensShapes(guess)
    bend = rng.uniform(0, 1 if fov_deg < 110 else 0.4)
    return guess, shapes, np.array([shapes.nearest(guess)[0] + rng.uniform(-0.12, 0.12), bend, *rng.normal(0, 0.02, 2)])


@pytest.mark.parametrize("seed", range(10))
def test_a_shape_its_polynomial_and_its_camera_are_one_lens(seed):
    _, shapes, shape = random_lens(np.random.default_rng(seed))
    camera = shapes.camera(shape, None)
    assert camera.pixels(rays_through(*shapes.compiled(shape), CELLS).astype(float)) == pytest.approx(CELLS, abs=0.4)
    assert shapes.nearest(camera) == pytest.approx(shape, abs=0.02)


def exact_pair(camera, rng):
    rotation, translation = rotation_matrices(rng.normal(0, 0.06, 3)), rng.normal(0, 0.01, 3)
    moved = camera.pixels(camera.rays(CELLS) @ rotation.T + rng.uniform(0.3, 1.7, (len(CELLS), 1)) * translation)
    flows = moved - CELLS + rng.normal(0, 0.1, CELLS.shape)
    flows[::10] += rng.normal(0, 5, flows[::10].shape)  # false matches
    inside, ones = ((moved > 0) & (moved < (320, 240))).all(axis=1), np.ones(len(CELLS))
    matches = np.array([*CELLS.T, *flows.T, 100 * ones, 0 * ones, 100 * ones, inside], np.float32, order="C")
    return matches, rotation, translation


@pytest.mark.parametrize("seed", range(10))
def test_the_fit_finds_the_lens_and_knows_how_well(seed):
    rng = np.random.default_rng(seed)
    guess, shapes, shape = random_lens(rng)
    camera, fitter = shapes.camera(shape, None), LensFitter(shapes, *shapes.prior(guess, guess.sigmas))
    for t in range(12):
        fitter.add(*exact_pair(camera, rng), t)
    sigmas = np.sqrt(fitter.covariance.diagonal())
    assert (np.abs(fitter.mean - shape) < 3 * sigmas).all()
    assert (sigmas < (0.04, 0.1, 0.02, 0.02)).all()


def test_pairs_with_no_matches_or_no_motion_leave_the_guess_alone():
    guess, shapes, _ = random_lens(np.random.default_rng(0))
    mean, sigmas = shapes.prior(guess, guess.sigmas)
    fitter, still = LensFitter(shapes, mean, sigmas), np.zeros((8, len(CELLS)), np.float32)
    still[:2] = CELLS.T
    for sharpness in (0, 100, 0, 100):
        still[[4, 6, 7]] = [[sharpness], [sharpness], [1]]
        fitter.add(still, np.eye(3), np.zeros(3), 0)
    assert fitter.mean == pytest.approx(mean, abs=1e-3)
    assert np.sqrt(fitter.covariance.diagonal()) == pytest.approx(sigmas, rel=1e-4)
