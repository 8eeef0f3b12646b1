"""Streams the messages of a bag, whatever kind it is."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mcap.reader import make_reader
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from ringnavd.errors import InputError


class Topic(NamedTuple):
    kind: str  # such as sensor_msgs/msg/Image
    message_count: int
    is_ros1: bool


class Stored(NamedTuple):
    topic: str
    received_ns: int
    content: bytes


@dataclass(frozen=True)
class Container:
    topics: dict[str, Topic]
    start_ns: int
    end_ns: int
    read: Callable[[Collection[str], int | None], Iterator[Stored]]  # these topics, from this time on

    def message(self, stored: Stored) -> Any:
        """Only standard types are read, so the bag's own definitions, which old ROS 2 bags lack, are not needed."""
        topic = self.topics[stored.topic]
        types = _types(topic.is_ros1)
        return (types.deserialize_ros1 if topic.is_ros1 else types.deserialize_cdr)(stored.content, topic.kind)


@contextmanager
def opened(path: Path) -> Iterator[Container]:
    """Whatever the libraries raise inside the block, which for a damaged file can be anything, is one InputError."""
    suffix = path.suffix.lower()
    try:
        with (_mcap if suffix == ".mcap" else _rosbag)(path) as container:
            yield container
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cure = {".bag": "rosbag reindex", ".mcap": "mcap recover"}.get(suffix, "ros2 bag reindex")
        detail = " ".join((str(error) or type(error).__name__).split())[:200].rstrip(".")
        raise InputError(
            f"cannot read {path}: it is not a ROS bag, or it is damaged or cut short ({detail}). "
            f"`{cure}` mends a recording that was interrupted"
        ) from None


@contextmanager
def _rosbag(path: Path) -> Iterator[Container]:
    is_ros1 = path.is_file() and path.suffix.lower() == ".bag"
    reader: Any = rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(path)

    def read(topics: Collection[str], start_ns: int | None) -> Iterator[Stored]:
        connections = [connection for connection in reader.connections if connection.topic in topics]
        for connection, received_ns, content in reader.messages(connections, start_ns):
            yield Stored(connection.topic, received_ns, content)

    with reader:
        topics = {name: Topic(info.msgtype or "", info.msgcount, is_ros1) for name, info in reader.topics.items()}
        yield Container(topics, reader.start_time, reader.end_time, read)


@contextmanager
def _mcap(path: Path) -> Iterator[Container]:
    """rosbags reads only the MCAP files of ROS 2, and Foxglove's tools also put ROS 1 messages in them."""
    with path.open("rb") as file:
        reader = make_reader(file)
        summary = reader.get_summary()
        if not (summary and summary.statistics):
            raise ValueError("it has no summary")

        def read(topics: Collection[str], start_ns: int | None) -> Iterator[Stored]:
            # With an index, only the order of time is streamed. Without one, only the order of the file is.
            messages = reader.iter_messages(topics, starting_at=start_ns, log_time_order=bool(summary.chunk_indexes))
            return (Stored(channel.topic, message.log_time, message.data) for _, channel, message in messages)

        topics: dict[str, Topic] = {}
        for channel in summary.channels.values():
            if channel.message_encoding in ("cdr", "ros1") and (schema := summary.schemas.get(channel.schema_id)):
                package, _, name = schema.name.replace("/msg/", "/").partition("/")
                count = summary.statistics.channel_message_counts.get(channel.id, 0)
                count += topics[channel.topic].message_count if channel.topic in topics else 0
                topics[channel.topic] = Topic(f"{package}/msg/{name}", count, channel.message_encoding == "ros1")
            else:
                topics.setdefault(channel.topic, Topic(channel.message_encoding, 0, False))
        yield Container(topics, summary.statistics.message_start_time, summary.statistics.message_end_time, read)


@cache
def _types(is_ros1: bool) -> Any:
    return get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
