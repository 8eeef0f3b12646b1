"""Gives yaw to a Crazyflie on stock firmware, which takes only whole poses."""

import math
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ringnavd.daemon.feed import Feed, Listeners
from ringnavd.heading.angles import limited_deg, wrap_deg
from ringnavd.links.crazyflie.connection import ANSWER_WAIT_S, Crazyflie, NoConnectionError, open_crazyflie
from ringnavd.links.crazyflie.logs import Logs, Pose
from ringnavd.links.crazyflie.originals import Originals
from ringnavd.links.crazyflie.parameters import LOST, Parameters
from ringnavd.links.forwarding.permission import Permission
from ringnavd.links.forwarding.rule import Yaw
from ringnavd.links.forwarding.vehicle import CRAZYFLIE, Vehicle
from ringnavd.links.link import Link, LinkError

# The filter takes 0.033 of each pose's error, which is too little to hold a drifting gyro. A tighter deviation would
# also give more weight to the pose's roll and pitch, which are late. So the yaw error alone is overstated.
NUDGE_GAIN, MAX_NUDGE_DEG = 3.0, 9.0
UDP_ANSWER_S = 0.5  # a radio repeats cflib's greeting until it is heard; over UDP, only a new connection does
MAX_POSE_AGE_S = 0.1  # the filter takes every pose as true now, roll and pitch included
SILENT_S = 1.0
LISTEN_FIRST_S = 0.5
FOREIGN_POSE_S = 5.0


def quaternion(roll_deg: float, pitch_deg: float, yaw_deg: float) -> tuple[float, float, float, float]:
    """x, y, z and w of `attitude_matrix`."""
    halves = (math.radians(angle) / 2 for angle in (roll_deg, pitch_deg, yaw_deg))
    sr, cr, sp, cp, sy, cy = (f(half) for half in halves for f in (math.sin, math.cos))
    return (
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )


def nudged_yaw_deg(pose: Pose, yaw: Yaw, now_s: float) -> float:
    """Where the vehicle believes that it faces by now, turned a little towards our yaw."""
    logged = pose.attitude
    nudge_deg = limited_deg(NUDGE_GAIN * yaw.error_deg, MAX_NUDGE_DEG)
    return wrap_deg(logged.yaw_deg + logged.rate_dps * (now_s - logged.at_s) + nudge_deg)


class CrazyflieLink(Link):
    """Opens its own connection. `before_open` is told each new `Crazyflie`, in time to subscribe to its console."""

    name = "crazyflie"

    def __init__(self, uri: str, feed: Feed, permission: Permission, data_dir: Path, max_drift_deg: float) -> None:
        super().__init__(uri, feed, permission, data_dir, max_drift_deg)
        self.before_open: Listeners[Crazyflie] = Listeners()
        self._uri, self._data_dir = uri, data_dir

    def serve(self) -> None:
        try:
            with open_crazyflie(
                self._uri,
                cut_off_radio_pilot=True,  # `Links` has refused a wired address already, unless the config allows it
                data_dir=self._data_dir,
                before_open=self.before_open.tell,
                cancelled=self.stopping,
                first_answer_s=UDP_ANSWER_S if self._uri.startswith("udp:") else ANSWER_WAIT_S,
            ) as cf:
                self.serve_over(cf)
        except NoConnectionError as error:
            if not self.connections:
                raise
            raise LinkError(f"{error.failure}: check its battery and range") from None  # the address has worked

    def serve_over(self, cf: Crazyflie) -> None:
        """Leaves the connection open, and the Crazyflie as it was found."""
        with ExitStack() as leaving:
            parameters = Parameters(cf, Originals(self._data_dir, self._uri))
            leaving.callback(parameters.restore)
            logs = Logs(cf)
            leaving.callback(logs.stop)
            logs.start()
            self._forward(cf, parameters, logs)

    def _forward(self, cf: Crazyflie, parameters: Parameters, logs: Logs) -> None:
        driver, pose, first_s = cf.link, None, math.inf
        while not self.stopping.is_set():
            poses = logs.poses(timeout_s=0.05)
            if poses and pose is None:
                self.connected()
                first_s = time.monotonic()
            for pose in poses:
                self.rule.hear(attitude := pose.attitude)
                self.feed.tilt.add(attitude.at_s, attitude.roll_deg, attitude.pitch_deg)
            now_s = time.monotonic()
            if not driver or cf.link is not driver:
                raise LinkError(LOST)
            if now_s - logs.heard_s > SILENT_S:  # over UDP, cflib never notices
                raise LinkError("the Crazyflie has stopped sending its attitude: check its battery and range")
            if pose is None:
                continue

            refusal = parameters.refusal()
            if now_s - logs.foreign_pose_s < FOREIGN_POSE_S:
                refusal = "something else sends it positions: stop the motion capture, or the other ringnavd"
            elif not refusal and now_s - first_s < LISTEN_FIRST_S:
                refusal = "listening for other sources of position: wait half a second"
            elif not refusal and not pose.position_is_sound:
                refusal = "its own position has run away, and every pose must carry one: reset its estimator"
            if refusal or self.rule.permission.refusal(self.feed.setup):
                parameters.restore()
            elif not parameters.loosened:
                parameters.loosen()
                continue
            send = partial(_send, cf, logs, pose) if parameters.loosened else lambda _yaw: None
            self.step(Vehicle(logs.armed, refusal, CRAZYFLIE, grounded=logs.flying is False), send)


def _send(cf: Crazyflie, logs: Logs, pose: Pose, yaw: Yaw) -> float | None:
    now_s, logged = time.monotonic(), pose.attitude
    yaw_deg = nudged_yaw_deg(pose, yaw, now_s)
    # The firmware checks nothing: a NaN trips an assert, which stops the motors. NaN fails each comparison here.
    sound = pose.position_is_sound and abs(yaw_deg) <= 180
    if not sound or now_s - logged.at_s > MAX_POSE_AGE_S:
        return None
    logs.expect_pose()
    cf.extpos.send_extpose(*pose.position_m, *quaternion(logged.roll_deg, logged.pitch_deg, yaw_deg))
    return yaw_deg
