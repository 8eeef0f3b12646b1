"""Leaves the server's address in the data folder, so that a command finds a daemon started with --host or --port."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ringnavd.common.option_files import read_toml, validated
from ringnavd.errors import InputError
from ringnavd.server.settings import ServerSettings

FILE_NAME = "listening.toml"


@contextmanager
def advertised(data_dir: Path, host: str, port: int) -> Iterator[None]:
    """A disk that is full or read-only must not stop the heading. Commands then go by the config."""
    path = data_dir / FILE_NAME
    with suppress(OSError):
        data_dir.mkdir(parents=True, exist_ok=True)
        path.write_text(f"host = {json.dumps(host)}\nport = {port}\n")
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def running_settings(configured: ServerSettings, data_dir: Path) -> ServerSettings:
    """The configured settings, with the host and port of the daemon that runs on this data folder, if one does."""
    path = data_dir / FILE_NAME
    try:
        found = validated(ServerSettings, read_toml(path), path)
    except InputError:
        return configured
    return configured.model_copy(update=found.model_dump(include={"host", "port"}, exclude_unset=True))
