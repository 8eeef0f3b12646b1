"""Stands in for picamera2 on a Pi, with the traps that libcamera's virtual camera does not have.

The test steers it through the JSON file that FAKE_PI names, and reads what it was asked in FAKE_PI.calls.
"""

import json
import os
import threading
import time
from collections import deque
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from ringnavd.heading.lens.camera import Camera
from ringnavd.simulation.simulator import Simulator

SENSORS = {  # the array, and each mode with the width of the array that it sees
    "imx219": ((3280, 2464), {(640, 480): 1280, (1640, 1232): 3280}),
    "imx708": ((4608, 2592), {(1536, 864): 3072, (2304, 1296): 4608}),
    "imx477": ((4056, 3040), {(1332, 990): 2664, (2028, 1520): 4056}),
}
OTHER_SENSOR = ((1280, 800), {(640, 400): 640, (1280, 800): 1280})
SHORTEST_FRAME_US = 23894


def world():
    return json.loads(Path(os.environ["FAKE_PI"]).read_text())


def note(call, **details):
    with Path(os.environ["FAKE_PI"] + ".calls").open("a") as file:
        file.write(json.dumps({"call": call, **details}) + "\n")


if "import_error" in world():
    raise ValueError(world()["import_error"])


class Request:
    def __init__(self, camera, array, metadata):
        self._camera, self.buffer, self._metadata = camera, array.copy(), metadata

    def get_metadata(self):
        return self._metadata

    def release(self):
        self._camera.held -= 1
        self.buffer[:] = 0  # the camera has it again


class MappedArray(AbstractContextManager):
    def __init__(self, request, stream, reshape=True, write=True):
        self.array = request.buffer

    def __exit__(self, *_):
        self.array = None


class CameraManager:
    """It lists the cameras once, when it is first asked."""

    listed = None

    def reset(self):
        self.listed = None


class Picamera2:
    _cm = CameraManager()

    @classmethod
    def global_camera_info(cls):
        if cls._cm.listed is None:
            cls._cm.listed = [] if world().get("fault") == "missing" else [{"Num": 0}]
        return cls._cm.listed

    def __init__(self, camera_num=0):
        note("open")
        reader, self.notifyme_w = os.pipe()
        os.close(reader)
        if world().get("fault") == "busy":
            raise RuntimeError("Camera __init__ sequence did not complete.")
        model = world().get("model", "imx219")
        self.sensor_resolution, self._modes = SENSORS.get(model[:6], OTHER_SENSOR)
        self.camera_properties = {"Model": model}
        self.camera_controls = {
            "FrameDurationLimits": (SHORTEST_FRAME_US, 10**7, None),
            "ExposureTime": (75, 10**7, 20000),
            "AnalogueGain": (1.0, 10.7, 1.0),
            "AeExposureMode": (0, 3, 0),
            "NoiseReductionMode": (0, 4, 0),
        } | ({"AfMode": (0, 2, 0), "LensPosition": (0.0, 32.0, 1.0)} if model.startswith("imx708") else {})
        self.held, self._timed_out, self._controls = 0, False, {"FrameDurationLimits": (33333, 33333)}

    @property
    def sensor_modes(self):
        raise MemoryError("listing the modes allocates buffers for each")

    def create_video_configuration(self, **options):
        return options

    def configure(self, config):
        note("configure", **config)
        self._config, (width, height) = config, config["main"]["size"]
        wanted = config.get("sensor", {}).get("output_size", (width, height))
        seen_width = world().get("seen_width", self._modes[min(self._modes, key=lambda mode: abs(mode[0] - wanted[0]))])
        array_width, array_height = self.sensor_resolution
        crop_height = min(seen_width * array_height // array_width, seen_width * height // width)
        crop_width = crop_height * width // height
        self._crop = ((array_width - crop_width) // 2, (array_height - crop_height) // 2, crop_width, crop_height)
        self._buffers = deque(maxlen=config["buffer_count"])
        self._simulator = Simulator(Camera.from_fov(width, height, 62.2))

    def camera_configuration(self):
        return self._config

    def set_controls(self, controls):
        if unknown := controls.keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {unknown} is not advertised by libcamera")
        note("set_controls", **controls)
        self._controls |= controls

    def start(self):
        self._started_ns = time.monotonic_ns()

    def capture_request(self, wait=None):
        if world().get("fault") == "hung" or self.held >= self._config["buffer_count"]:
            note("timeout", wait=wait)
            threading.Event().wait(wait)
            self._timed_out = True
            raise TimeoutError
        period_ns = self._controls["FrameDurationLimits"][0] * 1000
        time.sleep(-(time.monotonic_ns() - self._started_ns) % period_ns / 1e9)
        elapsed_ns = (time.monotonic_ns() - self._started_ns) // period_ns * period_ns
        needed_us = world().get("exposure_needed_us", 2000)
        exposure_us = self._controls.get("ExposureTime") or min(needed_us, period_ns // 1000)
        metadata = {
            "SensorTimestamp": self._started_ns + elapsed_ns,
            "ExposureTime": exposure_us,
            "AnalogueGain": max(1.0, needed_us / exposure_us),
            "ScalerCrop": self._crop,
        }
        note("frame", **metadata)
        time.sleep(max(0, self._started_ns + elapsed_ns + SHORTEST_FRAME_US * 1000 - time.monotonic_ns()) / 1e9)
        self.held += 1
        if world().get("fault") == "stale":
            self._buffers.rotate(-1)
        else:
            self._buffers.append(self._padded(self._simulator.render(self._simulator.tour(elapsed_ns / 1e9))))
        return Request(self, self._buffers[-1], metadata)

    def _padded(self, grey):
        if self._config["main"]["format"] == "BGR888":
            return np.dstack([grey] * 3)
        height, width = grey.shape
        array = np.full((height * 3 // 2, width + -width % 64), 255, np.uint8)
        array[:height, :width] = np.minimum(grey, 254)
        return array

    def cancel_all_and_flush(self):
        self._timed_out = False

    def stop(self):
        if self._timed_out:
            threading.Event().wait()

    def close(self):
        note("close")
        os.close(self.notifyme_w)
