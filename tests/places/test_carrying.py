"""A look takes several frames, and its heading is carried to the latest by the yaw."""

import numpy as np
import pytest

from ringnavd.heading.estimate import Estimate, State
from ringnavd.places.look import Look
from ringnavd.places.search import _carried


def estimate(yaw_deg, sigma_deg):
    return Estimate(0, yaw_deg, 0, 0, 0, 0, 0, sigma_deg, State.TRACKING, 0, False)


@pytest.mark.parametrize(("then_deg", "now_deg"), [(3, 5), (5, 3)], ids=["drifted", "corrected"])
def test_a_heading_is_less_sure_once_the_yaw_has_drifted_or_been_corrected(then_deg, now_deg):
    look = Look(100, 1, 0.5, 1, 1, False, 0, 0, 0, np.eye(3), [])
    assert _carried(look, estimate(10, then_deg), estimate(40, now_deg)) == pytest.approx((70, np.hypot(1, 4)))
