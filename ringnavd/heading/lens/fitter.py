"""The one lens fitter: the lens that a set of matched pairs supports, and how sure that is."""

import math

import numpy as np

from ringnavd.common.arrays import Floats, Singles
from ringnavd.heading.lens.intrinsics import LensSigmas
from ringnavd.heading.lens.lens_fit import SLOTS, LensFit
from ringnavd.heading.lens.shape import PARAMETERS, SCALE, LensShapes

# Depth that slopes, a rolling shutter and things that move bend each pair's answer by about this much.
PAIR_SIGMAS = np.array([0.01, 0.03, 0.005, 0.005])
LASTING_SIGMAS = np.array([0.012, 0.02, 0.003, 0.003])  # four numbers describe no real lens more closely
MAX_SCALE_SIGMAS = 3.0  # further from the prior lies a false lens, very wide, that reads every turn as sliding
MIN_INFORMATION = 0.1
TAIL = 4.0  # Student's degrees of freedom, for pairs that disagree
MAX_FLOOR_PX = 0.8  # a pair that fits worse than this is mismatched
REFITS = 8  # older pairs that are fitted again with each new one
FADING = 0.995  # of a pair's claim to its slot, with each new one
FIRST_STEPS, LATER_STEPS = 6, 2
RIVAL_AT_PAIRS, RIVAL_ROUNDS, RIVAL_LEAD = (1, 3, 8, 20), 3, 3.0
# A pair's relief shows a slide. Over the first range it comes to be read as one, and over the second its depths count
# for ever less, since a wall that slopes away during a slide mimics another lens.
SLID_RELIEF, DOUBTED_RELIEF, MOST_RELIEF, MOST_DOUBT = (5, 15), (40, 150), 300, 30
SLIDE_LASTS_S = 3.0  # a flat wall shows no relief, but the vehicle most likely slides past it as it did just before
ORBIT_RELIEF, ORBIT_COSINE = 4.0, 0.75
LEAST_LOG_CHANGE = 0.5  # of a pair's doubt that is worth fitting it again
CAPACITY = SLOTS - 4
SPARE_SLOTS = list(range(CAPACITY, SLOTS))

_IDENTITY = np.eye(PARAMETERS)


