"""Calibration from the running daemon, as the API and the dashboard see it."""

import threading
from dataclasses import replace
from typing import Any

from ringnavd.calibration.attempt import Attempt, Status
from ringnavd.calibration.result import HOW_TO_TURN
from ringnavd.calibration.saved import SavedLenses
from ringnavd.daemon.controls import Controls, RefusedError
from ringnavd.daemon.feed import Feed
from ringnavd.errors import InputError
from ringnavd.heading.estimate import State

IDLE = Status("idle", 0.0, f"Start, then {HOW_TO_TURN}.")
BLIND_ADVICE = {
    State.NO_CAMERA: "Stop turning: the camera gives no picture. Check its cable.",
    State.FROZEN: "Stop turning: the picture is frozen. Check the camera's cable.",
    State.DARK: "Stop turning: it is too dark. Add light, or uncover the lens.",
}


class LiveCalibration:
    """Safe from any thread. It costs nothing until it is started."""

    def __init__(self, feed: Feed, controls: Controls, saved: SavedLenses) -> None:
        self._feed, self._controls, self._saved = feed, controls, saved
        self._attempt: Attempt | None = None
        self._lock = threading.Lock()

    def status(self) -> dict[str, Any]:
        attempt = self._attempt
        status = attempt.status if attempt else IDLE
        if status.phase == "collecting" and (newest := self._feed.newest):
            state = newest.estimate.state if newest.fresh else State.NO_CAMERA
            status = replace(status, advice=BLIND_ADVICE.get(state, status.advice))
        return vars(status) | {"result": status.result and status.result.as_json()}

    def start(self) -> None:
        with self._lock:
            if self._attempt and self._attempt.status.phase in ("collecting", "solving"):
                raise RefusedError("a calibration is under way already: finish it, or cancel it on the dashboard")
            newest, frame_camera = self._feed.newest, self._feed.setup.camera
            if not (newest and newest.fresh and newest.picture_camera and frame_camera):
                problem = (newest and newest.problem) or "the camera has given no frame yet"
                raise RefusedError(f"there is no picture to calibrate from: {problem}")
            self._end_attempt()
            try:
                self._attempt = Attempt(self._feed, newest.picture_camera, frame_camera)
            except OSError as error:
                raise RefusedError(f"cannot start the calibration: {error.strerror}") from None

    def cancel(self) -> None:
        with self._lock:
            self._end_attempt()

    def apply(self) -> None:
        with self._lock:
            attempt = self._attempt
            if not (attempt and attempt.status.phase == "done" and (result := attempt.status.result)):
                raise RefusedError("there is no new lens to use: calibrate first")
            self._controls.set_lens(result.camera, self._saved.origin)
            try:
                advice = f"The lens is in use, and saved for later runs as {self._saved.save(result)}"
            except InputError as error:
                advice = f"The lens is in use, but only until a restart: {error}"
                self._feed.report("lens", advice, "error")
            attempt.status = replace(attempt.status, phase="applied", advice=advice)

    def _end_attempt(self) -> None:
        attempt, self._attempt = self._attempt, None
        if attempt:
            attempt.stop()
