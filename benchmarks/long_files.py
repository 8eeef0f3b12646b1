"""The processor time and the peak memory of reading a flight log or a bag, for a quarter of an hour and for an hour.

    python benchmarks/long_files.py

Each log has 50 attitudes a second. Each bag has 30 small pictures and 50 IMU messages a second. A process of its own
reads each file. It needs the `logs` and `ros` extras, and takes a few minutes.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
from replay.flight_logs import WRITERS, samples
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from ringnavd.replay.logs.formats import read_log
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

LENGTHS_S = 900, 3600
BAGS = "ros1.bag", "ros2-mcap", "ros2-sqlite"


def write_log(path, length_s):
    WRITERS[path.name](path, samples(lambda t: np.outer(np.sin(t), [5, 5, 90]), 50, 0, length_s))


def write_bag(path, length_s):
    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    serialise = store.serialize_ros1 if is_ros1 else store.serialize_cdr

    def new(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    header = new("std_msgs/Header", *[0] * is_ros1, new("builtin_interfaces/Time", 0, 0), "")
    image = new("sensor_msgs/Image", header, 48, 64, "mono8", 0, 64, np.full(48 * 64, 99, np.uint8))
    rest = [np.zeros(9), new("geometry_msgs/Vector3", 0, 0, 0)] * 2
    imu = new("sensor_msgs/Imu", header, new("geometry_msgs/Quaternion", 0, 0, 0, 1), *rest, np.zeros(9))
    storage = rosbag2.StoragePlugin.MCAP if "mcap" in path.name else rosbag2.StoragePlugin.SQLITE3
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=8, storage_plugin=storage) as writer:
        topics = [
            (
                writer.add_connection(topic, one.__msgtype__, typestore=store),
                bytes(serialise(one, one.__msgtype__)),
                every,
            )
            for topic, one, every in (("/image", image, 5), ("/imu", imu, 3))
        ]
        for tick in range(150 * length_s):
            for connection, content, every in topics:
                if tick % every == 0:
                    writer.write(connection, 10**18 + tick * 10**9 // 150, content)


def read(path):
    started_s = time.process_time()
    if path.name in BAGS:
        for _ in open_footage(path, SourceSettings(fov_deg=70, imu_topic="/imu")).frames():
            pass
    else:
        read_log(path)
    return time.process_time() - started_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as apart:
        for name in sys.argv[1:] or [*WRITERS, *BAGS]:
            for length_s in LENGTHS_S:
                with tempfile.TemporaryDirectory() as folder:
                    apart.submit(
                        write_bag if name in BAGS else write_log, path := Path(folder, name), length_s
                    ).result()
                    spent_s, peak_mb = apart.submit(read, path).result()
                print(f"{name:12}{length_s // 60:3} min {spent_s:6.1f} s {peak_mb:5.0f} MB", flush=True)


if __name__ == "__main__":
    main()
