"""Which of a bag's topics to read."""

from collections.abc import Mapping
from pathlib import Path

from ringnavd.errors import InputError
from ringnavd.sources.ros.containers import Topic
from ringnavd.sources.ros.sensor_messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, IMU

MOST_NAMED = 12


def image_topic(path: Path, topics: Mapping[str, Topic], wanted: str | None) -> str:
    names = _of_kind(topics, IMAGE, COMPRESSED_IMAGE)
    if not names:
        raise InputError(f"{path} has no ROS Image or CompressedImage messages. Its topics: {_listed(sorted(topics))}")
    if wanted:
        return _named(path, names, wanted, "pictures")
    # A depth map is not a camera, and one camera's pictures are often recorded both raw and compressed.
    cameras = [
        name for name in names if not _is_depth(name) and (raw_topic(name) == name or raw_topic(name) not in names)
    ]
    if len(cameras) != 1:
        raise InputError(f"{path} has pictures in {_listed(cameras or names)}: choose one with --topic")
    return cameras[0]


def imu_topic(path: Path, topics: Mapping[str, Topic], wanted: str) -> str:
    return _named(path, _of_kind(topics, IMU), wanted, "Imu messages")


def camera_info_topic(topics: Mapping[str, Topic], images: str) -> str | None:
    """ROS puts it beside the pictures. One that is elsewhere may be another camera's, unless there is only one."""
    infos = _of_kind(topics, CAMERA_INFO)
    for place in (raw_topic(images), raw_topic(images).rpartition("/")[0]):
        if (name := f"{place}/camera_info") in infos:
            return name
    cameras = {raw_topic(name) for name in _of_kind(topics, IMAGE, COMPRESSED_IMAGE)}
    return infos[0] if len(infos) == len(cameras) == 1 and not _is_depth(infos[0]) else None


def is_rectified(images: str) -> bool:
    return "rect" in raw_topic(images).rpartition("/")[2].split("_")


def raw_topic(images: str) -> str:
    return images.removesuffix("/compressed")


def _is_depth(name: str) -> bool:
    return name.endswith("/compressedDepth") or any("depth" in part.split("_") for part in name.split("/")[-3:])


def _of_kind(topics: Mapping[str, Topic], *kinds: str) -> list[str]:
    return sorted(name for name, topic in topics.items() if topic.kind in kinds and topic.message_count)


def _named(path: Path, names: list[str], wanted: str, what: str) -> str:
    for name in names:
        if name.lstrip("/") == wanted.lstrip("/"):
            return name
    raise InputError(f"{path} has no {what} in {wanted}. The topics that have some: {_listed(names)}")


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + (", ..." if len(names) > MOST_NAMED else "") or "none"
