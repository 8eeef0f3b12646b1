import numpy as np
import pytest

from ringnavd.evaluation import DEGRADATIONS
from ringnavd.evaluation.degradations import Degrader
from ringnavd.heading.lens.camera import Camera
from ringnavd.simulation.simulator import Pose, Simulator
from ringnavd.sources.base import Footage, Frame
from ringnavd.sources.lens import Lens

CAMERA = Camera.from_fov(160, 120, 40)
TURN_DEG = 4.0


class Film(Footage):
    """Frame n is taken at n seconds, after a turn of n times TURN_DEG."""

    def __init__(self, pictures):
        super().__init__()
        self.pictures, self.frame_count, self.lens = pictures, len(pictures), Lens(CAMERA, "made up")

    def _decode(self, colour):
        return (Frame(picture, float(index)) for index, picture in enumerate(self.pictures))


def degraded(pictures, name):
    film = Film(pictures)
    return np.array([frame.pixels for frame in Degrader(film, lambda t: t * TURN_DEG).frames(film.frames(), name)])


@pytest.fixture(scope="module")
def view():
    simulator = Simulator(CAMERA)
    return lambda yaw_deg: simulator.render(Pose(0, 0, 1.2, 0, 0, yaw_deg))


@pytest.fixture(scope="module")
def spin(view):
    return np.array([view(index * TURN_DEG) for index in range(50)])


def difference(first, second):
    return np.abs(first.astype(float) - second)[:, 12:-12].mean()


def test_blur_is_what_a_shutter_open_for_half_a_frame_would_see(view, spin):
    exposure = np.mean([view(TURN_DEG * (1 + share)) for share in np.linspace(-0.22, 0.22, 9)], axis=0)
    assert difference(degraded(spin[:2], "blur")[1], exposure) < 0.4 * difference(spin[1], exposure)


def test_a_rolling_shutter_sees_lower_rows_later(view, spin):
    rolled = np.array([view(TURN_DEG * (0.5 + (row + 0.5) / 120))[row] for row in range(120)])
    assert difference(degraded(spin[:2], "rolling-shutter")[1], rolled) < 0.5 * difference(spin[1], rolled)


def test_dirt_covers_the_papers_share_and_stays_put():
    first, second = degraded([np.full((120, 160), 235, np.uint8)] * 2, "dirt")
    assert (first < 135).mean() == pytest.approx(0.346, abs=0.003)
    assert (first == second).all()


def test_a_freeze_repeats_one_frame_24_times(spin):
    frames = degraded(spin, "freeze")
    assert (frames[21:45] == spin[20]).all() and (frames[:21] == spin[:21]).all() and (frames[45:] == spin[45:]).all()


def test_near_dark_leaves_a_grey_level_or_two_for_24_frames(spin):
    means = degraded(spin, "near-dark").mean(axis=(1, 2))
    assert np.flatnonzero(means < 2).tolist() == list(range(21, 45)) and means.min() > 0.3


def test_light_and_contrast_change_by_the_stated_amounts(spin):
    assert degraded(spin, "low-light").mean() == pytest.approx(spin.mean() / 8, rel=0.02)
    assert degraded(spin, "low-contrast")[0].std() == pytest.approx(np.hypot(spin[0].std() / 5, 1.5), rel=0.03)
    gains = degraded(spin // 2, "flicker").mean(axis=(1, 2)) / (spin // 2).mean(axis=(1, 2))
    assert 0.59 < gains.min() < 0.7 and 1.3 < gains.max() < 1.41


@pytest.mark.parametrize("name", DEGRADATIONS)
def test_grey_and_rgb_meet_the_same_degradation(spin, name):
    grey, rgb = degraded(spin[:5], name), degraded(spin[:5, ..., None].repeat(3, axis=3), name)
    assert rgb.dtype == np.uint8 and (rgb == grey[..., None]).all() and (grey != spin[:5]).any()
