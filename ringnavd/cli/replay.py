"""`ringnavd replay`."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ringnavd.cli.log_options import log_options, with_log
from ringnavd.cli.options import config_option, data_dir_option, estimator_options, footage_options
from ringnavd.cli.output import binary_output_file, check_free, naming_failures
from ringnavd.cli.progress import progress_bar, say
from ringnavd.errors import InputError

if TYPE_CHECKING:
    from ringnavd.config import Config

FOOTAGE_FILES = ("frames.csv", "truth.csv", "estimates.csv", "north.csv", "camera.yaml", "recording.toml")


@click.command("replay")
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--out",
    "outs",
    type=click.Path(path_type=Path, readable=False),
    multiple=True,
    default=["-"],
    metavar="FILE",
    help="By its suffix: a report (.html), the annotated film (.mp4), a trajectory for evo (.tum), a ROS 2 recording "
    "(.mcap), or else CSV. May be repeated. Without it, CSV goes to standard output.",
)
@click.option("--force", is_flag=True, help="Replace an output that exists.")
@click.option("--heading", "heading_deg", type=float, metavar="DEG", help="The heading at the first frame.")
@click.option("--place", metavar="NAME", help="The place to restore north from or, once it is set, to remember it in.")
@data_dir_option
@log_options
@footage_options
@estimator_options
@config_option
def command(
    path: Path,
    outs: tuple[Path, ...],
    force: bool,
    heading_deg: float | None,
    place: str | None,
    log_path: Path | None,
    log_offset_s: float | None,
    tilt: bool,
    config_path: Path | None,
    **options: Any,
) -> None:
    """Find the heading in every frame of PATH, as fast as possible.

    PATH is a video, a recording, a folder of images, a ROS bag or a sequence of a public data set.
    """
    from ringnavd.config import load_config
    from ringnavd.daemon.data_folder import owning
    from ringnavd.heading.estimator import HeadingEstimator
    from ringnavd.places.keeper import PlaceKeeper
    from ringnavd.places.open_place import Phase
    from ringnavd.replay.outputs.kinds import check_output, new_output
    from ringnavd.replay.steps import Replay
    from ringnavd.replay.summary import Summary
    from ringnavd.sources import open_footage

    if heading_deg is not None and not math.isfinite(heading_deg):
        raise InputError(f"--heading must be a number of degrees, not {heading_deg}")
    config = load_config(config_path, options)
    footage = open_footage(path, config)
    _refuse_to_replace_an_input(outs, path, config, [config_path, log_path])
    for out in outs:
        check_free(out, force)
        check_output(out)
    replay = Replay(with_log(footage, config, log_path, log_offset_s, tilt), config, say, tilt)
    summary, started_s = Summary(replay), time.perf_counter()
    with ExitStack() as stack:
        places = None
        if place is not None:  # never the config's, which is the one that flies
            if not isinstance(replay.estimator, HeadingEstimator):
                raise InputError("the AI-deck's model remembers no place: leave out --place")
            until_saved = stack.enter_context(ExitStack())
            places = stack.enter_context(PlaceKeeper(config.data_dir, place, lambda text, _: say(text), wait=True))
            # Restoring north only reads, so that may be done beside a daemon.
            if heading_deg is not None or ((status := places.status()) and status["phase"] is Phase.EMPTY):
                until_saved.enter_context(owning(config.data_dir))
        files = [stack.enter_context(binary_output_file(out, force)) for out in outs]
        outputs = {
            out: new_output(out, file, replay, summary, path.resolve().name)
            for out, file in zip(outs, files, strict=True)
        }
        for out, output in outputs.items():
            stack.callback(naming_failures(out)(output.close))
        for note in replay.footage.notes:
            say(note)
        progress = stack.enter_context(progress_bar(footage.frame_count, hidden=any(file.isatty() for file in files)))
        for step in replay.steps(heading_deg, places):
            summary.add(step)
            for out, output in outputs.items():
                with naming_failures(out):
                    output.add(step)
            progress.update()
        if not summary.states:
            raise InputError("there is no usable frame")
    for line in summary.lines(time.perf_counter() - started_s):
        say(line)


def _refuse_to_replace_an_input(
    outs: Sequence[Path], path: Path, config: "Config", other_inputs: Sequence[Path | None]
) -> None:
    from ringnavd.sources.image_files import SUFFIXES

    folder = path if path.is_dir() else path.parent
    inputs = [path, *other_inputs, config.camera, Path(config.model)]
    if path.is_dir() or path.suffix.lower() == ".csv":
        inputs += [folder / name for name in FOOTAGE_FILES]
    if (folder / "metadata.yaml").exists():  # a ROS 2 bag
        inputs += [folder / "metadata.yaml", *folder.glob("*.mcap"), *folder.glob("*.db3")]
    taken, written = {os.path.realpath(name) for name in inputs if name}, set()
    for out in outs:
        if out.suffix.lower() in SUFFIXES:
            raise InputError(f"{out} is a picture's name, and may be part of the input: the output is not a picture")
        if (target := os.path.realpath(out)) in taken:
            raise InputError(f"{out} is part of the input: choose another name for the output")
        if target in written:
            raise InputError(f"--out names {out} twice")
        written.add(target)
