"""The real estimator on the flight's vehicle, behind the daemon's own frame step."""

from dataclasses import replace

from ringnavd import HeadingEstimator
from ringnavd.daemon.feed import Feed
from ringnavd.daemon.frame_step import FrameStep, setup_of
from ringnavd.heading.angles import attitude_angles_deg, attitude_matrix
from ringnavd.simulation.simulator import Simulator
from ringnavd.sources.tilt import Tilt


class RenderedEye:
    """Flies the simulator's tour at this pace, but faces where the vehicle really does.

    `spoil(t, frame)` may damage each frame. Further options are the estimator's.
    """

    def __init__(self, seed=0, pace=1.0, simulator=None, camera=None, **options):
        self.pace = pace
        self.simulator = simulator or Simulator(seed=seed)
        self.estimator = HeadingEstimator(camera or self.simulator.camera, **options)
        setup = setup_of(self.estimator, "rendered", "picamera", live=False)
        self.setup, self._step = replace(setup, live=True), FrameStep(Feed(setup), self.estimator)
        self.light, self.told_tilt, self.spoil = 1.0, True, lambda t, frame: frame
        self.estimates, self.true_yaws_deg = [], {}

    @property
    def beliefs(self):
        return self.estimator.beliefs

    def tilt(self, t):
        return self.simulator.tour(self.pace * t)[3:5]

    def look(self, t, true_yaw_deg):
        roll_deg, pitch_deg = self.tilt(t)
        self.true_yaws_deg[t] = true_yaw_deg
        pose = self.simulator.tour(self.pace * t)._replace(roll_deg=roll_deg, pitch_deg=pitch_deg, yaw_deg=true_yaw_deg)
        frame = self.spoil(t, self.simulator.render(pose, self.light))
        tilt = Tilt(*attitude_angles_deg(attitude_matrix(roll_deg, pitch_deg))[:2]) if self.told_tilt else None
        self.estimates.append(self._step.take(frame, t, t, recorded_tilt=tilt))
        return self.estimates[-1], self.estimator.north
