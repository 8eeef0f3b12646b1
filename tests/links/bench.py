"""Real links on real threads, with a scripted camera on the fake vehicle's airframe."""

import threading
import time
from contextlib import ExitStack

from harness import wait_until
from links.world import LIVE, ScriptedEye

from ringnavd.daemon.feed import Feed
from ringnavd.daemon.publisher import Publisher
from ringnavd.links.checked import CheckedFolder, optics_name
from ringnavd.links.configured import Links
from ringnavd.links.settings import LinkSettings


class Bench(ExitStack):
    def __init__(self, data_dir):
        super().__init__()
        self.data_dir, self.feed, self.eye = data_dir, Feed(LIVE), ScriptedEye()
        self.links = None

    def film(self, airframe, checked=True):
        if checked:
            CheckedFolder(self.data_dir).add(optics_name(self.feed.setup))
        stopping, publisher = threading.Event(), Publisher(self.feed)

        def take(at_s):
            estimate, north = self.eye.look(at_s, airframe.true_yaw_deg(at_s))
            publisher.publish(estimate, at_s, north, beliefs=self.eye.beliefs)

        def run():
            started_s = time.monotonic()
            for frames_ago in range(33, 0, -1):  # it has been tracking for a second already
                take(started_s - frames_ago / 30)
            while not stopping.wait(1 / 30):
                take(time.monotonic())

        camera = threading.Thread(target=run, name="scripted camera", daemon=True)
        camera.start()
        self.callback(camera.join)
        self.callback(stopping.set)

    def start(self, fake, checked=True, forward=True, **settings):
        self.enter_context(fake)
        settings = ({"crazyflie": fake.uri} if hasattr(fake, "uri") else {"mavlink": fake.address}) | settings
        self.links = self.enter_context(Links(LinkSettings(forward=forward, **settings), self.feed, self.data_dir))
        self.film(fake.airframe, checked)
        return fake

    def leave(self):
        self.links.__exit__()

    @property
    def status(self):
        return self.links and self.links.statuses()[0]

    def wait(self, condition):
        return wait_until(condition, what=lambda: (self.status, [event.message for event in self.feed.events()]))

    def wait_for_reason(self, words):
        self.wait(lambda: words in self.status["reason"])

    def wait_for_more(self, samples, count=3):
        """`samples()` is the list of what the fake has received."""
        before = len(samples())
        self.wait(lambda: len(samples()) >= before + count)
        return samples()[before:]

    def turn_until(self, airframe, degrees, condition):
        """Again and again, because a busy machine can spoil a turn."""
        turned_s = 0

        def met():
            nonlocal turned_s
            if time.monotonic() > turned_s:
                airframe.turn(time.monotonic(), 1.2, degrees)
                turned_s = time.monotonic() + 1.5
            return condition()

        self.wait(met)

    def wait_for_frames(self, count):
        before = self.feed.newest.seq if self.feed.newest else 0
        self.wait(lambda: self.feed.newest and self.feed.newest.seq >= before + count)
