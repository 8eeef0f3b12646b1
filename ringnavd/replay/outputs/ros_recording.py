"""An MCAP file of standard ROS 2 messages, for Foxglove, PlotJuggler and `ros2 bag play`."""

import io
import math
from typing import IO, Any

import numpy as np
from mcap.writer import Writer
from PIL import Image
from rosbags.typesys import Stores, get_typestore

from ringnavd.errors import InputError
from ringnavd.heading.angles import vehicle_from_camera
from ringnavd.heading.estimate import State
from ringnavd.replay.steps import Replay, Step
from ringnavd.sources.attitudes import matrix_quaternion
from ringnavd.version import VERSION

WORLD, VEHICLE, CAMERA = "odom", "base_link", "camera_optical"
LONGEST_SIDE_PX = 1280
UNKNOWN_VARIANCE = 1e6


class RosOutput:
    def __init__(self, file: IO[bytes], replay: Replay) -> None:
        self._replay, self._types = replay, get_typestore(Stores.ROS2_HUMBLE)
        self._writer = Writer(file)
        self._schemas: dict[str, int] = {}
        self._channels: dict[str, int] = {}
        self._now_ns, self._previous_t = 0, math.nan
        camera = replay.footage.lens.camera
        shrink = max(1.0, max(camera.width, camera.height) / LONGEST_SIDE_PX)
        self._camera = camera.resized(round(camera.width / shrink), round(camera.height / shrink))

    def add(self, step: Step) -> None:
        estimate, self._now_ns = step.estimate, self._replay.footage.clock_ns(step.estimate.t)
        if not 0 <= self._now_ns < 2**31 * 10**9:
            raise InputError(f"a ROS message cannot hold a time of {self._now_ns / 1e9:g} s: it must be from 0 to 2^31")
        if not self._channels:
            self._writer.start(profile="ros2", library=f"ringnavd {VERSION}")
        self._send("/ringnavd/imu", self._imu(step))
        self._send("/ringnavd/state", self._new("std_msgs/msg/String", str(estimate.state)))
        self._send("/ringnavd/epoch", self._new("std_msgs/msg/UInt32", estimate.epoch))
        self._send("/ringnavd/north_set", self._new("std_msgs/msg/Bool", estimate.north_set))
        numbers = {name: getattr(estimate, name) for name in ("yaw_deg", "heading_deg", "sigma_deg")}
        numbers[f"{self._replay.reference_name}_yaw_deg"] = step.reference_yaw_deg
        for name, value in (numbers | {"log_heading_deg": step.log_heading_deg}).items():
            if value is not None:
                self._send(f"/ringnavd/{name}", self._new("std_msgs/msg/Float64", value))
        self._send("/ringnavd/camera/image/compressed", self._picture(estimate.t))
        self._send("/ringnavd/camera/camera_info", self._camera_info())
        transforms = [self._transform(VEHICLE, CAMERA, vehicle_from_camera(self._replay.footage.mount))]
        if step.has_yaw:
            transforms.append(self._transform(WORLD, VEHICLE, step.world_from_vehicle))
        self._send("/tf", self._new("tf2_msgs/msg/TFMessage", transforms))
        self._previous_t = estimate.t

    def close(self) -> None:
        if self._channels:
            self._writer.finish()  # type: ignore[no-untyped-call]

    def _imu(self, step: Step) -> Any:
        """By ROS's rule, a covariance that begins with -1 marks a value that is not there."""
        estimate = step.estimate
        sigmas_deg = [step.tilt.sigma_deg, step.tilt.sigma_deg, estimate.sigma_deg]
        # A covariance of zeros would mean that it is not known.
        orientation = np.diag(np.radians(np.maximum(sigmas_deg, 1e-3)) ** 2).ravel()
        rate, absent = np.diag([UNKNOWN_VARIANCE] * 3).ravel(), np.array([-1.0] + [0] * 8)
        if not step.has_yaw:
            orientation[0] = -1
        if estimate.state is State.TRACKING and estimate.t > self._previous_t:
            rate[8] = math.radians(estimate.turn_sigma_deg / (estimate.t - self._previous_t)) ** 2
        else:
            rate = absent
        return self._new(
            "sensor_msgs/msg/Imu",
            self._header(VEHICLE),
            self._quaternion(step.world_from_vehicle),
            orientation,
            self._vector(math.radians(estimate.rate_dps)),
            rate,
            self._vector(),
            absent,
        )

    def _picture(self, t: float) -> Any:
        picture = Image.fromarray(self._replay.colour_pixels(t)).resize((self._camera.width, self._camera.height))
        picture.save(jpeg := io.BytesIO(), "JPEG", quality=85)
        content = np.frombuffer(jpeg.getvalue(), np.uint8)
        return self._new("sensor_msgs/msg/CompressedImage", self._header(CAMERA), "jpeg", content)

    def _camera_info(self) -> Any:
        camera = self._camera
        projection = np.array([[camera.fx, 0, camera.cx, 0], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]])
        return self._new(
            "sensor_msgs/msg/CameraInfo",
            self._header(CAMERA),
            height=camera.height,
            width=camera.width,
            distortion_model=camera.distortion_model,
            d=np.array(camera.coefficients),
            k=projection[:, :3].flatten(),
            r=np.eye(3).ravel(),
            p=projection.ravel(),
            binning_x=0,
            binning_y=0,
            roi=self._new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False),
        )

    def _transform(self, parent: str, child: str, parent_from_child: Any) -> Any:
        transform = self._new("geometry_msgs/msg/Transform", self._vector(), self._quaternion(parent_from_child))
        return self._new("geometry_msgs/msg/TransformStamped", self._header(parent), child, transform)

    def _quaternion(self, rotation: Any) -> Any:
        w, x, y, z = matrix_quaternion(rotation).tolist()
        return self._new("geometry_msgs/msg/Quaternion", x, y, z, w)

    def _vector(self, z: float = 0.0) -> Any:
        return self._new("geometry_msgs/msg/Vector3", 0.0, 0.0, z)

    def _header(self, frame_id: str) -> Any:
        stamp = self._new("builtin_interfaces/msg/Time", *divmod(self._now_ns, 10**9))
        return self._new("std_msgs/msg/Header", stamp, frame_id)

    def _new(self, kind: str, *fields: Any, **named_fields: Any) -> Any:
        return self._types.types[kind](*fields, **named_fields)

    def _send(self, topic: str, message: Any) -> None:
        kind = message.__msgtype__
        if kind not in self._schemas:
            definition = self._types.generate_msgdef(kind, ros_version=2)[0]
            self._schemas[kind] = self._writer.register_schema(kind, "ros2msg", definition.encode())
        if topic not in self._channels:
            qos = {"offered_qos_profiles": ""}  # rosbag2 looks this up in every channel
            self._channels[topic] = self._writer.register_channel(topic, "cdr", self._schemas[kind], qos)
        content = bytes(self._types.serialize_cdr(message, kind))
        self._writer.add_message(self._channels[topic], self._now_ns, content, self._now_ns)
