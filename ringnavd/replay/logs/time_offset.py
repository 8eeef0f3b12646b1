"""Finds where in a flight log a film begins, by sliding the film's turn rate along the log's."""

import math
from dataclasses import dataclass

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.replay.logs.turns import WINDOW_S, FilmTurns, LogTurns

GRID_S = 0.05
CANDIDATES = 8
FEWEST_WINDOWS = 8
LEAST_RATE_RANGE_DPS = 6.0
RATE_NOISE_DPS = 0.25
GAINS = 0.4, 2.5  # of the film's turn over the log's; a rough lens may be far off
MOST_UNEXPLAINED = 0.35  # of the variance of the film's rate
LEAST_UNEXPLAINED = 0.001  # smooth curves fit each other better than they have any right to
LEAST_LOG_ODDS = 2.5  # against a chance match anywhere in the log; unrelated simulated flights reach about 0
DRIFT_SIGMA = 1e-4  # of one clock against the other: 0.4 s in an hour
LEAST_SIGMA_S = 0.003
GIVE_THE_OFFSET = "If they belong together, give --log-offset: how many seconds into the log the film begins"


@dataclass(frozen=True)
class TimeOffset:
    offset_s: float  # the log's time, from its first attitude, at which the film's is 0
    drift: float = 0.0  # by what share the log's clock runs faster

    def log_time_s(self, t: float) -> float:
        return self.offset_s + t * (1 + self.drift)


@dataclass(frozen=True)
class Match(TimeOffset):
    sigma_s: float = 0.0
    unexplained: float = 1.0
    log_odds: float = 0.0

    @property
    def is_good(self) -> bool:
        return self.unexplained < MOST_UNEXPLAINED and self.log_odds > LEAST_LOG_ODDS


def find_offset(film: FilmTurns, log: LogTurns, tolerance_s: float) -> Match:
    """Raises InputError unless one offset stands out, and two sigma of it are within the tolerance."""
    if len(film.turns_deg) < FEWEST_WINDOWS:
        raise InputError(f"too little of the film could be tracked to find its place in the log. {GIVE_THE_OFFSET}")
    for name, rates_dps in (("film", film.rates_dps), ("log", _on_grid(log, WINDOW_S)[0])):
        if not rates_dps.size or np.ptp(rates_dps) < LEAST_RATE_RANGE_DPS:
            raise InputError(f"the {name} hardly turns, or turns too steadily to be matched. {GIVE_THE_OFFSET}")
    best, *others = _matches(film, log) or [Match(0)]
    if not best.is_good:
        if any(match.is_good for match in _matches(film._replace(turns_deg=-film.turns_deg), log)):
            raise InputError("the film turns the opposite way to the log: it is mirrored, or needs --mount 180 0 0")
        if best.unexplained < MOST_UNEXPLAINED / 10:
            raise InputError(
                f"the film's motion is too simple to be sure of its place in the log, "
                f"though it fits at {best.offset_s:.2f} s. {GIVE_THE_OFFSET}"
            )
        raise InputError(
            "the film's turns do not match the log's: they are of different flights, or turn too evenly to tell. "
            f"{GIVE_THE_OFFSET}"
        )
    for other in others:
        apart = abs(other.offset_s - best.offset_s) > WINDOW_S
        if apart and other.is_good and other.unexplained < 2 * best.unexplained:
            raise InputError(
                f"the film's turns match the log's both {best.offset_s:.2f} s and {other.offset_s:.2f} s into it. "
                f"{GIVE_THE_OFFSET}"
            )
    if 2 * best.sigma_s > tolerance_s:
        raise InputError(
            f"the film turns too gently to be placed in the log better than {best.offset_s:.2f} s "
            f"± {2 * best.sigma_s:.2f} s. {GIVE_THE_OFFSET}"
        )
    return best


def _matches(film: FilmTurns, log: LogTurns) -> list[Match]:
    """The best first."""
    refined = (_refined(film, log, offset_s) for offset_s in _candidates_s(film, log))
    return sorted(filter(None, refined), key=lambda match: (not match.is_good, -match.log_odds))


def _on_grid(log: LogTurns, window_s: float) -> tuple[Floats, Floats]:
    """At each point of the grid: the rate over the window that starts there, and 1 where that is known."""
    starts_s = np.arange(0, log.times_s[-1], GRID_S)
    known = log.covers(starts_s, starts_s + window_s).astype(float)
    return log.rates_dps(starts_s, starts_s + window_s) * known, known


