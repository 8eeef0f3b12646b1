"""ROS bags, as rosbags and mcap write them."""

import io
import random
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rosbags")
pytest.importorskip("mcap")

from mcap.writer import Writer as McapWriter
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from sources.films import assert_same_pictures

from ringnavd import Camera, InputError
from ringnavd.heading.angles import attitude_matrix, vehicle_from_camera
from ringnavd.sources import open_footage
from ringnavd.sources.attitudes import matrix_quaternion
from ringnavd.sources.settings import SourceSettings

START_NS, PERIOD_NS = 1_700_000_000_123_456_789, 40_000_000
LENS = Camera(320, 240, 230.0, 231.0, 161.0, 118.0, coefficients=(-0.1, 0.01))
ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_HUMBLE)


class Bag:
    def __init__(self, path):
        self.path, self._is_ros1, self._messages = path, "ros1" in path.name, []
        self._types = ROS1 if self._is_ros1 else ROS2

    def _new(self, kind, *fields):
        return self._types.types[kind.replace("/", "/msg/")](*fields)

    def _add(self, topic, kind, periods, *fields, frame_id="", stamped=True, delay_ns=5_000_000):
        stamp_ns = START_NS + round(periods * PERIOD_NS)
        stamp = self._new("builtin_interfaces/Time", *divmod(stamp_ns * stamped, 10**9))
        header = self._new("std_msgs/Header", *[0] * self._is_ros1, stamp, frame_id)
        self._messages.append((stamp_ns + delay_ns, topic, self._new(f"sensor_msgs/{kind}", header, *fields)))
        return self

    def raw(self, topic, pictures, encoding="mono8", **options):
        for index, pixels in enumerate(pictures):
            rows = np.pad(np.ascontiguousarray(pixels).reshape(240, -1).view(np.uint8), [(0, 0), (0, 4)])
            fields = 240, 320, encoding, int(pixels.dtype.byteorder == ">"), rows.shape[1], rows.ravel()
            self._add(topic, "Image", index, *fields, delay_ns=5_000_000 + 3_000_000 * (index % 2), **options)
        return self

    def compressed(self, topic, pictures):
        for index, pixels in enumerate(pictures):
            Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=0)
            self._add(
                topic, "CompressedImage", index, "mono8; png compressed", np.frombuffer(file.getvalue(), np.uint8)
            )
        return self

    def info(self, topic, fx=230.0):
        matrix = np.array([fx, 0, 161, 0, 231, 118, 0, 0, 1])
        rectified = np.array([200.0, 0, 160, 0, 0, 200, 120, 0, 0, 0, 1, 0])
        roi = self._new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        lens = "plumb_bob", np.array(LENS.coefficients), matrix, np.eye(3).ravel(), rectified
        return self._add(topic, "CameraInfo", 0, 240, 320, *lens, 0, 0, roi)

    def imu(self, topic, attitude_at, **options):
        for periods in np.arange(-0.7, 4, 0.5):
            w, x, y, z = matrix_quaternion(attitude_at(periods)) if attitude_at else (0, 0, 0, 0)
            rest = [np.zeros(9), self._new("geometry_msgs/Vector3", 0, 0, 0)] * 2
            self._add(
                topic, "Imu", periods, self._new("geometry_msgs/Quaternion", x, y, z, w), *rest, np.zeros(9), **options
            )
        return self

    def write(self):
        serialise = self._types.serialize_ros1 if self._is_ros1 else self._types.serialize_cdr
        kinds = {topic: message.__msgtype__ for _, topic, message in self._messages}
        messages = sorted((at, topic, bytes(serialise(one, one.__msgtype__))) for at, topic, one in self._messages)
        if self.path.name == "ros1.mcap":
            (writer := McapWriter(str(self.path))).start("ros1")
            schemas = {
                topic: writer.register_schema(kind.replace("/msg", ""), "ros1msg", b"") for topic, kind in kinds.items()
            }
            channels = {topic: writer.register_channel(topic, "ros1", schema) for topic, schema in schemas.items()}
            for at_ns, topic, content in messages:
                writer.add_message(channels[topic], at_ns, content, at_ns)
            writer.finish()
            return self.path
        storage = rosbag2.StoragePlugin.MCAP if "mcap" in self.path.name else rosbag2.StoragePlugin.SQLITE3
        with (
            rosbag1.Writer(self.path)
            if self._is_ros1
            else rosbag2.Writer(self.path, version=8, storage_plugin=storage) as writer
        ):
            connections = {
                topic: writer.add_connection(topic, kind, typestore=self._types) for topic, kind in kinds.items()
            }
            for at_ns, topic, content in messages:
                writer.write(connections[topic], at_ns, content)
        return self.path


