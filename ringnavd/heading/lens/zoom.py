"""Notices a zoom. It looks just like flying at a flat wall, and only the turns that follow can tell the two apart."""

SUSPECT_EXPANSION = 0.06  # as a logarithm
MOST_DOUBT = 0.35  # of a turn, while that is undecided
CONFIRMING_PAIRS, CONFIRMING_SIGMAS = 3, 4.5  # in a row, and summed
FLYING_SHARE, FLYING_TIMES = 0.1, 4.0
FADING = 0.995  # a frame, so that noise never adds up to a suspicion
CONFIRMING_SHARE = 0.35  # of the suspected change; one step of the fit does not go all the way


class ZoomWatch:
    def __init__(self) -> None:
        self._flying_deg = 0.0  # the recent speed ahead, as parallax a frame
        self.clear()

    def clear(self) -> None:
        self.expansion = 0.0  # of the picture, evenly, since the lens last proved right
        self.doubt_deg = 0.0  # how wrong the turns since then are, if it was a zoom
        self._sigmas: list[float] = []

    @property
    def suspect(self) -> bool:
        return abs(self.expansion) > SUSPECT_EXPANSION

    def could_be_flight(self, ahead_deg: float) -> bool:
        """A vehicle that was flying ahead a moment ago has only come near a wall."""
        return ahead_deg < FLYING_TIMES * self._flying_deg

    def follow(self, expansion: float, ahead_deg: float, turn_deg: float) -> None:
        self.expansion = self.expansion * (1 if self.suspect else FADING) + expansion
        self._flying_deg += FLYING_SHARE * ((0.0 if expansion else ahead_deg) - self._flying_deg)
        if self.suspect:
            self.doubt_deg += min(abs(self.expansion), MOST_DOUBT) * turn_deg

    def is_confirmed_by(self, innovation: float, sigma: float) -> bool:
        """Takes how far one pair puts the lens's scale from ours. A pair that clears the lens ends the suspicion."""
        expected = min(abs(self.expansion), MOST_DOUBT)
        shown = -innovation if self.expansion > 0 else innovation
        if self.suspect and shown > CONFIRMING_SHARE * expected:
            self._sigmas.append(shown / sigma)
        elif not self.suspect or shown < 0 or shown + 2 * sigma < expected:
            self.clear()
        return len(self._sigmas) >= CONFIRMING_PAIRS and sum(self._sigmas) > CONFIRMING_SIGMAS
