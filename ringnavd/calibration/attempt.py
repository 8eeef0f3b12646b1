"""One calibration from the running daemon: hands its pictures to a worker process, and follows what that says."""

import json
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace

from ringnavd.calibration.guide import START
from ringnavd.calibration.result import Result
from ringnavd.daemon.feed import Feed, Reading
from ringnavd.heading.lens.camera import Camera

WAITING_PICTURES = 90  # enough for the worker to start on a Pi. The ten-second buffer holds the same arrays
LONGEST_TURN_S = 120.0
LONGEST_BLIND_S = 15.0
POLL_PERIOD_S = 0.05


@dataclass(frozen=True)
class Status:
    phase: str
    progress: float = 0.0
    advice: str = ""
    result: Result | None = None


class Attempt:
    def __init__(self, feed: Feed, picture_camera: Camera, frame_camera: Camera) -> None:
        self.status = Status("collecting", 0.0, START)
        self._feed, self._picture_camera, self._frame_camera = feed, picture_camera, frame_camera
        self._stopped = threading.Event()
        self._interruption: str | None = None
        self._worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "ringnavd.calibration.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C is for the daemon, which then ends the worker
        )
        self._threads = [threading.Thread(target=job, name="calibration") for job in (self._send, self._listen)]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._worker.kill()
        for thread in self._threads:
            thread.join()

    def _send(self) -> None:
        """Closing the pipe tells the worker to solve with what it has."""
        assert self._worker.stdin is not None
        waiting: deque[Reading] = deque(maxlen=WAITING_PICTURES)
        unsubscribe = self._feed.on_reading.add(waiting.append)
        end_s, seen_s = time.monotonic() + LONGEST_TURN_S, time.monotonic()
        last_s = -math.inf
        with suppress(BrokenPipeError), self._worker.stdin as pipe:
            pickle.dump((self._picture_camera, self._feed.setup.mount[0]), pipe)
            while self.status.phase == "collecting" and time.monotonic() < min(end_s, seen_s + LONGEST_BLIND_S):
                if self._stopped.wait(0 if waiting else POLL_PERIOD_S):
                    break
                if not waiting or (reading := waiting.popleft()).picture is None:
                    continue
                if reading.picture.shape[:2] != (self._picture_camera.height, self._picture_camera.width):
                    self._interruption = "the camera's picture changed during the turn. Try again"
                    self._worker.kill()
                    break
                if reading.captured_s <= last_s:
                    continue
                last_s = reading.captured_s  # the camera's own clock may start again
                pickle.dump((reading.picture, last_s), pipe, pickle.HIGHEST_PROTOCOL)
                pipe.flush()
                seen_s = time.monotonic()
        unsubscribe()

    def _listen(self) -> None:
        assert self._worker.stdout is not None
        with self._worker.stdout as lines:
            for line in lines:
                said = json.loads(line)
                status = Status(said["phase"], said["progress"], said["advice"])
                if said["result"]:
                    found = Result.from_json(said["result"]).for_frames(self._picture_camera, self._frame_camera)
                    status = replace(status, advice=f"A lens was found. {found.verdict}", result=found)
                self.status = status
        code = self._worker.wait()
        if self._stopped.is_set():
            return
        if self.status.phase not in ("done", "failed"):
            self.status = Status("failed", 0.0, self._interruption or f"the calibration stopped with status {code}")
        if self.status.result:
            self._feed.report("lens", f"Calibration found a lens {self.status.result.camera.fov_deg:.1f}° wide.")
        else:
            self._feed.report("lens", f"Calibration found no lens: {self.status.advice}.", "warning")