class LensFitter:
    """Each pair's evidence is a Gaussian about the shape that it was last fitted under."""

    def __init__(self, shapes: LensShapes, mean: Floats, sigmas: Floats) -> None:
        self.shapes, self.fit = shapes, LensFit()
        self._equations = np.zeros((CAPACITY, PARAMETERS, PARAMETERS + 1))  # the information, and its pull
        self._claims = np.zeros(CAPACITY)
        self._times_s, self._doubts = np.zeros((2, CAPACITY))
        self.start_over(mean, sigmas)

    def start_over(self, mean: Floats, sigmas: Floats) -> None:
        self.count = self._next_refit = 0
        self.slid_share = 0.0  # of the evidence, which comes from sideways flight
        self.may_orbit = False  # whether the last pair slid clearly the way it turned, as in an orbit facing outwards
        self.mean, self.covariance = mean, np.diag(sigmas**2)
        self._prior = np.column_stack([np.diag(sigmas**-2), mean / sigmas**2])
        reach = MAX_SCALE_SIGMAS * sigmas[SCALE]
        self._scales = mean[SCALE] - reach, mean[SCALE] + reach
        self._look_through(mean)

    def add(self, matches: Singles, rotation: Floats, translation: Floats, t: float) -> tuple[float, float]:
        """Take a pair, and improve the lens. Returns how far its own log gain is from ours, and that one's sigma."""
        slot = self.count if self.count < CAPACITY else int(self._claims.argmin())
        self.count = max(self.count, slot + 1)
        self.fit.add(slot, matches, rotation, translation)
        self._refit([slot], FIRST_STEPS, restart=True)
        self._times_s[slot], self._doubts[slot] = t, 1.0
        information, pull = self._equations[slot, :, :-1], self._equations[slot, :, -1]
        self._claims *= FADING
        self._claims[slot] = information.diagonal() @ PAIR_SIGMAS**2
        innovation = float(pull[SCALE] - information[SCALE] @ self.mean) / (information[SCALE, SCALE] + 1e-9)
        sigma = math.sqrt(1 / (abs(information[SCALE, SCALE]) + 1e-9) + self.covariance[SCALE, SCALE])
        self.improve()
        slides = self._slides()
        self.may_orbit = slides.item(slot) > ORBIT_RELIEF and self.fit.slide_with_turn(slot) > ORBIT_COSINE
        if self._allow_for_slides(slides):
            self.improve()
        if self.count in RIVAL_AT_PAIRS:
            self._start_again_from_turns()
        return innovation, sigma

    def improve(self) -> None:
        """Solve for the lens, and fit a few pairs again under it. That is repeated while it moves far."""
        for attempt in range(4):
            before = self.mean
            self.mean, self.covariance = self._solved(self._equations[: self.count], self.mean)
            self._look_through(self.mean)
            slots = [(self._next_refit + k) % self.count for k in range(min(REFITS, self.count))]
            self._next_refit = slots[-1] + 1
            self._refit(slots, LATER_STEPS, restart=attempt == 0)
            if np.abs((self.mean - before) / PAIR_SIGMAS).max() < 1:
                break

    def sigmas(self, covariance: Floats) -> LensSigmas:
        scale, bend, *centre = np.sqrt(covariance.diagonal()).tolist()
        return LensSigmas(min(scale, 1.0), min(bend, 1.0), min(max(centre), 1.0))

    def _slides(self) -> Floats:
        """For each pair, the most relief that a sideways slide has shown at about its time."""
        (relief, sideways), times_s = self.fit.reliefs(self.count), self._times_s[: self.count]
        near = np.exp(-(((times_s[:, None] - times_s) / SLIDE_LASTS_S) ** 2))
        return np.asarray((near * np.minimum(relief, MOST_RELIEF) * sideways**2).max(axis=1))

    def _allow_for_slides(self, slides: Floats) -> bool:
        """Returns whether any pair was fitted again."""
        count = self.count
        doubts = np.interp(slides, DOUBTED_RELIEF, (1, MOST_DOUBT))
        slots = np.flatnonzero(np.abs(np.log(doubts / self._doubts[:count])) > LEAST_LOG_CHANGE).tolist()
        if slots:
            self._doubts[slots] = doubts[slots]
            for slot in slots:
                self.fit.doubt_depths(slot, doubts[slot])
            self._refit(slots, LATER_STEPS, restart=False)
        worths = self._equations[:count, SCALE, SCALE] + 1e-9
        self.slid_share = float(worths @ np.interp(slides, SLID_RELIEF, (0, 1)) / worths.sum())
        return bool(slots)

    def _look_through(self, shape: Floats) -> None:
        self.fit.set_lens(*self.shapes.compiled(shape))

    def _refit(self, slots: list[int], steps: int, restart: bool) -> None:
        self._equations[slots] = self._weighed(slots, steps, restart, self.mean)

    def _weighed(self, slots: list[int], steps: int, restart: bool, shape: Floats) -> Floats:
        equations = np.empty((len(slots), PARAMETERS, PARAMETERS + 1))
        for slot, out in zip(slots, equations, strict=True):
            self.fit.weigh(slot, steps, restart, out)
            if self.fit.floor_px(slot) > MAX_FLOOR_PX and slot < CAPACITY:
                out[:] = 0
        equations = _loosened(_sound(equations), PAIR_SIGMAS)
        equations[..., -1] += equations[..., :-1] @ shape
        return equations

    def _solved(self, equations: Floats, shape: Floats) -> tuple[Floats, Floats]:
        """The mean and covariance from these pairs, each weighed by how well it agrees with this shape."""
        information = equations[..., :-1]
        pulls = equations[..., -1] - information @ shape
        # Not quite a chi-square, which would need each pair's inverse, but near it where a pair is informative.
        squares = (pulls * pulls / (information.diagonal(axis1=1, axis2=2) + 1)).sum(axis=1)
        weights = (TAIL + 2) / (TAIL + squares)
        # Pairs of one scene and one motion share their errors, so many are worth little more than their average.
        worths = weights * information[:, SCALE, SCALE] + 1e-9
        average = np.einsum("p,prc->rc", weights, equations) / (1 + worths.sum() ** 2 / (worths @ worths))
        total = _loosened(average, LASTING_SIGMAS) + self._prior
        covariance = np.asarray(np.linalg.inv(total[:, :-1]), float)
        mean = covariance @ total[:, -1]
        mean[SCALE] = min(max(mean[SCALE], self._scales[0]), self._scales[1])
        return self.shapes.limited(mean), covariance

    def _start_again_from_turns(self) -> None:
        """A wrong lens can explain turning as sliding. The lens that explains it as turning may fit far better."""
        slots = list(range(max(self.count - len(SPARE_SLOTS), 0), self.count))
        spares, shape = SPARE_SLOTS[: len(slots)], self.mean
        self._refit(slots, LATER_STEPS, restart=False)
        for slot, spare in zip(slots, spares, strict=True):
            self.fit.copy(slot, spare)
        for held in (True, False):
            for spare in spares:
                self.fit.hold_still(spare, held)
            for _ in range(RIVAL_ROUNDS):
                shape = self._solved(self._weighed(spares, LATER_STEPS + 1, False, shape), shape)[0]
                self._look_through(shape)
        if self._cost(spares, shape) < self._cost(slots, self.mean) - RIVAL_LEAD:
            self.mean = shape
            self._refit(list(range(self.count)), LATER_STEPS, restart=True)
        self._look_through(self.mean)

    def _cost(self, slots: list[int], shape: Floats) -> float:
        from_prior = float(shape @ (self._prior[:, :-1] @ shape / 2 - self._prior[:, -1]))
        return from_prior + math.fsum(map(self.fit.cost, slots)) / len(slots)


def _sound(equations: Floats) -> Floats:
    """Without the directions in which rounding has left less than no information."""
    equations = np.where(np.isfinite(equations), equations, 0.0)
    values, vectors = np.linalg.eigh(equations[..., :-1])
    kept = vectors * (values > MIN_INFORMATION)[:, None]
    return np.asarray(kept @ kept.transpose(0, 2, 1) @ equations)


def _loosened(equations: Floats, sigmas: Floats) -> Floats:
    """The same evidence, with these errors added to its covariance."""
    return np.asarray(np.linalg.solve(_IDENTITY + equations[..., :-1] * sigmas**2, equations))
