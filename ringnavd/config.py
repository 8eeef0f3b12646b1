"""The daemon's options: one TOML file, with the command line on top."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from ringnavd.common.option_files import default_data_dir, read_toml, validated
from ringnavd.errors import InputError
from ringnavd.links.settings import LinkSettings
from ringnavd.recorder.settings import RecordingSettings
from ringnavd.server.settings import ServerSettings
from ringnavd.sources.address import is_path
from ringnavd.sources.settings import SourceSettings
from ringnavd.telemetry.settings import LogSettings

NAMED_MODELS = ("default", "paper", "gap8")
SURROGATE = re.compile("[\ud800-\udfff]")  # what Python makes of a command line's bytes that are not UTF-8


class Config(SourceSettings):
    version: Literal[1] = 1
    model: Annotated[str, Field(min_length=1)] = "default"
    drift_correction: bool = True
    place: str | None = None
    data_dir: Path = Field(default_factory=default_data_dir)
    server: ServerSettings = Field(default_factory=ServerSettings)
    links: LinkSettings = Field(default_factory=LinkSettings)
    logs: LogSettings = Field(default_factory=LogSettings)
    recording: RecordingSettings = Field(default_factory=RecordingSettings)

    @property
    def recordings_dir(self) -> Path:
        return self.data_dir / "recordings"

    def as_json(self) -> dict[str, Any]:
        """Every option but `ffmpeg`, which may hold a stream's key."""
        return self.model_dump(mode="json", exclude={"ffmpeg"})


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
        if SURROGATE.search(str(value)):
            raise InputError(f"on the command line: {name} is not UTF-8 text")
        section, _, option = name.rpartition(".")
        (values.setdefault(section, {}) if section else values)[option] = value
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
