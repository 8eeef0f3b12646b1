"""Decides when the near layer of the picture is moving by itself, and must be left out.

A thing that passes looks like a near part of the scene in a slide. The fit then gives the far layer a share of that
slide, and the turn makes up for it. The far layer alone shows that there was none.
"""

import math

from ringnavd.heading.limits import MIN_CONFIDENCE
from ringnavd.heading.sight import Turn

# The far layer's turn differs from the whole picture's by some of its sigmas. Noise changes that sign, and a thing that
# passes keeps it, so the pairs are averaged.
FOLLOWING, MOST_SIGMAS = 0.3, 3.0
SUSPECTED_SIGMAS, PASSING_SIGMAS = 0.25, 0.75
LEFT_DOUBT = 0.5  # of the difference, since cells on the rim of a thing see both layers
# A second fit takes a third of a step. After one that agreed, the next waits for this much more sigma.
RISE = 1.5
FADING = 0.95  # of both, at each frame


class PassersBy:
    def __init__(self) -> None:
        self._sigmas_apart = self._usual_sigma_deg = 0.0

    @property
    def in_view(self) -> bool:
        return abs(self._sigmas_apart) > PASSING_SIGMAS

    def is_worth_a_look(self, whole: Turn) -> bool:
        """Takes each pair of neighbours."""
        self._sigmas_apart *= FADING
        self._usual_sigma_deg *= FADING
        return abs(self._sigmas_apart) > SUSPECTED_SIGMAS or whole.sigma_deg > self._usual_sigma_deg

    def note(self, whole: Turn, far: Turn) -> None:
        """Takes the two readings of a pair of neighbours."""
        sigmas = (far.turn_deg - whole.turn_deg) / far.sigma_deg if _is_surer(far, whole) else 0.0
        self._sigmas_apart += FOLLOWING * (min(max(sigmas, -MOST_SIGMAS), MOST_SIGMAS) - self._sigmas_apart)
        self._usual_sigma_deg = RISE * whole.sigma_deg

    def without_them(self, whole: Turn, far: Turn) -> Turn | None:
        """None if the whole picture's reading stands."""
        if not (self.in_view and _is_surer(far, whole)):
            return None
        sigma_deg = math.hypot(far.sigma_deg, LEFT_DOUBT * (far.turn_deg - whole.turn_deg))
        return far._replace(sigma_deg=sigma_deg, confidence=whole.confidence, parallax_deg=whole.parallax_deg)


def _is_surer(far: Turn, whole: Turn) -> bool:
    return far.confidence > MIN_CONFIDENCE and far.sigma_deg < whole.sigma_deg
