"""One camera of a bag, timed by its messages' own stamps."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.heading.angles import attitude_angles_deg, vehicle_from_camera
from ringnavd.sources.base import SAMPLED_FRAMES, STRAIGHT_AHEAD, Footage, Frame
from ringnavd.sources.deep_pixels import Counts
from ringnavd.sources.lens import HOW_TO_GIVE_A_LENS, Lens, LensChoice
from ringnavd.sources.ros import sensor_messages, topics
from ringnavd.sources.ros.containers import Container, Stored, opened
from ringnavd.sources.settings import SourceSettings
from ringnavd.sources.tilt import TiltHistory

WAIT_FOR_IMU_NS = 100_000_000  # a frame is held this long, for the IMU's next sample may be recorded after it
IMU_WARM_UP_MESSAGES = 2000  # a filter sends no orientation until it has settled


class Bag(Footage):
    kind = "bag"

    def __init__(self, path: Path, settings: SourceSettings) -> None:
        super().__init__()
        self._path, self._imu_topic, self._imu_from_vehicle = path, "", np.eye(3)
        with opened(path) as bag:
            self._topic = topics.image_topic(path, bag.topics, settings.image_topic)
            self.frame_count = bag.topics[self._topic].message_count
            first, *others = islice(bag.read([self._topic], None), 10)
            stamps_ns = [sensor_messages.stamp_ns(bag.message(stored)) for stored in (first, *others)]
            self._stamped = not others or len(set(stamps_ns)) > 1
            self.clock_start_ns = stamps_ns[0] if self._stamped else first.received_ns
            choice = LensChoice(settings, topics.raw_topic(self._topic))
            own = None if choice.given else self._own_lens(bag)
            self._examine(self._samples(bag), choice, path, own)
            self.notes.append(f"reading {self._topic} of {path}")
            if settings.imu_topic:
                self._imu_topic = topics.imu_topic(path, bag.topics, settings.imu_topic)
                self._place_imu(bag, choice.imu_from_camera, vehicle_from_camera(settings.mount or STRAIGHT_AHEAD))
        if not self._stamped:
            self.notes.append(f"{self._topic} has no time stamps: using the times at which it was recorded")
        if settings.fps:
            self.notes.append(f"{path} has its own time stamps, so --fps is not used")

    def _own_lens(self, bag: Container) -> Lens:
        topic, problem = topics.camera_info_topic(bag.topics, self._topic), "it has no camera_info"
        if topic:
            info, problem = bag.message(next(bag.read([topic], None))), f"{topic} is blank"
            try:
                if camera := sensor_messages.camera(info, topics.is_rectified(self._topic)):
                    return Lens(camera, topic)
            except InputError as error:
                problem = f"{topic} cannot be used ({error})"
        raise InputError(
            f"the lens of {self._topic} in {self._path} is not known, since {problem}: {HOW_TO_GIVE_A_LENS}"
        )

    def _samples(self, bag: Container) -> Iterator[Counts]:
        first_fault = None
        for stored in bag.read([self._topic], None):
            try:
                yield sensor_messages.picture(bag.message(stored), f"{self._topic} of {self._path}", colour=False)
                break
            except InputError as fault:
                first_fault = first_fault or fault
        else:
            raise first_fault or InputError(f"{self._path} has no messages in {self._topic}")
        for index in range(1, SAMPLED_FRAMES):
            start_ns = bag.start_ns + (bag.end_ns - bag.start_ns) * index // SAMPLED_FRAMES
            for stored in islice(bag.read([self._topic], start_ns), 1):
                with suppress(InputError):
                    yield sensor_messages.picture(bag.message(stored), self._topic, colour=False)

    def _place_imu(self, bag: Container, imu_from_camera: Floats | None, vehicle_from_camera: Floats) -> None:
        messages = map(bag.message, islice(bag.read([self._imu_topic], None), IMU_WARM_UP_MESSAGES))
        imu = next((imu for imu in messages if sensor_messages.orientation(imu) is not None), None)
        if imu is None:
            raise InputError(
                f"{self._imu_topic} of {self._path} has no orientation, only rates and accelerations: "
                "name a filter's output, such as /mavros/imu/data, or leave out --imu-topic"
            )
        axes = "as the calibration places them"
        if imu_from_camera is None and "optical" in imu.header.frame_id:  # as a depth camera's own IMU is
            imu_from_camera, axes = np.eye(3), "taken to be the camera's"
        if imu_from_camera is None:
            axes = "taken to be the vehicle's: forward, left and up"
        else:
            self._imu_from_vehicle = imu_from_camera @ vehicle_from_camera.T
        self.notes.append(f"roll and pitch come from {self._imu_topic}, whose axes are {axes}")

    def _decode(self, colour: bool) -> Generator[Frame | InputError]:
        tilts, previous_t = TiltHistory(), -np.inf
        with opened(self._path) as bag:
            for number, stored in enumerate(self._pictures(bag, tilts), start=1):
                message, name = bag.message(stored), f"frame {number} of {self._path}"
                t = self._time_s(message, stored)
                try:
                    if t < previous_t:
                        raise InputError(f"time must increase, but {name} is at {t:.3f} s, after {previous_t:.3f} s")
                    pixels = self._finished(sensor_messages.picture(message, name, colour), colour, name)
                except InputError as fault:
                    yield fault
                else:
                    yield Frame(pixels, previous_t := t, tilts.at(t))

    def _pictures(self, bag: Container, tilts: TiltHistory) -> Iterator[Stored]:
        """Each picture, once the IMU's samples round its moment have been added to `tilts`."""
        waiting: deque[Stored] = deque()
        for stored in bag.read([self._topic, self._imu_topic] if self._imu_topic else [self._topic], None):
            if stored.topic == self._topic:
                waiting.append(stored)
            elif (world_from_imu := sensor_messages.orientation(imu := bag.message(stored))) is not None:
                tilts.add(self._time_s(imu, stored), *attitude_angles_deg(world_from_imu @ self._imu_from_vehicle)[:2])
            while waiting and (not self._imu_topic or stored.received_ns - waiting[0].received_ns >= WAIT_FOR_IMU_NS):
                yield waiting.popleft()
        yield from waiting

    def _time_s(self, message: object, stored: Stored) -> float:
        return (
            (sensor_messages.stamp_ns(message) if self._stamped else stored.received_ns) - self.clock_start_ns
        ) / 1e9
