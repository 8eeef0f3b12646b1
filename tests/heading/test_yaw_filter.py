"""The yaw's Kalman filter, against one that does all its work in full matrices."""

import numpy as np
import pytest

from ringnavd.heading.yaw_filter import GAIN_SIGMA, SHARED_ERROR, SHARED_FOR_S, PairErrors, YawFilter

VIEWS = 4


class PlainFilter:
    """Its state is the yaw, the gain, the bias, and each view's yaw."""

    def __init__(self, gain_sigma):
        self.state, self.covariance = np.zeros(3 + VIEWS), np.diag([0, gain_sigma**2, 1, *[0] * VIEWS])

    def transform(self, matrix):
        self.state, self.covariance = matrix @ self.state, matrix @ self.covariance @ matrix.T

    def advance(self, turn_deg, sigma_deg, elapsed_s, still):
        kept, shared = np.exp(-elapsed_s / SHARED_FOR_S), 0 if still else SHARED_ERROR
        self.transform(np.diag([1, 1, kept, *[1] * VIEWS]))
        self.covariance[2, 2] += 1 - kept**2
        matrix = np.eye(3 + VIEWS)
        matrix[0, 1:3] = turn_deg, shared**0.5 * sigma_deg
        self.transform(matrix)
        self.state[0] += turn_deg
        self.covariance[0, 0] += (1 - shared) * sigma_deg**2

    def remember(self, slot):
        matrix = np.eye(3 + VIEWS)
        matrix[3 + slot] = matrix[0]
        self.transform(matrix)

    def fade(self, slot, towards, kept, sigma):
        matrix = np.eye(3 + VIEWS)
        matrix[3 + slot] = kept * matrix[3 + slot] + (1 - kept) * matrix[3 + towards]
        self.transform(matrix)
        self.covariance[3 + slot, 3 + slot] += (1 - kept**2) * sigma**2

    def measure(self, row, innovation, sigma, movable=1):
        kalman_gain = movable * (self.covariance @ row) / (row @ self.covariance @ row + sigma**2)
        self.state = self.state + kalman_gain * innovation
        left = np.eye(3 + VIEWS) - np.outer(kalman_gain, row)
        self.covariance = left @ self.covariance @ left.T + sigma**2 * np.outer(kalman_gain, kalman_gain)


def fly(ours, plain, rng):
    for _ in range(60):
        turn_deg, sigma_deg, slot = rng.normal(10, 20), rng.uniform(0.05, 0.5), int(rng.integers(VIEWS))
        pair = turn_deg, sigma_deg, rng.uniform(0.01, 0.5), rng.random() < 0.1
        ours.advance(*pair)
        plain.advance(*pair)
        apart = np.array([1, 0, 0, *-np.eye(VIEWS)[slot]])
        assert ours.variance_from(slot) == pytest.approx(apart @ plain.covariance @ apart)
        if rng.random() < 0.2:
            ours.remember(slot)
            plain.remember(slot)
        elif rng.random() < 0.3:
            row, innovation_deg = np.array([1, -turn_deg, 0, *-np.eye(VIEWS)[slot]]), rng.normal()
            ours.correct(slot, turn_deg, innovation_deg, sigma_deg)
            plain.measure(row, innovation_deg, sigma_deg)


def use_axes(ours, plain, rng):
    slot, other = rng.permutation(VIEWS)[:2].tolist()
    kept, innovation_deg, unit = rng.random(), rng.normal(), np.eye(3 + VIEWS)
    ours.fade(slot, other, kept, 0.8)
    plain.fade(slot, other, kept, 0.8)
    ours.place([slot, other], innovation_deg, 0.5)
    plain.measure(unit[0] - unit[3 + slot], innovation_deg, 0.5, movable=unit[3 + slot] + unit[3 + other])


def assert_same(ours, plain):
    assert [ours.yaw_deg, ours.gain, ours.bias, *ours.view_yaws_deg] == pytest.approx(plain.state, abs=1e-6)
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
    plain.measure(np.eye(3 + VIEWS)[1], 0.01 - plain.state[1], 0.002)
    assert_same(ours, plain)


def test_with_no_match_the_errors_sum_as_the_vertical_and_the_deck_sum_them():
    yaw, errors, variance = YawFilter(0), PairErrors(), 0
    for sigma_deg, elapsed_s in np.random.default_rng(0).uniform(0.01, 0.3, (200, 2)):
        yaw.advance(0, sigma_deg, elapsed_s)
        variance += errors.added_variance(sigma_deg, elapsed_s)
    assert yaw.variance == pytest.approx(variance)


def test_a_few_pairs_are_no_less_sure_for_the_many_before_them():
    yaw = YawFilter(1)
    for count in (300, 5):
        yaw.remember(0)
        for _ in range(count):
            yaw.advance(0, 0.1, 1 / 30)
    assert yaw.variance_from(0) < (5 * 0.1) ** 2
