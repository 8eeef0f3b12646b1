"""The renderer at its extremes. .ci/checked.sh runs this with bounds checks."""

from dataclasses import replace

import numpy as np
import pytest

from ringnavd import Camera
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA, attitude_matrix
from ringnavd.simulation.corridors import Corridors
from ringnavd.simulation.open_ground import OpenGround
from ringnavd.simulation.rooms import CrookedRoom, Exhibit, Room, TwinWalls
from ringnavd.simulation.scene import Renderer

USUAL = Camera.from_fov(320, 240, 70)
CAMERAS = [
    USUAL,
    Camera.from_fov(161, 91, 10),  # sides that are no multiples of a tile, and the finest level of detail
    Camera.from_fov(33, 32, 160),  # the coarsest level
    replace(USUAL, fx=115, fy=115, distortion_model="equidistant", coefficients=(0.0,) * 4),
]


@pytest.mark.parametrize("kind", [Room, CrookedRoom, TwinWalls, Exhibit, Corridors, OpenGround])
def test_every_site_is_drawn_through_any_lens_in_any_direction(kind):
    rng = np.random.default_rng(3)
    site = kind(rng)
    for camera in CAMERAS:
        renderer, contrasts = Renderer(camera), []
        for t_s in range(0, 120, 10):
            pose = site.tour(t_s)
            rotation = attitude_matrix(*rng.uniform(-180, 180, 3)) @ VEHICLE_FROM_LEVEL_CAMERA
            picture = renderer.picture(site.scene(pose), np.array(pose[:3]), rotation)
            assert picture.shape == (camera.height, camera.width)
            assert np.isfinite(picture).all()
            contrasts.append(picture.std())
        assert max(contrasts) > 0.01
