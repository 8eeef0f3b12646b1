# cython: language_level=3
"""Where each remembered view looks and how it has fared: which to match, and which to forget. Compiled by Cython."""

import math
from typing import Any

import cython
import numpy as np
from cython import double as f64
from cython import int as i32
from cython.cimports.libc.math import exp, log1p, remainder, sqrt

MAX_VIEWS = 48
DEG_PER_RAD = cython.declare(cython.double, math.degrees(1))
RETIRED_AFTER_FAILURES = cython.declare(cython.const[cython.int], 4)
FAILURE_FADES_S = cython.declare(cython.const[cython.double], 40)  # the vehicle may come back to where a view was taken


@cython.final
@cython.cclass
class ViewLedger:
    count: i32
    yaws_deg: cython.double[::1]
    ups: cython.double[144]  # three to a view
    born_t: cython.double[48]
    failures: cython.int[48]  # in a row
    failed_t: cython.double[48]

    def __init__(self, yaws_deg: cython.double[::1]) -> None:
        """`yaws_deg` is the filter's own array, which it goes on correcting."""
        self.yaws_deg = yaws_deg

    def enter(self, slot: i32, t: f64, level_from_camera: cython.double[:, :]) -> None:
        k: i32
        for k in range(3):
            self.ups[3 * slot + k] = level_from_camera[2, k]
        self.born_t[slot], self.failures[slot], self.count = t, 0, max(self.count, slot + 1)

    def note(self, slot: i32, t: f64, matched: cython.bint) -> None:
        self.failures[slot] = 0 if matched else self.failures[slot] + 1
        self.failed_t[slot] = t

    def distances_deg(self, yaw_deg: f64, level_from_camera: cython.double[:, :]) -> Any:
        """Roughly how far the camera has turned from each view, tilt included."""
        distances = np.empty(self.count)
        out: cython.double[::1] = distances
        slot: i32
        k: i32
        for slot in range(self.count):
            across_deg: f64 = remainder(self.yaws_deg[slot] - yaw_deg, 360)
            upright: f64 = 0
            for k in range(3):
                upright += self.ups[3 * slot + k] * level_from_camera[2, k]
            out[slot] = sqrt(across_deg * across_deg + 2 * abs(1 - upright) * DEG_PER_RAD * DEG_PER_RAD)
        return distances

    def gains(
        self, t: f64, distances_deg: cython.double[::1], variances: cython.double[::1], reach_deg: f64, adrift_deg: f64
    ) -> list[float]:
        """How much a match with each view should tell, allowing for the chance that it fails."""
        gains = [0.0] * self.count
        slot: i32
        for slot in range(self.count):
            away: f64 = distances_deg[slot] / reach_deg
            if away < 2 and variances[slot] <= adrift_deg * adrift_deg:
                fading: f64 = FAILURE_FADES_S / (FAILURE_FADES_S + max(t - self.failed_t[slot], 0))
                chance: f64 = exp(-away * away * away * away) * 0.15 ** (self.failures[slot] * fading)
                sigma_deg: f64 = 0.1 + 0.015 * distances_deg[slot]
                gains[slot] = chance * log1p(variances[slot] / (sigma_deg * sigma_deg))
        return gains

    def least_useful(self, keep: i32) -> int:
        """A view is worth the distance to the nearest older one that still works, since older yaws are truer."""
        facings = cython.declare(cython.double[2][48])
        least: f64 = 1e9
        found: i32 = 0
        slot: i32
        other: i32
        k: i32
        for slot in range(self.count):
            facings[slot][0] = math.cos(self.yaws_deg[slot] / DEG_PER_RAD)
            facings[slot][1] = math.sin(self.yaws_deg[slot] / DEG_PER_RAD)
        for slot in range(self.count):
            own_deg: f64 = 30
            for other in range(self.count):
                if self.born_t[other] < self.born_t[slot] and self.failures[other] < RETIRED_AFTER_FAILURES:
                    alike: f64 = facings[slot][0] * facings[other][0] + facings[slot][1] * facings[other][1]
                    for k in range(3):
                        alike += self.ups[3 * slot + k] * self.ups[3 * other + k]
                    own_deg = min(own_deg, DEG_PER_RAD * sqrt(abs(4 - 2 * alike)) + 1.5 * self.failures[other])
            worth: f64 = (own_deg + 1) * 0.7 ** cython.cast(f64, self.failures[slot])
            if worth < least and slot != keep:
                least, found = worth, slot
        return int(found)
