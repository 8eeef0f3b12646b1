"""`ringnavd record`: has the running daemon record its frames."""

import contextlib
import json
import math
import signal
import sys
import time
from pathlib import Path
from typing import Any

import click

from ringnavd.cli.client import Client
from ringnavd.cli.options import data_dir_option, service_config_option
from ringnavd.cli.remote import connect, json_option, url_option
from ringnavd.common.text import printable
from ringnavd.errors import InputError
from ringnavd.telemetry.wording import recording_text

POLL_PERIOD_S = 0.5
ROUTES = {"start": "start", "stop": "stop", "save": "save-recent"}


@click.command()
@click.argument("action", type=click.Choice(list(ROUTES)), required=False)
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="With no action: stop after this long.")
@json_option
@url_option
@data_dir_option
@service_config_option
def command(
    action: str | None,
    seconds: float | None,
    as_json: bool,
    url: str | None,
    data_dir: Path | None,
    config_path: Path | None,
) -> None:
    """Have the running daemon record its frames, until Ctrl-C.

    `start` and `stop` return at once. `save` keeps the last ten seconds, after the fact.
    If the connection to the daemon drops, the recording goes on.
    """
    from ringnavd.recorder.settings import OLD_AFTER_S

    if action and seconds:
        raise click.UsageError(f"--seconds does not go with {action}: use `ringnavd record --seconds {seconds:g}`")
    client = connect(config_path, url, data_dir)
    recording = client.recording(ROUTES[action]) if action else _record_for(client, seconds or math.inf)
    click.echo(json.dumps(recording, indent=2) if as_json else printable(recording_text(recording)))
    if action == "save" and recording["recent_age_s"] > OLD_AFTER_S:
        click.echo(f"Its last frame is {recording['recent_age_s']:.0f} s old: none has come since.", err=True)
    if recording["problem"]:
        sys.exit(1)


def _record_for(client: Client, seconds: float) -> dict[str, Any]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    name = client.recording("start")["name"]
    end_s = time.monotonic() + seconds
    with contextlib.suppress(KeyboardInterrupt):
        click.echo(f"Recording {printable(name)}. Ctrl-C stops it.", err=True)
        while (left_s := end_s - time.monotonic()) > 0:
            time.sleep(min(left_s, POLL_PERIOD_S))
            recording: dict[str, Any] = client.status()["recording"]
            if recording["name"] != name:
                raise InputError(f"{printable(name)} was ended by a restart, or by someone else")
            if not recording["active"]:
                return recording
            if sys.stderr.isatty():
                click.echo(f"\r{recording['duration_s']:.0f} s, {recording['frames']} frames\r", err=True, nl=False)
    return client.recording("stop")
