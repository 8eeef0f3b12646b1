"""`ringnavd replay`."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from ringnavd.cli.options import config_option, estimator_options, footage_options
from ringnavd.cli.output import output_file
from ringnavd.cli.progress import progress_bar, say
from ringnavd.errors import InputError
from ringnavd.heading import estimate_table
from ringnavd.heading.estimate import Estimate, State
from ringnavd.telemetry.wording import doubt_text

if TYPE_CHECKING:
    from ringnavd.config import Config

FOOTAGE_FILES = ("frames.csv", "truth.csv", "camera.yaml", "recording.toml")


@click.command("replay")
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--out",
    type=click.Path(path_type=Path, readable=False),
    default="-",
    metavar="CSV",
    help="Where the rows go. Standard output unless given.",
)
@click.option("--force", is_flag=True, help="Replace the output if it exists.")
@footage_options
@estimator_options
@config_option
def command(path: Path, out: Path, force: bool, config_path: Path | None, **options: Any) -> None:
    """Write the heading of every frame of PATH to a CSV file, as fast as possible.

    PATH is a recording, a video or a folder of images.
    """
    from ringnavd.config import load_config
    from ringnavd.evaluation.replaying import replay
    from ringnavd.sources import open_footage

    config = load_config(config_path, options)
    footage = open_footage(path, config)
    for note in footage.notes:
        say(note)
    _refuse_to_replace_an_input(out, path, config, config_path)
    estimates = replay(footage, config, say)
    with output_file(out, force) as file, progress_bar(footage.frame_count, hidden=file.isatty()) as progress:
        summary = _write(estimates, file, progress.update)
    say(summary)


def _write(estimates: Iterable[Estimate], file: IO[str], on_row: Callable[[], object]) -> str:
    """Returns a summary for the user."""
    started_s, count, tracked = time.perf_counter(), 0, 0
    for count, estimate in enumerate(estimates, start=1):
        file.write((estimate_table.HEADER if count == 1 else "") + estimate_table.csv_line(estimate))
        tracked += estimate.state == State.TRACKING
        on_row()
    if not count:
        raise InputError("there is no usable frame")
    return (
        f"{count} frames at {count / (time.perf_counter() - started_s):.0f} a second, {tracked} of them tracking. "
        f"Yaw ends at {estimate.yaw_deg:.1f}° {doubt_text(estimate.sigma_deg)}."
    )


def _refuse_to_replace_an_input(out: Path, path: Path, config: "Config", config_path: Path | None) -> None:
    from ringnavd.sources.image_files import SUFFIXES

    if out.suffix.lower() in SUFFIXES:
        raise InputError(f"{out} is a picture's name, and may be part of the input: the output is a CSV file")
    folder = path if path.is_dir() else path.parent
    inputs = [path, config_path, config.camera, Path(config.model), *(folder / name for name in FOOTAGE_FILES)]
    if os.path.realpath(out) in {os.path.realpath(name) for name in inputs if name}:
        raise InputError(f"{out} is part of the input: choose another name for the output")
