"""The Raspberry Pi camera, through picamera2."""

import gc
import os
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import numpy as np

from ringnavd.errors import InputError
from ringnavd.sources.base import Capture, Frame, NoCameraError
from ringnavd.sources.lens import Lens, LensChoice
from ringnavd.sources.live import frame_timeout_s
from ringnavd.sources.sensors import GLOBAL_SHUTTERS, SENSORS, Crop, Sensor, Size, frame_size
from ringnavd.sources.settings import DEFAULT_FPS, SourceSettings

BUFFER_COUNT = 4
FIRST_FRAME_TIMEOUT_S = 3.0
EXPOSURE_SETTLE_S = 1.0
AUTOMATIC = 0

CABLE = "check that the ribbon cable is short, undamaged, and fully home at both ends"


class ExposureCap:
    """libcamera has no limit on exposure but the frame time, and a fixed exposure would burn out in sunlight.

    So exposure is automatic until it passes the cap, and is then held there until the gain is back at its lowest.
    """

    def __init__(self, camera: Any, cap_us: int) -> None:
        self._camera, self._cap_us = camera, cap_us
        self._lowest_gain = camera.camera_controls.get("AnalogueGain", [1.0])[0]
        self._held_since_s: float | None = None

    def follow(self, metadata: dict[str, Any], t: float) -> None:
        if self._held_since_s is None:
            if metadata.get("ExposureTime", 0) > self._cap_us:
                self._camera.set_controls({"ExposureTime": self._cap_us})
                self._held_since_s = t
        elif (
            t - self._held_since_s > EXPOSURE_SETTLE_S and metadata.get("AnalogueGain", 1e9) < 1.05 * self._lowest_gain
        ):
            self._camera.set_controls({"ExposureTime": AUTOMATIC})
            self._held_since_s = None


