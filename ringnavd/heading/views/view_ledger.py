# cython: language_level=3, cpow=True
"""Where each remembered view looks and how it has fared: which to match, and which to forget. Compiled by Cython."""

import math
from typing import Any

import cython
import numpy as np
from cython import double as f64
from cython import int as i32
from cython.cimports.libc.math import cos, exp, log1p, remainder, sin, sqrt

DEG_PER_RAD = cython.declare(cython.double, math.degrees(1))
RETIRED_AFTER_FAILURES = cython.declare(cython.const[cython.int], 4)
FAILURE_FADES_S = cython.declare(cython.const[cython.double], 40)  # the vehicle may come back to where a view was taken
CHANCE_AFTER_FAILURE = cython.declare(cython.const[cython.double], 0.15)
# A match's usual sigma, straight on and for each reach that it is off, from the simulator's rooms.
BEST_SIGMA_DEG = cython.declare(cython.const[cython.double], 0.1)
SIGMA_A_REACH_DEG = cython.declare(cython.const[cython.double], 0.4)
# A view is worth the angle that it alone covers. One that an older view covers exactly still keeps a little.
MOST_WORTH_DEG = cython.declare(cython.const[cython.double], 30)
LEAST_WORTH_DEG = cython.declare(cython.const[cython.double], 1)
UNCOVERED_A_FAILURE_DEG = cython.declare(cython.const[cython.double], 1.5)
WORTH_AFTER_FAILURE = cython.declare(cython.const[cython.double], 0.7)


@cython.final
@cython.cclass
class ViewLedger:
    count: i32
    reach_deg: f64
    yaws_deg: cython.double[::1]
    ups: cython.double[:, ::1]  # in each view's camera axes
    facings: cython.double[:, ::1]  # room for the cosine and sine of each yaw
    born_t: cython.double[::1]
    failures: cython.int[::1]  # in a row
    failed_t: cython.double[::1]

    def __init__(self, yaws_deg: cython.double[::1], reach_deg: f64) -> None:
        """`yaws_deg` is the filter's own array, which it goes on correcting. Distances are in units of `reach_deg`."""
        size = len(yaws_deg)
        self.yaws_deg, self.reach_deg = yaws_deg, reach_deg
        self.ups, self.facings = np.zeros((size, 3)), np.zeros((size, 2))
        self.born_t, self.failed_t, self.failures = np.zeros(size), np.zeros(size), np.zeros(size, np.intc)

    def enter(self, slot: i32, t: f64, level_from_camera: cython.double[:, :]) -> None:
        self.ups[slot, :] = level_from_camera[2, :]
        self.born_t[slot], self.failures[slot], self.count = t, 0, max(self.count, slot + 1)

    def note(self, slot: i32, t: f64, matched: cython.bint) -> None:
        self.failures[slot] = 0 if matched else self.failures[slot] + 1
        self.failed_t[slot] = t

    def reaches(self, yaw_deg: f64, level_from_camera: cython.double[:, :]) -> Any:
        """Roughly how far the camera has turned from each view, tilt included."""
        reaches = np.empty(self.count)
        out: cython.double[::1] = reaches
        slot: i32
        k: i32
        for slot in range(self.count):
            across_deg: f64 = remainder(self.yaws_deg[slot] - yaw_deg, 360)
            upright: f64 = 0
            for k in range(3):
                upright += self.ups[slot, k] * level_from_camera[2, k]
            out[slot] = sqrt(across_deg**2 + 2 * abs(1 - upright) * DEG_PER_RAD**2) / self.reach_deg
        return reaches

    def most_telling(
        self, t: f64, reaches: cython.double[::1], variances: cython.double[::1], max_sigma_deg: f64
    ) -> tuple[int, float]:
        """The view whose match should shrink the variance most, allowing for failure, and the log of that factor."""
        most: f64 = 0
        found: i32 = 0
        slot: i32
        for slot in range(self.count):
            away: f64 = min(reaches[slot], 2)
            fading: f64 = FAILURE_FADES_S / (FAILURE_FADES_S + max(t - self.failed_t[slot], 0))
            chance: f64 = exp(-(away**4)) * CHANCE_AFTER_FAILURE ** (self.failures[slot] * fading)
            information: f64 = chance * log1p(variances[slot] / (BEST_SIGMA_DEG + SIGMA_A_REACH_DEG * away) ** 2)
            if information > most and variances[slot] <= max_sigma_deg**2:
                most, found = information, slot
        return int(found), float(most)

    def least_useful(self, keep: i32) -> int:
        """A view is worth the distance to the nearest older one that still works, since older yaws are truer."""
        least: f64 = 1e9
        found: i32 = 0
        slot: i32
        other: i32
        k: i32
        for slot in range(self.count):
            self.facings[slot, 0] = cos(self.yaws_deg[slot] / DEG_PER_RAD)
            self.facings[slot, 1] = sin(self.yaws_deg[slot] / DEG_PER_RAD)
        for slot in range(self.count):
            own_deg: f64 = MOST_WORTH_DEG
            for other in range(self.count):
                if self.born_t[other] < self.born_t[slot] and self.failures[other] < RETIRED_AFTER_FAILURES:
                    square: f64 = 0
                    for k in range(2):
                        square += (self.facings[slot, k] - self.facings[other, k]) ** 2
                    for k in range(3):
                        square += (self.ups[slot, k] - self.ups[other, k]) ** 2
                    own_deg = min(own_deg, DEG_PER_RAD * sqrt(square) + UNCOVERED_A_FAILURE_DEG * self.failures[other])
            worth: f64 = (own_deg + LEAST_WORTH_DEG) * WORTH_AFTER_FAILURE ** cython.cast(f64, self.failures[slot])
            if worth < least and slot != keep:
                least, found = worth, slot
        return int(found)
