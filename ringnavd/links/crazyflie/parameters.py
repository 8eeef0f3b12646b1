"""Reads what a Crazyflie is set up to do, and loosens the two deviations that our poses need."""

import math
import queue
from collections.abc import Callable
from contextlib import suppress

from ringnavd.links.crazyflie.connection import Crazyflie
from ringnavd.links.crazyflie.originals import Originals
from ringnavd.links.link import LinkError

ESTIMATOR, KALMAN = "stabilizer.estimator", 2
POSITION_DECKS = ("deck.bcFlow2", "deck.bcFlow", "deck.bcLoco")
# The position that we send is the vehicle's own, a moment late, so it must count for nothing.
LOOSE = {"locSrv.extPosStdDev": 1000.0, "locSrv.extQuatStdDev": 0.03}
FIRMWARE_DEFAULTS = {"locSrv.extPosStdDev": 0.01, "locSrv.extQuatStdDev": 0.0045}
ANSWER_WAIT_S = 1.0
LOST = "the link to the Crazyflie was lost: check its battery and range"


class Parameters:
    """The deviations are the only parameters that are ever written."""

    def __init__(self, cf: Crazyflie, stored: Originals) -> None:
        self._cf, self._stored = cf, stored
        self._originals: dict[str, float] = {}
        self._fault: str | None = None
        for name in ESTIMATOR, *LOOSE:  # a pilot's connection may be older than the last reboot
            if self._known(name) is not None:
                self._read(name)
        self._undo_what_a_crash_left()

    @property
    def loosened(self) -> bool:
        return bool(self._originals)

    def refusal(self) -> str | None:
        """Quick: cflib keeps these values current when a pilot's script changes them."""
        if self._known(ESTIMATOR) != KALMAN:
            return f"the Kalman estimator is not running: fit a Flow or Loco deck, which sets {ESTIMATOR} to 2"
        if self._known("deck.bcLighthouse4"):
            return "a Lighthouse deck is fitted: it supplies yaw itself, so remove it or use its yaw"
        if not any(map(self._known, POSITION_DECKS)):
            return "no Flow or Loco deck is fitted: fit one, since we would fight motion capture"
        for name, loose in LOOSE.items():
            if self._known(name) is None:
                return f"the firmware has no {name}: update it"
            if self.loosened and not _same(self._known(name), loose):
                self._fault = f"something else has changed {name}: stop that, and connect again"
                self._originals.pop(name, None)
        return self._fault

    def loosen(self) -> None:
        self._originals = {name: self._read(name) for name in LOOSE}
        self._stored.save(self._originals)
        for name, loose in LOOSE.items():
            self._write(name, loose)
            if not _same(self._read(name), loose):
                self._fault = f"{name} does not read back as {loose:g}: reboot the Crazyflie, or update its firmware"
                self.restore()
                return

    def restore(self) -> None:
        originals, self._originals = self._originals, {}
        with suppress(LinkError):  # the link has gone; a reboot or the next connection restores them
            for name, original in originals.items():
                self._write(name, original)
            if originals:
                self._stored.forget()

    def _undo_what_a_crash_left(self) -> None:
        """Left loose, they would make the Crazyflie ignore motion capture."""
        stored = self._stored.load()
        left = [name for name, loose in LOOSE.items() if _same(self._known(name), loose)]
        if stored or len(left) == len(LOOSE):  # with no record, one of our values alone may be the pilot's own
            for name in left:
                self._write(name, stored.get(name, FIRMWARE_DEFAULTS[name]))
            self._stored.forget()

    def _known(self, name: str) -> float | None:
        group, _, short_name = name.partition(".")
        text = self._cf.param.values.get(group, {}).get(short_name)
        return None if text is None else float(text)

    def _write(self, name: str, value: float) -> None:
        self._answer(name, lambda: self._cf.param.set_value(name, value))  # only an echo, whatever was stored

    def _read(self, name: str) -> float:
        return self._answer(name, lambda: self._cf.param.request_param_update(name))

    def _answer(self, name: str, ask: Callable[[], object]) -> float:
        if not self._cf.link or self._known(name) is None:
            raise LinkError(LOST)
        answers: queue.SimpleQueue[str] = queue.SimpleQueue()

        def answered(_name: str, text: str) -> None:
            answers.put(text)

        group, _, short_name = name.partition(".")
        self._cf.param.add_update_callback(group, short_name, answered)
        try:
            ask()
            return float(answers.get(timeout=ANSWER_WAIT_S))
        except queue.Empty:
            raise LinkError(f"the Crazyflie does not answer about {name}: check its battery and range") from None
        finally:
            self._cf.param.remove_update_callback(group, short_name, answered)


def _same(found: float | None, wanted: float) -> bool:
    return found is not None and math.isclose(found, wanted, rel_tol=1e-5)
