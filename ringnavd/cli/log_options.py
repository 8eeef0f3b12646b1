"""`--log`, which `replay` and `eval` share."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ringnavd.cli.options import Command
from ringnavd.cli.progress import progress_bar
from ringnavd.errors import InputError

if TYPE_CHECKING:
    from ringnavd.config import Config
    from ringnavd.sources.base import Footage


def log_options(command: Command) -> Command:
    log = click.option(
        "--log",
        "log_path",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        help="The same flight's .bin, .tlog or .ulg, for tilt and a yaw to compare with.",
    )
    offset = click.option(
        "--log-offset",
        "log_offset_s",
        type=float,
        metavar="SECONDS",
        help="How long after the log's first attitude the film begins. Found from the motion unless given.",
    )
    tilt = click.option(
        "--tilt/--no-tilt", default=True, help="Whether to use a recorded or logged roll and pitch. On by default."
    )
    return log(offset(tilt(command)))


def with_log(footage: "Footage", config: "Config", path: Path | None, offset_s: float | None, tilt: bool) -> "Footage":
    if path is None:
        if offset_s is not None:
            raise InputError("--log-offset needs --log")
        return footage
    if offset_s is not None and not math.isfinite(offset_s):
        raise InputError(f"--log-offset must be a number of seconds, not {offset_s}")
    from ringnavd.replay.logs.film_and_log import film_motion, paired
    from ringnavd.replay.logs.formats import read_log

    with progress_bar(path.stat().st_size if path.is_file() else None, "Log", unit="B", unit_scale=True) as progress:
        log = read_log(path, lambda done: progress.update(done - progress.n))
    with progress_bar(footage.frame_count, "Matching") as progress:
        film = film_motion(footage, config, progress.update)
    return paired(footage, film, log, offset_s, tilt)
