"""The real server on a scripted daemon, for the states that a simulated flight does not reach on demand."""

import threading
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np

from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.feed import Feed, Reading, Setup
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.north import NorthFix
from ringnavd.server.serve import serve
from ringnavd.server.services import Services
from ringnavd.server.settings import ServerSettings
from ringnavd.server.token import read_token
from ringnavd.telemetry.sample import Sample

FRAME_S = 0.05
FOUND_LENS = {"fov_deg": 71.3, "fov_sigma_deg": 0.2, "fx": 223, "fy": 223, "cx": 150, "cy": 121.5}
IDLE_RECORDER = {
    "active": False,
    "name": None,
    "path": None,
    "frames": 0,
    "dropped": 0,
    "bytes": 0,
    "duration_s": 0,
    "problem": None,
    "saving": None,
    "saving_progress": None,
    "recent_s": 0,
    "recent_age_s": None,
}


class ScriptedCalibration:
    def __init__(self):
        self.cancel()

    def become(self, phase, advice="", progress=0.0):
        result = FOUND_LENS | {"width": 320, "height": 240} if phase == "done" else None
        self._status = {"phase": phase, "progress": progress, "advice": advice, "result": result}

    def status(self):
        return self._status

    def start(self):
        self.become("collecting", "Keep turning to the left.", 0.4)

    def cancel(self):
        self.become("idle")

    def apply(self):
        self.become("applied", "The lens is in use.")


class Rig(ExitStack):
    """Publishes `reading` twenty times a second while `publishing`, and plays the daemon's controls."""

    def __init__(self, data_dir, **settings):
        super().__init__()
        self.data_dir = data_dir
        self.settings = ServerSettings(**{"port": 0} | settings)
        self.feed = Feed(Setup("picamera", "picamera", True, "default", camera=Camera.from_fov(320, 240, 66)))
        self.links, self.deck, self.locked, self.publishing = [], None, None, True
        self.recording, self.beliefs = IDLE_RECORDER, None
        self.calibration = ScriptedCalibration()
        self.reading = Reading(
            0,
            Estimate(0.0, -47.0, 47.0, 12.0, 0.4, 0.02, 0.0, 1.5, State.TRACKING, 1, False),
            0.0,
            0.0,
            picture=np.tile(np.linspace(40, 200, 320).astype(np.uint8), (240, 1)),
            cells=np.array([[80, 120, 6, 0, 0.9], [240, 120, -4, 3, 0.1]], np.float32),
        )

    def __enter__(self):
        self._publish()  # so that the history begins with a heading
        log_in_use = self.data_dir / "logs" / "run-000002"
        services = Services(self.feed, self, self.data_dir, lambda: b"up 1\n", lambda: log_in_use, self.calibration)
        services = replace(services, places=SimpleNamespace(listing=list, status=lambda: None))
        self.url = self.enter_context(serve(self.settings, services))
        self.port = int(self.url.rpartition(":")[2])
        self.ws_url = self.url.replace("http", "ws")
        stopping = threading.Event()
        frames = threading.Thread(target=self._publish_until, args=[stopping])
        frames.start()
        self.callback(frames.join)
        self.callback(stopping.set)
        return self

    @property
    def token(self):
        return read_token(self.data_dir / "token")

    def show(self, **estimate):
        self.reading = replace(self.reading, estimate=replace(self.reading.estimate, **estimate))

    def _publish(self):
        seq, now_s = self.feed.newest.seq + 1 if self.feed.newest else 1, time.monotonic()
        self.feed.publish(replace(self.reading, seq=seq, captured_s=now_s, published_s=now_s))

    def _publish_until(self, stopping):
        while not stopping.wait(FRAME_S):
            if self.publishing:
                self._publish()

    def status(self):
        return {
            "version": "1.2.3",
            "estimate": self.feed.newest and self.feed.newest.as_json(),
            "telemetry": asdict(Sample(uptime_s=5.0, processed_fps=20.0, rss_mb=90.0)),
            "links": [link.as_json() for link in self.links],
            "setup": self.feed.setup.as_json(),
            "beliefs": self.beliefs and self.beliefs.as_json(),
            "recording": self.recording,
            "deck": self.deck,
            "locked": self.locked,
        }

    def stored_duration_s(self, path):
        return 75.0

    def set_heading(self, heading_deg, seen_seq=None):
        if self.locked:
            raise RefusedError(self.locked)
        self.show(heading_deg=heading_deg % 360, north_set=True)
        self.reading = replace(self.reading, north=NorthFix(1, None, True, 0.5))

    def start_recording(self):
        self.recording = self.recording | {"active": True, "name": "0001"}
        return self.recording

    def save_recent(self):
        return self.recording | {"name": "0002-recent", "frames": 300}
