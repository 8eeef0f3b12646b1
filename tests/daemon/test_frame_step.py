import numpy as np

from ringnavd import HeadingEstimator
from ringnavd.daemon.feed import Feed
from ringnavd.daemon.frame_step import FrameStep, setup_of
from ringnavd.simulation.simulator import Simulator


def test_cells_views_and_fixed_parts_are_worked_out_only_while_someone_looks():
    simulator, overlay = (
        Simulator(),
        np.random.default_rng(0).integers(0, 2, (12, 16), np.uint8).repeat(4, 0).repeat(4, 1),
    )
    estimator = HeadingEstimator(simulator.camera)
    feed = Feed(setup_of(estimator, "sim", "sim", live=False))
    step = FrameStep(feed, estimator)

    def take(t):
        pixels = simulator.render(simulator.tour(t)).copy()
        pixels[:48, :64] = 255 * overlay
        step.take(pixels, t, t)
        return feed.newest

    unwatched = [take(3 + index / 15) for index in range(60)]
    assert all(reading.cells is None and reading.fixed is None and not reading.views for reading in unwatched)
    for index in range(60, 68):
        feed.cells_demand.renew()
        feed.views_demand.renew()
        watched = take(3 + index / 15)
    assert len(watched.cells) > 50
    assert len(watched.views) > 1
    assert watched.fixed[:6, :8].mean() > 0.5 > 10 * watched.fixed[10:].mean()
