"""The yaw's Kalman filter, against one that does all its work in full matrices."""

import numpy as np
import pytest

from ringnavd.heading.yaw_filter import GAIN_SIGMA, YawFilter

VIEWS = 4
LONG_S = 1e3  # between pairs, so that they share no error


class PlainFilter:
    """Its state is the yaw, the gain, and each view's yaw."""

    def __init__(self, gain_sigma):
        self.state, self.covariance = np.zeros(2 + VIEWS), np.diag([0, gain_sigma**2, *[0] * VIEWS])

    def transform(self, matrix):
        self.state, self.covariance = matrix @ self.state, matrix @ self.covariance @ matrix.T

    def advance(self, turn_deg, sigma_deg):
        matrix = np.eye(2 + VIEWS)
        matrix[0, 1] = turn_deg
        self.transform(matrix)
        self.state[0] += turn_deg
        self.covariance[0, 0] += sigma_deg**2

    def remember(self, slot):
        matrix = np.eye(2 + VIEWS)
        matrix[2 + slot] = matrix[0]
        self.transform(matrix)

    def fade(self, slot, towards, kept, sigma):
        matrix = np.eye(2 + VIEWS)
        matrix[2 + slot] = kept * matrix[2 + slot] + (1 - kept) * matrix[2 + towards]
        self.transform(matrix)
        self.covariance[2 + slot, 2 + slot] += (1 - kept**2) * sigma**2

    def measure(self, row, innovation, sigma, movable=1):
        kalman_gain = movable * (self.covariance @ row) / (row @ self.covariance @ row + sigma**2)
        self.state = self.state + kalman_gain * innovation
        left = np.eye(2 + VIEWS) - np.outer(kalman_gain, row)
        self.covariance = left @ self.covariance @ left.T + sigma**2 * np.outer(kalman_gain, kalman_gain)


def fly(ours, plain, rng):
    for _ in range(60):
        turn_deg, sigma_deg, slot = rng.normal(10, 20), rng.uniform(0.05, 0.5), int(rng.integers(VIEWS))
        ours.advance(turn_deg, sigma_deg, LONG_S)
        plain.advance(turn_deg, sigma_deg)
        if rng.random() < 0.2:
            ours.remember(slot)
            plain.remember(slot)
        elif rng.random() < 0.3:
            row, innovation_deg = np.array([1, -turn_deg, *-np.eye(VIEWS)[slot]]), rng.normal()
            ours.correct(slot, turn_deg, innovation_deg, sigma_deg)
            plain.measure(row, innovation_deg, sigma_deg)


def use_axes(ours, plain, rng):
    slot, other = rng.permutation(VIEWS)[:2].tolist()
    kept, innovation_deg, unit = rng.random(), rng.normal(), np.eye(2 + VIEWS)
    ours.fade(slot, other, kept, 0.8)
    plain.fade(slot, other, kept, 0.8)
    ours.place([slot, other], innovation_deg, 0.5)
    plain.measure(unit[0] - unit[2 + slot], innovation_deg, 0.5, movable=unit[2 + slot] + unit[2 + other])


def assert_same(ours, plain):
    assert [ours.yaw_deg, ours.gain, *ours.view_yaws_deg] == pytest.approx(plain.state, abs=1e-6)
    assert (ours.variance, ours.gain_variance) == pytest.approx(plain.covariance.diagonal()[:2], rel=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_it_is_the_plain_kalman_filter(seed):
    ours, plain = YawFilter(VIEWS), PlainFilter(GAIN_SIGMA)
    rng = np.random.default_rng(seed)
    for _ in range(3):
        fly(ours, plain, rng)
        use_axes(ours, plain, rng)
        assert_same(ours, plain)


@pytest.mark.parametrize("seed", range(5))
def test_a_better_lens_acts_as_a_measurement_of_the_gain(seed):
    ours, plain = YawFilter(VIEWS), PlainFilter(0.08)
    ours.forget_gain(0.08)
    fly(ours, plain, np.random.default_rng(seed))
    variance = 1 / (0.08**-2 + 0.002**-2)  # of the guess, together with a measurement of 0.01
    ours.revise_gain((0.0, 0.08**2), (variance * 0.01 / 0.002**2, variance))
    plain.measure(np.eye(2 + VIEWS)[1], 0.01 - plain.state[1], 0.002)
    assert_same(ours, plain)