def _candidates_s(film: FilmTurns, log: LogTurns) -> list[float]:
    """The peaks of the rates' correlation, each taken over whatever part the two have in common at that offset."""
    window_s = float(np.median(film.ends_s - film.starts_s))
    log_rates, log_known = _on_grid(log, window_s)
    places = np.rint((film.starts_s - film.starts_s[0]) / GRID_S).astype(int)
    rates, known = np.zeros((2, places[-1] + 1))
    rates[places], known[places] = film.rates_dps, 1
    count = len(rates) + len(log_rates) - 1
    size = 1 << count.bit_length()

    def summed(of_film: Floats, of_log: Floats) -> Floats:
        return np.fft.irfft(np.fft.rfft(of_film[::-1], size) * np.fft.rfft(of_log, size), size)[:count]

    common = np.maximum(np.rint(summed(known, log_known)), 1)
    film_sum, log_sum = summed(rates, log_known), summed(known, log_rates)
    covariance = summed(rates, log_rates) - film_sum * log_sum / common
    floor = common * RATE_NOISE_DPS**2
    film_variance = summed(rates**2, log_known) - film_sum**2 / common + floor
    log_variance = summed(known, log_rates**2) - log_sum**2 / common + floor
    explained = np.clip(covariance**2 / (film_variance * log_variance), 0, 1 - LEAST_UNEXPLAINED)
    plausible = (covariance > GAINS[0] * log_variance) & (covariance < GAINS[1] * log_variance)
    scores = -common * np.log1p(-explained) * (plausible & (common >= FEWEST_WINDOWS))
    offsets_s: list[float] = []
    clearance = round(2.5 * window_s / GRID_S)
    while len(offsets_s) < CANDIDATES and scores[peak := int(scores.argmax())] > 0:
        offsets_s.append((peak - len(rates) + 1) * GRID_S - float(film.starts_s[0]))
        low, high = max(0, peak - clearance), peak + clearance
        while low and scores[low - 1] and scores[low - 1] <= scores[low]:
            low -= 1
        while high < count - 1 and scores[high + 1] and scores[high + 1] <= scores[high]:
            high += 1
        scores[low : high + 1] = 0
    return offsets_s


def _refined(film: FilmTurns, log: LogTurns, offset_s: float) -> Match | None:
    """Gauss-Newton on the offset and the clocks' drift, with a free gain and bias, and little weight on outliers."""
    middle_s, drift = float(film.starts_s.mean()), 0.0
    weights = np.ones(len(film.starts_s))
    for _ in range(10):
        starts_s, ends_s = (offset_s + t + drift * (t - middle_s) for t in film[:2])
        used = log.covers(starts_s, ends_s)
        if used.sum() < FEWEST_WINDOWS:
            return None
        starts_s, ends_s, rates = starts_s[used], ends_s[used], film.rates_dps[used]
        early, now, late = (
            log.rates_dps(starts_s + shift_s, ends_s + shift_s) for shift_s in (-GRID_S / 2, 0, GRID_S / 2)
        )
        gain, bias = np.linalg.lstsq(np.c_[now, np.ones_like(now)] * weights[used, None], rates * weights[used])[0]
        if not GAINS[0] < gain < GAINS[1]:
            return None
        misses = rates - gain * now - bias
        weights[used] = np.sqrt(np.minimum(1, (3 * np.median(np.abs(misses)) + 1e-6) / (np.abs(misses) + 1e-9)))
        slope = gain * (late - early) / GRID_S
        jacobian = np.c_[slope, slope * (film.starts_s[used] - middle_s), now, np.ones_like(now)] * weights[used, None]
        misses_weighted = misses * weights[used]
        noise = float(np.mean(misses_weighted**2)) * _correlation_length(misses_weighted) + 1e-9
        information = jacobian.T @ jacobian / noise + np.diag([1e-3, DRIFT_SIGMA**-2, 1e-6, 1e-6])
        covariance = np.linalg.inv(information)
        change = covariance @ (jacobian.T @ misses_weighted / noise - [0, drift / DRIFT_SIGMA**2, 0, 0])
        offset_s, drift = offset_s + float(np.clip(change[0], -GRID_S, GRID_S)), drift + float(change[1])
    unexplained = max(float(misses.var() / (rates.var() + 1e-9)), LEAST_UNEXPLAINED)
    length = _correlation_length(rates)
    # A film that is still but for one turn says no more than that turn does, however long it is.
    energies = (rates - np.median(rates)) ** 2
    lively = min(len(rates), 3 * energies.sum() ** 2 / (np.sum(energies**2) + 1e-9))
    places_tried = (log.times_s[-1] + np.ptp(film.starts_s)) / WINDOW_S
    log_odds = -(lively / length - 1) / 2 * math.log(unexplained) - math.log(places_tried)
    sigma_s = math.hypot(math.sqrt(covariance[0, 0]), LEAST_SIGMA_S)
    return Match(offset_s - drift * middle_s, drift, sigma_s, unexplained, float(log_odds))


def _correlation_length(values: Floats) -> float:
    """How many of these values count as one independent one, by Bartlett's formula."""
    power = np.abs(np.fft.rfft(values - values.mean(), 2 * len(values))) ** 2
    correlations = np.fft.irfft(power)
    return max(1.0, float(np.sum(correlations**2) / (correlations[0] ** 2 + 1e-12)))
