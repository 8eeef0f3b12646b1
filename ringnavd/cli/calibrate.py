"""`ringnavd calibrate`."""

import json
import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ringnavd.cli.options import data_dir_option, service_config_option
from ringnavd.cli.output import output_file
from ringnavd.cli.progress import progress_bar, say
from ringnavd.cli.remote import connect, json_option, url_option
from ringnavd.errors import InputError

if TYPE_CHECKING:
    from ringnavd.calibration.result import Result
    from ringnavd.cli.client import Client
    from ringnavd.common.arrays import Pixels

POLL_PERIOD_S = 0.3
USUAL_OUT = Path("camera.yaml")


@click.command()
@click.argument("path", type=click.Path(path_type=Path, readable=False), required=False)
@click.option(
    "--out",
    type=click.Path(path_type=Path, readable=False),
    metavar="YAML",
    help="Where the lens goes; - is standard output. camera.yaml, unless given or applied. An old one is kept.",
)
@click.option("--apply", is_flag=True, help="Without PATH: have the daemon use the lens, now and in later runs.")
@click.option("--fps", type=float, metavar="N", help="The rate of footage with no time stamps. 30 unless given.")
@click.option("--skip-bad-frames", is_flag=True, default=None, help="Name a damaged frame and go on.")
@json_option
@url_option
@service_config_option
@data_dir_option
def command(
    path: Path | None,
    out: Path | None,
    apply: bool,
    as_json: bool,
    url: str | None,
    config_path: Path | None,
    data_dir: Path | None,
    **footage_options: Any,
) -> None:
    """Find the lens from a camera that turns, and write it as a ROS camera.yaml.

    Any turn will do. The surest lens comes from a full circle and a little more, on the spot, nodding up and down.
    PATH is a recording, a video or a folder of images. Without PATH, the running daemon's camera is used.
    """
    if path and (apply or url):
        raise click.UsageError("--apply and --url are for the running daemon's camera, so they do not go with PATH")
    if not path and any(value is not None for value in footage_options.values()):
        raise click.UsageError("--fps and --skip-bad-frames are for footage: give its PATH")
    out = out or (None if apply else USUAL_OUT)
    to_stream = out is not None and _is_stream(out)
    if out and not to_stream:
        _check_output(out)
    if path:
        result = _from_footage(path, footage_options)
    else:
        client = connect(config_path, url, data_dir)
        result = _from_daemon(client)
    click.echo(json.dumps(result.as_json(), indent=2) if as_json else "\n".join(result.describe()), err=to_stream)
    if out:
        _write(result, out)
    if apply:
        say(client.calibration("apply")["advice"])
    elif not to_stream:
        say(f"Wrote {out}. Use it with --camera, or as `camera` in the config.")


def _from_footage(path: Path, options: dict[str, Any]) -> "Result":
    from ringnavd.calibration.footage import USUAL_FOV_DEG, calibrate
    from ringnavd.config import load_config
    from ringnavd.sources import open_footage

    # Giving a lens keeps the footage's own calibration from even being read.
    config = load_config(None, options | {"fov_deg": USUAL_FOV_DEG})
    footage = open_footage(path, config)
    for note in footage.notes:
        say(note)
    with (
        progress_bar(footage.frame_count, "Reading") as reading,
        progress_bar(100, "Solving", bar_format="{l_bar}{bar}|") as solving,
    ):

        def frames() -> "Iterator[tuple[Pixels, float]]":
            for frame in footage.frames(skip=say if config.skip_bad_frames else None):
                reading.update()
                yield frame.pixels, frame.t

        def show_share(share: float) -> None:
            solving.update(round(100 * share) - solving.n)

        return calibrate(frames(), footage.lens.camera, show_share)


def _from_daemon(client: "Client") -> "Result":
    from ringnavd.calibration.result import Result
    from ringnavd.common.text import printable

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status, said = client.calibration("start"), None
    try:
        while status["phase"] in ("collecting", "solving"):
            if said != (said := (status["advice"], int(10 * status["progress"]))):
                say(f"{status['progress']:4.0%}  {status['advice']}")
            time.sleep(POLL_PERIOD_S)
            status = client.calibration()
    except KeyboardInterrupt:
        with suppress(InputError):
            client.calibration("cancel")
        raise
    if status["phase"] == "idle":
        raise InputError("the calibration was ended by a restart, or by someone else")
    if not status["result"]:
        raise InputError(printable(status["advice"]))
    return Result.from_json(status["result"])


def _is_stream(out: Path) -> bool:
    with suppress(OSError):
        return str(out) == "-" or out.is_char_device() or out.is_fifo()
    return False


def _check_output(out: Path) -> None:
    """Before the turn, so that nobody makes it for nothing."""
    target = Path(os.path.realpath(out))
    if not (os.access(target.parent, os.W_OK | os.X_OK) and target.parent.is_dir()):
        raise InputError(f"cannot write {out}: {target.parent} is not a folder that this user can write to")
    if not os.path.lexists(target):
        return
    if target.is_dir():
        raise InputError(f"cannot write {out}: it is a folder")
    if not {out.suffix.lower(), target.suffix.lower()} & {".yaml", ".yml"}:
        raise InputError(f"{out} exists and is not a .yaml file: choose another name")


def _write(result: "Result", out: Path) -> None:
    from ringnavd.calibration.saved import write_keeping_old

    if _is_stream(out):
        with output_file(out, force=False) as stream:
            stream.write(result.to_yaml())
    elif kept := write_keeping_old(out, result.to_yaml()):
        say(f"The old {out} is kept as {kept}")
