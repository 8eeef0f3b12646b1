"""Straight edges, followed to their ends."""

import math

import numpy as np
import pytest

from ringnavd import Camera
from ringnavd.heading.angles import attitude_matrix, vehicle_from_camera
from ringnavd.heading.tracking.picture import Picture
from ringnavd.heading.vertical.edges import EdgeFinder
from ringnavd.heading.vertical.lines import Lines

LEVEL_CAMERA = vehicle_from_camera((0, 0, 0))
PINHOLE = Camera.from_fov(320, 240, 70)
FISHEYE = Camera(324, 244, 170.0, 170.0, 165.0, 118.0, "equidistant", (0.02,))


def lines_in(grey, camera, level):
    edges, lines = EdgeFinder(camera.width, camera.height), Lines()
    edges.set_lens(camera.rays(edges.pixels).astype(np.float32))
    count = edges.find(Picture(grey), level, None)
    lines.find(edges)
    return count, lines


def door(camera, level, bearing_deg, contrast, rng):
    """A plain wall with one door, whose top is the only level edge."""
    pixels = np.dstack(np.meshgrid(np.arange(float(camera.width)), np.arange(float(camera.height))))
    ahead, left, up = np.moveaxis(camera.rays(pixels) @ level.T @ attitude_matrix(0, 0, bearing_deg), -1, 0)
    inside_px = camera.fx * np.minimum(0.25 * ahead - np.abs(left), 0.35 * ahead - up)
    return (100 + contrast * np.clip(inside_px + 0.5, 0, 1) + rng.normal(0, 2, ahead.shape)).astype(np.uint8)


@pytest.mark.parametrize("camera", [PINHOLE, FISHEYE], ids=["pinhole", "fisheye"])
@pytest.mark.parametrize(("contrast", "within_deg"), [(40, 0.15), (-12, 0.3)])
def test_the_top_of_one_door_gives_its_walls_bearing(camera, contrast, within_deg):
    rng, errors_deg = np.random.default_rng(0), []
    for _ in range(20):
        level, bearing_deg = attitude_matrix(*rng.uniform(-3, 3, 2)) @ LEVEL_CAMERA, rng.uniform(-15, 15)
        _, lines = lines_in(door(camera, level, bearing_deg, contrast, rng), camera, level)
        errors_deg.append(math.remainder(lines.square_axes(0.003**2)[0] - bearing_deg, 90))
    assert np.abs(errors_deg).mean() < within_deg


def test_an_edge_through_many_blocks_is_found_once():
    count, _ = lines_in(door(PINHOLE, LEVEL_CAMERA, 10, 40, np.random.default_rng(0)), PINHOLE, LEVEL_CAMERA)
    assert 3 <= count <= 6


@pytest.mark.parametrize("size", [(160, 160), (167, 301), (480, 163), (479, 480)])
def test_stripes_that_run_off_every_side_give_a_finite_bearing(size):
    """Under `.ci/checked.sh` this also shows that no edge is followed beyond the band."""
    rng, camera = np.random.default_rng(0), Camera.from_fov(*size, 90)
    x, y = np.meshgrid(*map(np.arange, size))
    for angle_rad in [0, math.pi / 4, math.pi / 2, *rng.uniform(0, math.pi, 9)]:
        waves = np.sin((x * math.cos(angle_rad) + y * math.sin(angle_rad)) / rng.uniform(1.5, 8))
        count, lines = lines_in((128 + 127 * np.clip(3 * waves, -1, 1)).astype(np.uint8), camera, LEVEL_CAMERA)
        assert count > 0
        assert np.isfinite(lines.square_axes(0.003**2)).all()
