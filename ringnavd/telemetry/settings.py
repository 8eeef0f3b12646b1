"""The [logs] section of the config."""

from typing import Annotated

from pydantic import Field

from ringnavd.common.option_files import Section


class LogSettings(Section):
    enabled: bool = True
    cap_mb: Annotated[float, Field(ge=1, le=1e6)] = 500.0  # the oldest runs are deleted to stay under this
