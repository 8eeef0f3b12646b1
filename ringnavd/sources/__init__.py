"""Where frames come from. Each kind is imported only when it is used, to keep the daemon small."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ringnavd.common.extras import require_extra
from ringnavd.errors import InputError
from ringnavd.sources.address import STREAM_SCHEMES, URL, VIDEO_DEVICE_PREFIXES, is_session_file, without_secrets

if TYPE_CHECKING:
    from ringnavd.sources.base import Footage, Source
    from ringnavd.sources.settings import SourceSettings

KINDS = "--source takes sim, picamera, deck, a path, /dev/video0 or a stream's URL"
BAG_SUFFIXES = (".bag", ".mcap", ".db3")
LOG_SUFFIXES = (".tlog", ".ulg")


def open_source(settings: "SourceSettings") -> "Source":
    """What `settings.source` names, in real time. A camera is not touched until the source is started."""
    from ringnavd.sources.live import LiveCamera
    from ringnavd.sources.playback import Playback

    name = settings.source
    if name is None:
        raise InputError(f"no source is given: {KINDS}")
    if name == "sim":
        from ringnavd.sources.sim import SimulatedFlight

        return Playback(SimulatedFlight(settings), settings)
    if name == "picamera":
        from ringnavd.sources.picamera import PiCamera

        return LiveCamera("picamera", PiCamera(settings).connect, settings)
    if name == "deck":
        raise InputError("the AI-deck sends headings, not frames, so it cannot be opened as a camera")
    url = URL.match(name)
    if url and url[1].lower() not in STREAM_SCHEMES:
        raise InputError(f"cannot read {without_secrets(name)}: a stream's URL is one of {', '.join(STREAM_SCHEMES)}")
    is_stream = bool(url) or is_session_file(name)
    if is_stream or name.startswith(VIDEO_DEVICE_PREFIXES) or _is_device(Path(name)):
        from ringnavd.sources.stream import StreamCamera

        camera = StreamCamera(name, not is_stream, settings)
        return LiveCamera("stream" if is_stream else "device", camera.connect, settings)
    if not os.path.lexists(name):
        raise InputError(f"there is no file or folder {name}: {KINDS}")
    return Playback(open_footage(Path(name), settings), settings)


def open_footage(path: Path, settings: "SourceSettings") -> "Footage":
    """A recording, a data set, a bag, a folder of images or a video. The user's lens and mount replace its own."""
    try:
        footage = _footage(path, settings)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None
    footage.mount = settings.mount or footage.mount
    return footage


def _footage(path: Path, settings: "SourceSettings") -> "Footage":
    from ringnavd.sources.data_sets import open_data_set
    from ringnavd.sources.folder import ImageFolder
    from ringnavd.sources.image_files import SUFFIXES
    from ringnavd.sources.recording import Recording

    path.stat()
    if bag := _bag_at(path):
        require_extra("ros", f"reading {path}", "rosbags", "mcap")
        from ringnavd.sources.ros.bag import Bag

        return Bag(bag, settings)
    if settings.image_topic or settings.imu_topic:
        raise InputError(f"--topic and --imu-topic are for a ROS bag, and {path} is not one")
    if path.is_dir():
        if (table := path / "frames.csv").exists():
            return Recording(table, settings)
        return open_data_set(path, settings) or ImageFolder(path, settings)
    if not path.is_file():
        raise InputError(f"{path} is not a file or a folder")
    if path.suffix.lower() == ".csv":
        return Recording(path, settings)
    if path.suffix.lower() in SUFFIXES:
        raise InputError(f"{path} is a single picture: give the folder that holds the series")
    if path.name.lower().endswith((".tar", ".tar.gz", ".tgz", ".zip")):  # the dashboard's downloads are .tar
        raise InputError(f"{path} is an archive: unpack it, and give the folder that comes out")
    if path.suffix.lower() in LOG_SUFFIXES:
        raise InputError(f"{path} is a flight log, which has no pictures: give the film, and the log with --log")
    from ringnavd.sources.video import VideoFile

    return VideoFile(path, settings)


def _bag_at(path: Path) -> Path | None:
    """A ROS 2 bag is a folder, which people also name by its metadata."""
    folder = path.parent if path.name == "metadata.yaml" else path
    if (folder / "metadata.yaml").is_file() and any(any(folder.glob(f"*{suffix}*")) for suffix in BAG_SUFFIXES):
        return folder
    return path if path.is_file() and path.suffix.lower() in BAG_SUFFIXES else None


def _is_device(path: Path) -> bool:
    try:
        return path.is_char_device()
    except OSError:
        return False
