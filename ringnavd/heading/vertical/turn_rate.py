"""What the turns so far say of the next one. A vehicle's rate changes less suddenly than an unsure pair's reading."""

import math

# The usual change of rate is learned in flight. Until then it is taken to be brisk.
LEAST_ACCELERATION_DPS2, FIRST_ACCELERATION_DPS2, MOST_ACCELERATION_DPS2 = 60.0, 300.0, 3000.0
LEARNING_SHARE = 0.05
NOISE_SIGMAS = 2.0  # a smaller surprise may be the pair's own error
FREEDOM = 4  # of Student's t, since a vehicle can also turn abruptly
FORGOTTEN_S = 10.0
# A sudden real turn looks like a misreading at first, so this is all that may be held back of one.
MOST_HELD_SIGMAS, HELD_FADING = 3.0, 0.99


class TurnRate:
    """A Kalman filter. For each pair call `expect`, and then `settle`."""

    def __init__(self) -> None:
        self._t, self._elapsed_s = -math.inf, 1.0
        self._expected_deg, self._variance, self._held_deg = 0.0, 1.0, 0.0
        self._acceleration_squared = FIRST_ACCELERATION_DPS2**2  # beyond the least

    def expect(self, start_t: float, end_t: float) -> None:
        elapsed_s, since_s = max(end_t - start_t, 1e-6), min(end_t - self._t, FORGOTTEN_S)
        longer = elapsed_s / self._elapsed_s
        self._t, self._elapsed_s = end_t, elapsed_s
        self._expected_deg *= longer
        change_variance = (LEAST_ACCELERATION_DPS2**2 + self._acceleration_squared) * (since_s * elapsed_s) ** 2
        self._variance = self._variance * longer**2 + change_variance

    def likelihood(self, turn_deg: float, variance: float) -> float:
        variance += self._variance
        sigmas_squared = (turn_deg - self._expected_deg) ** 2 / variance
        return math.pow(1 + sigmas_squared / FREEDOM, -(FREEDOM + 1) / 2) / math.sqrt(variance)

    def settle(self, turn_deg: float, variance: float, pair_sigma_deg: float) -> float:
        """Takes the pair's best reading. Returns what the earlier turns add to it, at most a few `pair_sigma_deg`."""
        surprise_deg, share = turn_deg - self._expected_deg, self._variance / (self._variance + variance)
        self._expected_deg += share * surprise_deg
        self._variance = share * variance
        unexplained = max(surprise_deg**2 - (NOISE_SIGMAS * pair_sigma_deg) ** 2, 0.0)
        squared = min(unexplained / self._elapsed_s**4, MOST_ACCELERATION_DPS2**2)
        self._acceleration_squared += LEARNING_SHARE * (squared - self._acceleration_squared)
        most_deg, held_deg = MOST_HELD_SIGMAS * pair_sigma_deg, HELD_FADING * self._held_deg
        more_deg = (share - 1) * surprise_deg
        more_deg = min(max(more_deg, min(-most_deg - held_deg, 0.0)), max(most_deg - held_deg, 0.0))
        self._held_deg = held_deg + more_deg
        return more_deg
