"""The [logs] section of the config."""

from typing import Annotated

from msgspec import Meta

from ringnavd.common.option_files import Section


class LogSettings(Section, frozen=True):
    enabled: bool = True
    cap_mb: Annotated[float, Meta(ge=1, le=1e6)] = 500.0  # the oldest runs are deleted to stay under this
