"""Views that overlap make one another's headings surer, and only those."""

from dataclasses import replace

import numpy as np
import pytest

from ringnavd.heading.angles import wrapped_deg
from ringnavd.heading.lens.intrinsics import LensSigmas
from ringnavd.places.jpegs import encoded
from ringnavd.places.known_place import KnownPlace
from ringnavd.places.store import PlaceStore


@pytest.fixture(scope="module")
def stored(remembered):
    return PlaceStore(remembered / "places").load("hall")


def drifted(survey, most_deg):
    """As if the heading had drifted steadily, and had known that it might."""
    errors_deg = np.linspace(0, most_deg, len(survey.views))
    views = zip(survey.views, errors_deg.tolist(), strict=True)
    views = [replace(view, heading_deg=view.heading_deg + off, sigma_deg=0.5 + off) for view, off in views]
    return replace(survey, views=tuple(views))


def columns(place):
    return np.array([(view.heading_deg, view.sigma_deg) for view in place.views]).T


def test_drift_is_taken_out_of_the_stored_headings_and_their_sigmas_still_cover_the_rest(stored):
    survey, jpegs = stored
    headings_deg, sigmas_deg = columns(KnownPlace(drifted(survey, 8), jpegs))
    errors_deg = np.abs(wrapped_deg(headings_deg - columns(survey)[0]))
    assert errors_deg.max() < 2
    assert sigmas_deg.max() < 3
    assert (errors_deg < 2 * sigmas_deg).all()


def test_views_whose_pictures_do_not_match_stay_as_unsure_as_they_were(stored):
    survey, jpegs = stored
    unsure = drifted(survey, 8)
    shuffled = [jpegs[slot * 7 % len(jpegs)] for slot in range(len(jpegs))]
    assert columns(KnownPlace(unsure, shuffled)) == pytest.approx(columns(unsure), abs=0.1)


def test_ties_never_make_a_view_surer_than_the_surest(stored):
    survey, jpegs = stored
    views = tuple(replace(view, sigma_deg=4.0) for view in survey.views)
    assert columns(KnownPlace(replace(survey, views=views), jpegs))[1].min() >= 4


def test_a_view_with_no_corners_is_left_as_it_was(stored):
    survey, jpegs = stored
    unsure, blank = drifted(survey, 8), encoded(np.full((240, 320), 90, np.uint8))
    place = KnownPlace(unsure, [*jpegs[:-1], blank])
    assert columns(place)[:, -1] == pytest.approx(columns(unsure)[:, -1], abs=0.1)


def test_a_learned_lens_is_not_trusted_until_ties_close_a_circle(stored):
    survey, jpegs = stored
    learned = replace(survey.camera, sigmas=LensSigmas(0.01, 0.05, 0.01))
    count = len(jpegs) // 4
    arc = drifted(replace(survey, camera=learned, views=survey.views[:count]), 8)
    headings_deg, sigmas_deg = columns(KnownPlace(arc, jpegs[:count]))
    turned_deg = abs(wrapped_deg(headings_deg - headings_deg[0])[-1])
    assert 3 < 0.06 * turned_deg < sigmas_deg[-1]
