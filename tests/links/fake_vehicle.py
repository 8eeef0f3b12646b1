"""What the two fakes share: a loopback socket, a thread, and an airframe."""

import select
import socket
import threading
import time

from links.world import Airframe

from ringnavd.heading.angles import wrap_deg

TICK_S = 0.01


class FakeVehicle:
    """Runs inside `with`. While `silent` it neither hears nor speaks, as if out of range."""

    def __init__(self, firmware, airframe=None):
        self.firmware, self.airframe = firmware, airframe or Airframe()
        self.silent = False
        self.booted_s = time.monotonic() - 100
        self.lock = threading.RLock()  # held while the fake acts
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.port, self.peer = self.socket.getsockname()[1], None
        self._stopping, self._failure = threading.Event(), None
        self._thread = threading.Thread(target=self._run, name="fake vehicle", daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        self.socket.close()
        if self._failure:
            raise self._failure

    def receive(self, datagram):
        raise NotImplementedError

    def tick(self, now_s):
        raise NotImplementedError

    def fuse(self, t, yaw_deg, sigma_deg=None, resets=None):
        """Returns the innovation."""
        innovation_deg = wrap_deg(yaw_deg - self.airframe.attitude_deg(t)[2])
        self.airframe.error_deg += self.firmware.fuse(innovation_deg, sigma_deg, resets)
        return innovation_deg

    def write(self, datagram):
        if self.peer and not self.silent:
            self.socket.sendto(datagram, self.peer)

    def read(self):
        if select.select([self.socket], [], [], TICK_S)[0]:
            datagram, self.peer = self.socket.recvfrom(4096)
            return datagram
        return None

    def _run(self):
        last_s = time.monotonic()
        try:
            while not self._stopping.is_set():
                datagram = self.read()
                with self.lock:
                    if datagram and not self.silent:
                        self.receive(datagram)
                    now_s = time.monotonic()
                    self.airframe.error_deg += self.firmware.coast(self.airframe.attitude_deg(now_s)[2], now_s - last_s)
                    self.tick(last_s := now_s)
        except Exception as error:
            self._failure = error
