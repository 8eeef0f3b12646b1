"""recording.toml: what the recorder writes there, and every later release must read."""

from pathlib import Path

from ringnavd.common.option_files import Section, read_toml, validated
from ringnavd.errors import InputError
from ringnavd.sources.settings import Angle

FORMAT_VERSION = 1


class Manifest(Section, extra="ignore"):
    """A recorder may add whatever else it knows."""

    format_version: int = FORMAT_VERSION
    mount: tuple[Angle, Angle, Angle] = (0.0, 0.0, 0.0)
    recorded_by: str = ""


def read_manifest(folder: Path) -> Manifest:
    path = folder / "recording.toml"
    content = read_toml(path) if path.exists() else {}
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, and this ringnavd reads {FORMAT_VERSION}: upgrade it")
    return validated(Manifest, content, path)
