"""An orbit hides a wrong lens from the pairs, so its first circle can close much further out than sigma allows.

A look-alike or a thing that has moved gives such a match too. But then the circle also closes where it should, so a far
closing counts only once that is overdue, and only if views in two directions agree on it.
"""

import numpy as np

from ringnavd.heading.views.matching import Match
from ringnavd.heading.yaw_filter import YawFilter

CIRCLE_DEG = 270.0  # after such a turn, the lens is the likeliest cause of a large innovation
OVERDUE_DEG = 450.0
MOST_OUT_DEG = 55.0  # from a lens that is about 12% off
APART_DEG, AGREEMENT_DEG = 20.0, 6.0


class FirstCircle:
    def __init__(self, yaw: YawFilter) -> None:
        self._yaw = yaw
        self.is_closed = False
        self._witness: tuple[float, float] | None = None  # the yaw of a view that closed it far out, and how far

    def has_circled(self, slot: int) -> bool:
        return abs(self._yaw.yaw_deg - self._yaw.view_yaws_deg.item(slot)) > CIRCLE_DEG

    def note(self, applied: Match) -> None:
        self.is_closed |= self.has_circled(applied.slot) and bool(self._yaw.share_origin[applied.slot])

    def overdue_slots(self, view_count: int) -> list[int]:
        """The views of about a circle ago, if one of them should have been matched by now."""
        if self.is_closed:
            return []
        turned_deg = np.abs(self._yaw.yaw_deg - self._yaw.view_yaws_deg) * self._yaw.share_origin
        turned_deg = turned_deg[:view_count]
        slots: list[int] = np.flatnonzero(np.abs(turned_deg - 360) < MOST_OUT_DEG).tolist()
        return slots if turned_deg.max() > OVERDUE_DEG else []

    def could_close(self, match: Match, view_count: int) -> bool:
        return abs(match.innovation_deg) < MOST_OUT_DEG and match.slot in self.overdue_slots(view_count)

    def is_seconded(self, match: Match) -> bool:
        """Whether a view in another direction has closed the circle as far out. If not, this one waits for that."""
        view_deg = self._yaw.view_yaws_deg.item(match.slot)
        if self._witness and abs(match.innovation_deg - self._witness[1]) < AGREEMENT_DEG:
            return abs(view_deg - self._witness[0]) > APART_DEG
        self._witness = view_deg, match.innovation_deg
        return False
