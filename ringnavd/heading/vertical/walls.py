"""Reads a pair again where it shows little but one wall of a building whose axes are known.

Flight towards a flat wall has two readings, in which the direction of travel and the wall's normal change places. Their
turns differ by up to 30°/s, and two frames cannot choose between them. The wall's bearing can, and so can the turns
that came before.
"""

import math
from typing import NamedTuple

from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.vertical.turn_rate import TurnRate
from ringnavd.heading.vertical.wall_fit import WallFit

MIN_SIGMA_DEG = 0.08  # a surer pair has seen depth
STEADIED_SIGMA_DEG = 0.2  # a less sure one is also drawn towards the rate so far
MAX_MORE_MISFITS = 12.0  # in cells, over the model's own reading
NO_WALL_SHARE, REST_FRAMES = 0.42, 4  # a wall takes longer than this to fill a view that had none
# The odds of a wall's reading against the model's, as fitted at simulated corners. A perfect wall is as likely as a
# pair with this sigma. The log of its odds falls with its misfits, with its share of cells that are off the wall, and
# with the cells by which it trails the other wall.
EVEN_SIGMA_DEG, PER_MISFIT, PER_OFF_SHARE, PER_TRAILING = 0.055, 0.06, 5.7, 0.21
LEAST_MISFITS = -3.0  # fewer say more of the model's translation than of its turn
RIGHT_WALL_DEG = 0.01  # the error of a reading with the right wall, from one pair to the next
# The fit's sigma leaves out the errors that cells share, and what is off the wall. Both were measured in simulation.
SIGMA_TIMES, OFF_TIMES = 2.0, 2.5
LENS_TIMES = 2.0  # the fit tells a turn by how its flow bends, which goes with the square of the focal length


class Reading(NamedTuple):
    more_deg: float  # than the model's turn
    sigma_deg: float
    by_wall: bool


class _Candidate(NamedTuple):
    odds: float
    more_deg: float
    noise_deg: float  # if it is the right one
    sigma_deg: float  # with the error that lasts


class Walls:
    def __init__(self, model: TurnModel) -> None:
        self._model, self.fit, self._rate = model, WallFit(), TurnRate()
        self._rest = 0

    def reread(self, before: Sight, after: Sight, turn: Turn, bearing_deg: float, lens_sigma: float) -> Reading | None:
        """`bearing_deg` is that of the axes, seen from `before`. The model must just have measured this pair."""
        self._rate.expect(before.t, after.t)
        self._rest -= 1
        reading, noise_variance = None, turn.sigma_deg**2
        due = self._rest < 0 and turn.sigma_deg > MIN_SIGMA_DEG
        if due and (walls := self._candidates(before, after, turn, bearing_deg, lens_sigma)):
            reading, noise_variance = self._blend(turn, walls)
        more_deg, sigma_deg, by_wall = reading or (0.0, turn.sigma_deg, False)
        steadying_deg = self._rate.settle(turn.turn_deg + more_deg, noise_variance, turn.sigma_deg)
        if turn.sigma_deg < STEADIED_SIGMA_DEG:
            return reading
        return Reading(more_deg + steadying_deg, min(math.hypot(sigma_deg, steadying_deg), turn.sigma_deg), by_wall)

    def _candidates(
        self, before: Sight, after: Sight, turn: Turn, bearing_deg: float, lens_sigma: float
    ) -> list[_Candidate]:
        """A reading with each of the two walls on the axes, unless neither fits."""
        model, rotation, translation = self._model, turn.rotation, turn.translation
        assert rotation is not None and translation is not None
        if model.measured_in_reverse:
            sign, second, rotation, translation = -1, before, rotation.T, -translation @ rotation
        else:
            sign, second, bearing_deg = 1, after, bearing_deg - turn.turn_deg
        self.fit.take(model.matches(), model.matched_rays(), rotation, translation, second.level_from_camera)
        fits = self.fit.fit(bearing_deg)
        best_cost, best_misfits, best_off_share, *_ = min(fits)
        if best_off_share > NO_WALL_SHARE:
            self._rest = REST_FRAMES
        if best_off_share > NO_WALL_SHARE or best_misfits > MAX_MORE_MISFITS:
            return []
        lens_deg, candidates = LENS_TIMES * lens_sigma * turn.turn_deg, []
        for cost, misfits, off_share, more_deg, fit_deg in fits:
            against = PER_MISFIT * max(misfits, LEAST_MISFITS) + PER_OFF_SHARE * off_share
            odds = (turn.sigma_deg / EVEN_SIGMA_DEG) ** 2 * math.exp(-against - PER_TRAILING * (cost - best_cost))
            sigma_deg = math.hypot(SIGMA_TIMES * fit_deg, OFF_TIMES * off_share**2 * turn.sigma_deg, lens_deg)
            share = 1 / (1 + (lens_deg / turn.sigma_deg) ** 2)
            candidates.append(_Candidate(odds, sign * share * more_deg, RIGHT_WALL_DEG, min(sigma_deg, turn.sigma_deg)))
        return candidates

    def _blend(self, turn: Turn, walls: list[_Candidate]) -> tuple[Reading, float]:
        """The mean of the model's reading and the walls', by their chances, and the variance of its noise."""
        candidates = [_Candidate(1.0, 0.0, turn.sigma_deg, turn.sigma_deg), *walls]
        odds = [one.odds * self._rate.likelihood(turn.turn_deg + one.more_deg, one.noise_deg**2) for one in candidates]
        total = sum(odds)
        chances = [(own / total, one) for own, one in zip(odds, candidates, strict=True)]
        more_deg = sum(chance * one.more_deg for chance, one in chances)
        spread = sum(chance * (one.more_deg - more_deg) ** 2 for chance, one in chances)
        sigma_deg = math.sqrt(spread + sum(chance * one.sigma_deg**2 for chance, one in chances))
        reading = Reading(more_deg, min(sigma_deg, turn.sigma_deg), odds[0] < total / 2)
        return reading, spread + sum(chance * one.noise_deg**2 for chance, one in chances)
