"""The firmware's states, held to those of the Python estimator on the same frames."""

import numpy as np
import pytest
from deck.films import CAMERA, tour

from ringnavd import HeadingEstimator
from ringnavd.deck.host import DeckEstimator

FPS = 30
# A number is that frame of a steady turn, "~" the last one with new noise, and "+S" that many seconds of no frames.
FILMS = {
    "one repeated frame": "0 1 2 2 4 5",
    "every frame twice": "0 0 2 2 4 4 6 6 8",
    "a freeze": "0 1 2 2 2 2 2 2 2 9 10",
    "an old frame comes back": "0 1 2 black 2 5 6",
    "darkness": "0 1 2 black black dim dim 7 8",
    "a blank view": "0 1 2 blank blank 5 6",
    "a dim blank view that freezes": "0 1 2 murk same same 6 7",
    "a cut to another view": "0 1 2 far0 far1 far2",
    "a short stall with noise": "0 1 2 ~ ~ 5 6",
    "a long stall with noise, and a cut": "0 1 2" + " ~" * 30 + " far0 far1",
    "frames stop for a moment": "0 1 2 +0.2 9 10",
    "frames stop, and show another view": "0 1 2 +2 far0 far1",
    "dark from the start": "black black 0 1 2",
    "blank from the start": "blank blank blank 0 1 2",
    "never tracked": "blank blank same black murk",
    "frozen from the start": "0 0 0 1 2",
}


def frames_of(film):
    rng, turn, t, frame = np.random.default_rng(0), tour(140)[0], 0.0, None

    def noisy(grey, sigma):
        return (grey + rng.normal(0.5, sigma, turn[0].shape)).clip(0, 255).astype(np.uint8)

    for word in film.split():
        if word.startswith("+"):
            t += float(word)
            continue
        if word.isdigit() or word.startswith("far"):
            frame = scene = turn[int(word)] if word.isdigit() else turn[135 + int(word[3:])]
        elif word == "~":
            frame = noisy(scene, 2)
        elif word != "same":
            frame = noisy(*{"black": (0, 0), "dim": (1, 0.7), "murk": (12, 2), "blank": (120, 2)}[word])
        yield frame, t
        t += 1 / FPS


@pytest.mark.parametrize("film", FILMS.values(), ids=FILMS)
def test_the_core_says_what_the_python_estimator_says(film):
    python, deck = HeadingEstimator(CAMERA, drift_correction=False), DeckEstimator(CAMERA)
    wanted, found = zip(*((python.update(*frame), deck.update(*frame)) for frame in frames_of(film)), strict=True)
    assert [(e.state, e.epoch) for e in found] == [(e.state, e.epoch) for e in wanted]
    for ours, theirs in zip(found, wanted, strict=True):
        assert ours.yaw_deg == pytest.approx(theirs.yaw_deg, abs=0.6)
        assert ours.rate_dps == pytest.approx(theirs.rate_dps, rel=0.15, abs=3)
        assert ours.sigma_deg == pytest.approx(theirs.sigma_deg, rel=0.15, abs=1)


@pytest.mark.parametrize("gap", ["+1.5", "~ " * 45])
def test_with_no_remembered_views_a_match_after_a_long_gap_is_only_a_guess(gap):
    """The Python estimator can rule out a wall that looks like another. The deck cannot."""
    deck = DeckEstimator(CAMERA)
    *_, last = (deck.update(*frame) for frame in frames_of(f"0 1 2 {gap} 12 13"))
    assert (last.state, last.epoch) == ("tracking", 1) and last.sigma_deg > 45
    assert last.yaw_deg == pytest.approx(tour(140)[1][13], abs=1)