class PiCamera:
    def __init__(self, settings: SourceSettings) -> None:
        self._options, self._fps = settings.picamera, settings.fps or DEFAULT_FPS
        self._timeout_s = frame_timeout_s(settings)
        self._choice = LensChoice(settings)
        self._left_garbage = self._was_missing = False

    def connect(self, colour: bool) -> Generator[Capture]:
        picamera2, libcamera = _libraries()
        if self._left_garbage:  # a closed Picamera2 holds files and buffers until its cycles are collected
            gc.collect()
        self._left_garbage = False
        camera = self._acquire(picamera2)
        self._left_garbage = True
        try:
            model = str(camera.camera_properties.get("Model", "unnamed"))
            sensor = SENSORS.get(model.removesuffix("_noir"))
            if not (sensor and sensor.focal_px(self._options.focal_length_mm)):
                self._choice.require(f"this {model} camera")
            size = self._configure(camera, libcamera, sensor, colour)
            camera.start()
            yield from self._captures(picamera2, camera, model, sensor, size)
        except TimeoutError:
            raise NoCameraError(f"the camera stopped delivering frames: {CABLE}") from None
        finally:
            camera.cancel_all_and_flush()  # after a timeout, stop() blocks without this
            try:
                camera.stop()
            finally:
                camera.close()

    def _acquire(self, picamera2: Any) -> Any:
        if self._was_missing:  # picamera2 keeps the list from its first look, and has no public way to renew it
            picamera2.Picamera2._cm.reset()
        count = len(picamera2.Picamera2.global_camera_info())
        self._was_missing = self._options.index >= count
        if not count:
            raise NoCameraError(f"no camera was found: with the power off, {CABLE}")
        if self._options.index >= count:
            raise NoCameraError(f"picamera.index is {self._options.index}, and the cameras are 0 to {count - 1}")
        # A Picamera2 that fails to open leaks a pipe, and we retry for ever, so keep hold of the failed one.
        camera = picamera2.Picamera2.__new__(picamera2.Picamera2)
        try:
            camera.__init__(self._options.index)
        except (RuntimeError, IndexError) as error:
            with suppress(AttributeError):
                os.close(camera.notifyme_w)
            raise NoCameraError(
                f"the camera is probably in use by another program, such as rpicam-vid or a second ringnavd "
                f"({error.__cause__ or error})"
            ) from None
        return camera

    def _configure(self, camera: Any, libcamera: Any, sensor: Sensor | None, colour: bool) -> Size:
        # Reading `sensor_modes` would allocate buffers for every mode, which a Zero 2 W has no memory for.
        if sensor:
            array_px, mode = sensor.array_px, {"output_size": sensor.mode_px, "bit_depth": sensor.bit_depth}
        else:
            array_px = camera.sensor_resolution
            mode = {"output_size": tuple(array_px)}  # the only mode that is sure to see everything
        camera.configure(
            camera.create_video_configuration(
                main={"format": "BGR888" if colour else "YUV420", "size": frame_size(array_px)},  # BGR888 is R, G, B
                sensor=mode,
                raw=None,  # or megabytes that we never read are synchronised with the cache at every frame
                colour_space=libcamera.ColorSpace.Sycc(),  # Y from 0 to 255
                buffer_count=BUFFER_COUNT,
            )
        )
        available = camera.camera_controls
        period_us = round(1e6 / self._fps)
        if period_us < (shortest_us := _shortest_frame_us(camera)):
            raise InputError(
                f"this camera gives at most {1e6 // shortest_us:g} frames a second in full view: lower fps"
            )
        controls = libcamera.controls
        wanted = {
            "FrameDurationLimits": (period_us, period_us),
            "AeExposureMode": controls.AeExposureModeEnum.Short,
            "AfMode": controls.AfModeEnum.Manual,  # focusing changes the scale of the picture
            "LensPosition": self._options.lens_position,
            "NoiseReductionMode": controls.draft.NoiseReductionModeEnum.Minimal,
        }
        camera.set_controls({name: value for name, value in wanted.items() if name in available})
        width, height = camera.camera_configuration()["main"]["size"]
        return width, height

    def _captures(
        self, picamera2: Any, camera: Any, model: str, sensor: Sensor | None, size: Size
    ) -> Generator[Capture]:
        exposure = ExposureCap(camera, round(self._options.max_exposure_ms * 1000))
        timeout_s = max(FIRST_FRAME_TIMEOUT_S, self._timeout_s)
        # A sensor at its fastest does little but read its rows, so that frame time is how long they take.
        rows_us = 0 if model.partition("_")[0] in GLOBAL_SHUTTERS else _shortest_frame_us(camera)
        lens, crop, previous_ns = None, None, None
        while True:
            request = camera.capture_request(wait=timeout_s)
            try:
                metadata = request.get_metadata()
                with picamera2.MappedArray(request, "main", write=False) as mapped:
                    pixels = mapped.array[: size[1], : size[0]].copy()  # without the padding or the colour planes
            finally:
                request.release()
            if lens is None or metadata.get("ScalerCrop") != crop:
                crop = metadata.get("ScalerCrop")
                lens = self._lens(model, sensor, crop, size)
            readout_ns = metadata["SensorTimestamp"]
            # The stamp is the end of the top row's exposure, and we want the middle of the middle row's.
            t = readout_ns / 1e9 + (rows_us - metadata.get("ExposureTime", 0)) / 2e6
            dropped = max(0, round((readout_ns - previous_ns) / 1e9 * self._fps) - 1) if previous_ns else 0
            exposure.follow(metadata, t)
            # The sensor's clock is the time since boot, which on a Pi, never suspended, is time.monotonic().
            captured_s = min(t, time.monotonic())
            yield Capture(Frame(pixels, t), lens, captured_s, dropped)
            timeout_s, previous_ns = self._timeout_s, readout_ns

    def _lens(self, model: str, sensor: Sensor | None, crop: Crop | None, size: Size) -> Lens:
        focal_px = sensor.focal_px(self._options.focal_length_mm) if sensor else None
        if self._choice.given or not (sensor and focal_px):
            return self._choice.fit(*size, f"this {model} camera")
        return Lens(sensor.camera(focal_px, crop or (0, 0, *sensor.array_px), size), f"the {model}'s specification")


def _shortest_frame_us(camera: Any) -> int:
    return int(camera.camera_controls.get("FrameDurationLimits", [0])[0])


def _libraries() -> tuple[Any, Any]:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:WARN")
    try:
        import libcamera
        import picamera2
    except (ImportError, ValueError) as error:
        if "numpy" in str(error).lower():
            raise NoCameraError(
                f"picamera2 was not built for numpy {np.__version__}: run `pip uninstall numpy` in ringnavd's "
                f"environment, so that the system's numpy is used ({error})"
            ) from None
        raise NoCameraError(
            "picamera2 cannot be imported: run `sudo apt install --no-install-recommends python3-picamera2`, "
            f"and make the venv with --system-site-packages ({error})"
        ) from None
    return picamera2, libcamera
