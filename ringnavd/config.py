"""The daemon's options: one TOML file, with the command line on top."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from ringnavd.common.option_files import default_data_dir, read_toml, validated
from ringnavd.links.settings import LinkSettings
from ringnavd.recorder.settings import RecordingSettings
from ringnavd.server.settings import ServerSettings
from ringnavd.sources.address import is_path
from ringnavd.sources.settings import SourceSettings
from ringnavd.telemetry.settings import LogSettings

NAMED_MODELS = ("default", "paper", "gap8")


class Config(SourceSettings, frozen=True):
    version: Literal[1] = 1
    model: Annotated[str, Meta(min_length=1)] = "default"
    drift_correction: bool = True
    data_dir: Path = field(default_factory=default_data_dir)
    server: ServerSettings = field(default_factory=ServerSettings)
    links: LinkSettings = field(default_factory=LinkSettings)
    logs: LogSettings = field(default_factory=LogSettings)
    recording: RecordingSettings = field(default_factory=RecordingSettings)

    @property
    def recordings_dir(self) -> Path:
        return self.data_dir / "recordings"

    def as_json(self) -> dict[str, Any]:
        """Every option but `ffmpeg`, which may hold a stream's key."""
        options: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self, enc_hook=str))
        del options["ffmpeg"]
        return options


def load_config(path: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """`overrides` holds the command line's options under their names in the file, such as `server.port`.

    One that is None was not given.
    """
    values: dict[str, Any] = {}
    if path is not None:
        values = read_toml(path)
        validated(Config, values, path)
        _anchor_paths(values, path.absolute().parent)
    given = {name: value for name, value in (overrides or {}).items() if value is not None}
    if given.keys() & {"camera", "fov_deg"}:
        values.pop("camera", None)
        values.pop("fov_deg", None)
    for name, value in given.items():
        section, _, option = name.rpartition(".")
        table = values.setdefault(section, {}) if section else values
        table[option] = str(value) if isinstance(value, Path) else value
    return validated(Config, values, "on the command line")


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """A path in the file means the same from any working directory."""
    places = [(values, "camera"), (values, "data_dir"), (values.get("server", {}), "token_file")]
    if is_path(values.get("source", "")):
        places.append((values, "source"))
    if values.get("model") not in NAMED_MODELS:
        places.append((values, "model"))
    for section, name in places:
        if name in section:
            section[name] = str(folder / os.path.expanduser(section[name]))  # noqa: PTH111 (Path's raises for ~nobody)
