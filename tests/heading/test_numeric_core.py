"""Lucas-Kanade, the motion fit and the network's inputs, each on its own against numpy or a known answer."""

import numpy as np
import pytest

from ringnavd.heading.tracking import features, inputs, lucas_kanade, motion
from ringnavd.heading.tracking.inputs import CELLS

MARGIN, FOCAL_PX = 16, 230.0
X, Y = (axis.ravel() for axis in np.meshgrid(np.arange(10, 320, 20), np.arange(10, 240, 20)))
INSIDE = (X > 10) & (X < 310) & (Y > 10) & (Y < 230)


def waves(seed, shift_px=(0, 0), directions_rad=None):
    """A band that can be shifted exactly, by any fraction of a pixel."""
    rng = np.random.default_rng(seed)
    x, y = np.meshgrid(np.arange(320) - shift_px[0], np.arange(240) - shift_px[1])
    directions_rad = rng.uniform(0, np.pi, 12) if directions_rad is None else directions_rad
    phases = (rng.uniform(0.4, 0.8) * (x * np.cos(way) + y * np.sin(way)) + rng.uniform(0, 7) for way in directions_rad)
    return 100 * sum(map(np.sin, phases))


def step(first, second, guess_px=(0, 0)):
    patches = {"x": X.tolist(), "y": Y.tolist(), "warp": [[0] * 4] * CELLS, "wanted": [True] * CELLS}
    patches |= {"dx": [guess_px[0]] * CELLS, "dy": [guess_px[1]] * CELLS}
    bands = (np.pad(band.round().astype(np.int16), MARGIN) for band in (first, second))
    return {name: np.array(values)[INSIDE] for name, values in lucas_kanade.step(*bands, patches).items()}


@pytest.mark.parametrize("seed", range(4))
def test_a_step_finds_a_fraction_of_a_pixel_whatever_the_exposure(seed):
    left_px, guess_px = np.random.default_rng(seed).uniform([[-0.5], [-3]], [[0.5], [3]], (2, 2))
    steps = step(waves(seed), 0.6 * waves(seed, guess_px + left_px) + 40, guess_px)
    assert np.median(steps["dx"]) == pytest.approx(left_px[0], abs=0.05)
    assert np.median(steps["dy"]) == pytest.approx(left_px[1], abs=0.05)
    assert steps["misfit"].max() < 0.05


@pytest.mark.parametrize("direction_rad", [0, 0.6, np.pi / 2, 2.2])
def test_a_straight_edge_is_certain_only_across_itself(direction_rad):
    steps = step(*(waves(0, shift_px, [direction_rad] * 3) for shift_px in ((0, 0), (0.3, 0.2))))
    sizes, ways = np.linalg.eigh(np.array([[steps["xx"], steps["xy"]], [steps["xy"], steps["yy"]]]).T)
    assert sizes[:, 1].min() > 10
    assert np.abs(sizes[:, 0] / sizes[:, 1]).max() < 0.01
    assert min(steps["xx"].min(), steps["yy"].min()) >= 0
    assert np.abs(ways[..., 1] @ [np.cos(direction_rad), np.sin(direction_rad)]).min() > 0.99


def test_noise_gives_no_certainty():
    steps = step(*np.random.default_rng(0).normal(0, 100, (2, 240, 320)))
    assert (steps["xx"] + steps["yy"]).max() < 1  # against over 10 for an edge
    assert steps["misfit"].min() > 0.6


def pinhole_jacobians():
    x, y, one = (X - 160) / FOCAL_PX, (Y - 120) / FOCAL_PX, np.ones(CELLS)
    by_rotation = np.array([[-x * y, 1 + x * x, -y], [-1 - y * y, x * y, x]])
    return by_rotation, np.array([[one, 0 * one, -x], [0 * one, one, -y]])


def fit(flow_px):
    by_rotation, by_translation = pinhole_jacobians()
    information = np.outer([100, 0, 100], np.ones(CELLS))
    field = {"flow": flow_px, "by_rotation": by_rotation, "by_translation": by_translation, "weight": np.ones(CELLS)}
    field |= {"measured": information, "trusted": information, "tilt": np.zeros((4, 3)), "lens_px": np.float32(0)}
    return motion.fit({name: values.tolist() for name, values in field.items()})


@pytest.mark.parametrize("seed", range(4))
def test_a_pure_rotation_is_numpys_least_squares_in_spite_of_outliers(seed):
    rng, (by_rotation, _) = np.random.default_rng(seed), pinhole_jacobians()
    flow_px = rng.normal(0, 8, 3) @ by_rotation + rng.normal(0, 0.1, (2, CELLS))
    expected = np.linalg.lstsq(np.hstack(by_rotation).T, flow_px.ravel(), rcond=None)[0]
    assert fit(flow_px)[0]["rotation"] == pytest.approx(expected, abs=0.02)
    flow_px[:, ::10] += rng.normal(0, 10, (2, len(X[::10])))
    assert fit(flow_px)[0]["rotation"] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("seed", range(12))
def test_the_fit_tells_turning_from_sliding(seed):
    rng, (by_rotation, by_translation) = np.random.default_rng(seed), pinhole_jacobians()
    rotation_px, way = rng.normal(0, 5, 3), rng.standard_normal(3)
    way /= np.linalg.norm(way)
    flow_px = rotation_px @ by_rotation + rng.uniform(0.5, 10, CELLS) * (way @ by_translation)
    pure, rest = fit(flow_px + rng.normal(0, 0.03, (2, CELLS)))
    # It is a start for the network, so it need only be well within the 5 px or so by which a pure rotation errs.
    assert np.add(pure["rotation"], rest["rotation"]) == pytest.approx(rotation_px, abs=0.8)
    assert np.array(rest["translation"]) / np.linalg.norm(rest["translation"]) == pytest.approx(way, abs=0.1)


def test_the_compiled_code_lays_out_the_inputs_as_the_table_says():
    places = np.arange(inputs.PACKED_SIZE, dtype=np.float32)
    compiled = features.named(places)
    assert list(compiled) == list(inputs.INPUTS)
    for name, expected in inputs.unpack(places).items():
        values, (_, meaning) = compiled[name], inputs.INPUTS[name]
        if isinstance(meaning, dict):
            values = [values[feature] for feature in meaning]
        assert np.array_equal(np.ravel(values), expected.ravel()), name
