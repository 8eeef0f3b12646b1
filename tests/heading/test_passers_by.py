"""A thing that crosses the picture looks like a near part of the scene in a slide."""

from itertools import pairwise

import numpy as np
from heading.flying import Flight, hover, sight_of

from ringnavd import HeadingEstimator
from ringnavd.simulation.rooms import Exhibit
from ringnavd.simulation.simulator import Pose, Simulator


def crossed(seed, leftward_mps):
    flight = Flight(Simulator(seed=seed), fps=15)
    flight.simulator.send_past(hover(1.5, 40 * leftward_mps), 1.5, 1.6, 0.9, leftward_mps)
    flight.turn(80 * leftward_mps, 3)
    return flight


def test_a_trolley_that_keeps_pace_with_a_turn_hardly_bends_it():
    """Read as a part of the scene, it costs 1° on average."""
    assert np.mean([crossed(seed, mps).worst_deg for seed in (400, 401, 402) for mps in (0.4, -0.4)]) < 0.6


def test_an_object_that_is_circled_stays_in_the_evidence():
    room = Simulator(seed=400, site=Exhibit)
    flown, plain = HeadingEstimator(room.camera).model, HeadingEstimator(room.camera).model
    sights = [sight_of(room, t, room.tour(t)) for t in np.arange(10) / 10]
    for before, after in pairwise(sights):
        assert flown.next_turn(before, after).turn_deg == plain.turn(before, after).turn_deg
        assert flown.parallax_px == plain.parallax_px
        np.testing.assert_equal(flown.evidence(), plain.evidence())
        assert plain.geometry.drop_near_layer()


def test_a_simulated_passer_by_crosses_the_middle_at_its_time_and_to_the_left():
    pose = Pose(0.2, -0.1, 1.0, 0, 0, 70)
    room = Simulator(seed=400)
    empty = room.render(pose).astype(float)
    room.send_past(pose, 5, 1.5, 0.4, 0.5)
    middles_px = [np.nonzero(abs(room.render(pose, t_s=t) - empty) > 20)[1].mean() for t in (4, 5, 6)]
    step_px = room.camera.fx * 0.5 / 1.5
    np.testing.assert_allclose(middles_px, [160 + step_px, 160, 160 - step_px], atol=12)