@pytest.fixture
def bag(tmp_path):
    return Bag(tmp_path / "ros1.bag")


@pytest.fixture
def three(originals):
    return originals[:3]


def opened(path, **settings):
    return open_footage(path, SourceSettings(**settings))


@pytest.mark.parametrize(
    "name", ["ros1.bag", "ros1.mcap", "db", "db/db.db3", "db/metadata.yaml", "mcap", "mcap/mcap.mcap"]
)
def test_each_kind_of_bag_gives_its_pictures_times_and_lens(tmp_path, three, name):
    Bag(tmp_path / name.split("/")[0]).compressed("/cam/image_raw/compressed", three).info("/cam/camera_info").write()
    footage = opened(tmp_path / name)
    assert_same_pictures(frames := list(footage.frames()), three)
    assert [footage.clock_ns(frame.t) for frame in frames] == [START_NS + index * PERIOD_NS for index in range(3)]
    assert (footage.lens.camera, footage.frame_count) == (LENS, 3)


@pytest.mark.parametrize(
    ("encoding", "encode", "within"),
    [
        ("mono8", lambda grey: grey, 0),
        ("8UC1", lambda grey: grey, 0),
        ("mono16", lambda grey: (grey.astype(np.uint16) << 4).astype(">u2"), 0),
        ("16UC1", lambda grey: grey.astype(np.uint16) << 8, 0),
        ("rgb8", lambda grey: np.dstack([grey] * 3), 0),
        ("bgra8", lambda grey: np.dstack([grey] * 3 + [0 * grey]), 0),
        ("yuv422", lambda grey: np.dstack([0 * grey, grey]), 0),
        ("yuv422_yuy2", lambda grey: np.dstack([grey, 0 * grey]), 0),
        (
            "bayer_rggb8",
            lambda grey: (grey * np.tile([[1.1, 1.05], [1.05, 0.8]], (120, 160))).clip(0, 255).astype(np.uint8),
            4,
        ),
    ],
)
def test_each_raw_encoding_gives_the_picture(bag, three, encoding, encode, within):
    footage = opened(bag.raw("/image", map(encode, three), encoding).write(), fov_deg=70)
    assert_same_pictures(list(footage.frames()), three, within)


def test_blue_and_red_keep_their_places(bag, three):
    rgb = np.dstack([three[0], three[1], 255 - three[2]])
    assert_same_pictures(
        list(opened(bag.raw("/image", [rgb[..., ::-1]], "bgr8").write(), fov_deg=70).frames(True)), [rgb]
    )


def test_several_cameras_are_named_and_each_has_its_own_lens(bag, originals):
    bag.raw("/left/image_raw", originals[:2]).compressed("/left/image_raw/compressed", originals[:2]).info(
        "/left/camera_info"
    )
    bag.raw("/right/image_raw", originals[5:7]).raw("/right/image_rect", originals[5:7]).info(
        "/right/camera_info", 240.0
    )
    path = bag.raw("/depth/image_raw", originals[:1]).write()
    with pytest.raises(
        InputError, match="in /left/image_raw, /right/image_raw, /right/image_rect: choose one with --topic"
    ):
        opened(path)
    right = opened(path, image_topic="right/image_raw")
    assert_same_pictures(list(right.frames()), originals[5:7])
    assert right.lens.camera == replace(LENS, fx=240)
    assert opened(path, image_topic="/right/image_rect").lens.camera == Camera(320, 240, 200, 200, 160, 120)
    with pytest.raises(InputError, match=r"no camera_info.*--fov"):
        opened(path, image_topic="/depth/image_raw")


