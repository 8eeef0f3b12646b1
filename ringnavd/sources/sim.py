"""The simulator's flight, as endless footage that knows its true heading."""

import itertools
from collections.abc import Callable, Generator

from ringnavd.errors import InputError
from ringnavd.simulation.simulator import Simulator
from ringnavd.sources.base import STRAIGHT_AHEAD, Footage, Frame
from ringnavd.sources.lens import Lens, LensChoice
from ringnavd.sources.settings import DEFAULT_FPS, SourceSettings
from ringnavd.sources.tilt import Tilt

WIDTH_PX, HEIGHT_PX = 320, 240


class SimulatedFlight(Footage):
    """The simulated camera really has the lens and the mount that the user gives."""

    kind = "sim"

    def __init__(self, settings: SourceSettings) -> None:
        super().__init__()
        self._fps, self.mount = settings.fps or DEFAULT_FPS, settings.mount or STRAIGHT_AHEAD
        choice = LensChoice(settings)
        given: Lens | None
        if choice.calibration:
            full = choice.calibration.camera
            shrink = max(1.0, (full.width * full.height / (WIDTH_PX * HEIGHT_PX)) ** 0.5)
            given = choice.calibration.resized(round(full.width / shrink), round(full.height / shrink))
        else:
            given = choice.fit(WIDTH_PX, HEIGHT_PX, "sim") if choice.given else None
        self._simulator = Simulator(given.camera if given else None, self.mount)
        self.lens = given or Lens(self._simulator.camera, "the simulator")

    def truth(self) -> Callable[[float], float]:
        return lambda t: self._simulator.tour(t).yaw_deg

    def _decode(self, colour: bool) -> Generator[Frame | InputError]:
        for index in itertools.count():
            pose = self._simulator.tour(t := index / self._fps)
            yield Frame(self._simulator.render(pose), t, Tilt(pose.roll_deg, pose.pitch_deg))
