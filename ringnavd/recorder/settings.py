"""The [recording] section of the configuration."""

from typing import Annotated

from pydantic import Field

from ringnavd.common.option_files import Section

OLD_AFTER_S = 2.0  # whoever saves the last seconds is told if they ended longer ago than this


class RecordingSettings(Section):
    cap_mb: Annotated[float, Field(ge=1, le=1e7)] = 4000.0  # of all recordings together; none is ever deleted
    keep_free_mb: Annotated[float, Field(ge=0, le=1e7)] = 200.0  # of the disk
    recent_s: Annotated[float, Field(ge=0, le=120)] = 10.0  # kept in memory, to be saved after the fact
    recent_cap_mb: Annotated[float, Field(ge=1, le=1000)] = 32.0
    save_on_loss: bool = True