@pytest.mark.parametrize("frame_id", ["base_link", "camera_imu_optical_frame"])
def test_an_imu_gives_each_frame_the_tilt_of_its_moment_on_request(bag, three, frame_id):
    imu_axes = vehicle_from_camera((0, 0, 0)) if "optical" in frame_id else np.eye(3)
    bag.imu("/imu", lambda at: attitude_matrix(4 * at, 10 - at, 100) @ imu_axes, frame_id=frame_id, delay_ns=30_000_000)
    path = bag.raw("/image", three).write()
    assert next(opened(path, fov_deg=70).frames()).tilt is None
    tilts = [frame.tilt for frame in opened(path, fov_deg=70, imu_topic="/imu").frames()]
    np.testing.assert_allclose(tilts, [(0, 10), (4, 9), (8, 8)], atol=1e-4)


def test_pictures_with_no_stamps_are_timed_as_they_were_recorded(bag, three):
    footage = opened(bag.raw("/image", three, stamped=False).write(), fov_deg=70)
    assert [frame.t for frame in footage.frames()] == [0, 0.043, 0.08] and "no time stamps" in footage.notes[-1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"image_topic": "/image"}, "/camera_info is blank: give .* --fov"),
        ({"image_topic": "/other"}, "no pictures in /other. .*: /float, /image"),
        ({"image_topic": "/float", "fov_deg": 70}, "encoding '32fc1'"),
        ({"image_topic": "/image", "fov_deg": 70, "imu_topic": "/imu"}, "no orientation"),
        ({"image_topic": "/image", "fov_deg": 70, "imu_topic": "/gyro"}, "no Imu messages in /gyro. .*: /imu"),
    ],
)
def test_what_a_bag_lacks_is_named(bag, three, settings, message):
    path = bag.raw("/image", three).raw("/float", three, "32FC1").info("/camera_info", 0.0).imu("/imu", None).write()
    with pytest.raises(InputError, match=message):
        opened(path, **settings)


@pytest.mark.parametrize("name", ["ros1.bag", "db/db.db3", "mcap/mcap.mcap"])
def test_a_truncated_foreign_or_mangled_bag_gets_one_message(tmp_path, three, name):
    Bag(tmp_path / name.split("/")[0]).raw("/image", three[:2]).write()
    rng, clean = random.Random(name), (path := tmp_path / name).read_bytes()
    for content in (clean[: len(clean) // 2], b"", b"a shopping list\n" * 99):
        path.write_bytes(content)
        with pytest.raises(
            InputError, match=r"^cannot read [^\n]* not a ROS bag, or it is damaged or cut short[^\n]*$"
        ):
            list(opened(path, fov_deg=70).frames())
    for _ in range(25):
        at = rng.choice([rng.randrange(4400), len(clean) - 4 - rng.randrange(2500)])
        path.write_bytes(clean[:at] + rng.randbytes(4) + clean[at + 4 :])
        with suppress(InputError):
            assert all(frame.pixels.shape == (240, 320) for frame in opened(path, fov_deg=70).frames())


def test_the_daemon_does_not_load_the_libraries_for_bags_and_logs_unasked(recording):
    script = f"""
import sys
import ringnavd.daemon.service
from ringnavd.sources import open_source, settings
open_source(settings.SourceSettings(source={str(recording)!r}))
sys.exit(" ".join({{"rosbags", "mcap", "pyulog", "pymavlink", "av"}} & sys.modules.keys()) or None)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
