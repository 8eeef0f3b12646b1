"""`ringnavd status`: what the running daemon is doing, and how to sign a browser in to it."""

import contextlib
import io
import json
import socket
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from ringnavd.cli.client import Client, NotRunningError
from ringnavd.cli.options import data_dir_option, service_config_option
from ringnavd.cli.remote import connect, json_option, url_option
from ringnavd.common.text import printable
from ringnavd.errors import InputError
from ringnavd.server.token import read_token, sign_in_link, view_token
from ringnavd.telemetry.wording import (
    doubt_text,
    duration_text,
    figure_text,
    heading_text,
    lens_text,
    link_text,
    recording_text,
    tilt_text,
)

WATCH_PERIOD_S = 1.0
EVERY_ADDRESS = ("::", "0.0.0.0")


@click.command()
@click.option("--watch", is_flag=True, help="Again every second, until Ctrl-C.")
@click.option("--sign-in", is_flag=True, help="Show the link and QR code that sign a browser in. They are secret.")
@click.option("--view-only", is_flag=True, help="Show only the link and QR code that can look but change nothing.")
@json_option
@url_option
@data_dir_option
@service_config_option
def command(
    watch: bool,
    sign_in: bool,
    view_only: bool,
    as_json: bool,
    url: str | None,
    data_dir: Path | None,
    config_path: Path | None,
) -> None:
    """Show what the running daemon is doing and, on a terminal, the link that signs a browser in."""
    if sign_in or view_only:
        _show_sign_in(config_path, data_dir, url, view_only, as_json)
        return
    find = partial(connect, config_path, url, data_dir)
    if watch:
        with contextlib.suppress(NotRunningError):
            find()  # a mistake in the options ends the command, and is not watched
        with contextlib.suppress(KeyboardInterrupt):
            _watch(find, as_json)
        return
    client = find()
    if as_json:
        click.echo(json.dumps(client.status(), indent=2))
    else:
        click.echo(_status_text(client.status(), client))
        if client.token and not url and sys.stdout.isatty():  # a secret is not written unasked to a file or a pipe
            _show_sign_in(config_path, data_dir, url, view_only, as_json)


def _watch(find: Callable[[], Client], as_json: bool) -> None:
    """Carries on through restarts, even on another port, and shows the silence in place of the last values."""
    while True:
        try:
            client = find()
            status = client.status()
            text = json.dumps(status) if as_json else _status_text(status, client)
        except InputError as error:
            text = json.dumps({"error": str(error)}) if as_json else str(error)
        if not as_json:
            click.clear()
        click.echo(text if as_json else text + "\n")
        time.sleep(WATCH_PERIOD_S)


def _status_text(status: dict[str, Any], client: Client) -> str:
    telemetry, setup = status["telemetry"] or {}, status["setup"]
    rows = [
        *_heading_rows(status["estimate"]),
        ("Source", setup["source"] + ("" if setup["live"] else " (not a live camera)")),
        *([("Place", status["place"]["summary"])] if status.get("place") else []),
        *_belief_rows(status.get("beliefs"), setup["lens_origin"]),
        *_deck_rows(status["deck"]),
        *_telemetry_rows(telemetry),
        ("Recording", recording_text(status["recording"])),
        *(row for link in status["links"] for row in _link_rows(link)),
        ("Dashboard", "`ringnavd status --sign-in` shows its link and QR code" if client.token else client.url),
    ]
    title = f"ringnavd {status['version']}, up {duration_text(telemetry.get('uptime_s'))}"
    width = max(len(name) for name, _ in rows)
    return "\n".join(map(printable, [title, *(f"  {name:{width}}  {text}" for name, text in rows)]))


def _heading_rows(estimate: dict[str, Any] | None) -> Iterator[tuple[str, str]]:
    from ringnavd.daemon.feed import FRESH_S

    if estimate is None:
        yield "State", "waiting for the first frame"
        return
    stale = estimate["age_ms"] > FRESH_S * 1000
    state = f"no news for {estimate['age_ms'] / 1000:.1f} s; it was {estimate['state']}" if stale else estimate["state"]
    yield "State", f"{state}: {estimate['problem']}" if estimate["problem"] else state
    sigma_deg = (estimate["north"] or estimate)["sigma_deg"]  # the estimate's own is yaw's, since the start
    heading = f"{heading_text(estimate['heading_deg'])} {doubt_text(sigma_deg)}"
    if stale or estimate["state"] != "tracking":
        yield "Heading", f"unknown; it was {heading}"
    else:
        rate_dps = round(estimate["rate_dps"])
        turning = f"turning {'left' if rate_dps > 0 else 'right'} at {abs(rate_dps)}°/s" if rate_dps else "not turning"
        yield "Heading", f"{heading}, {turning}, {_north_text(estimate['north'])}"


def _north_text(north: dict[str, Any] | None) -> str:
    if not north or north["place"] is None:
        return "north is set" if north else "north is not set"
    checked = "confirmed" if north["confirmed"] else "not confirmed (`ringnavd places confirm`)"
    return f'north was restored from "{north["place"]}", {checked}'


def _belief_rows(beliefs: dict[str, Any] | None, lens_origin: str) -> Iterator[tuple[str, str]]:
    if beliefs:
        yield "Lens", lens_text(beliefs["lens"], lens_origin)
        yield "Tilt", tilt_text(beliefs["tilt"])
        yield from (("Warning", warning) for warning in beliefs["warnings"])


def _deck_rows(deck: dict[str, Any] | None) -> Iterator[tuple[str, str]]:
    if deck:
        if about := deck["firmware"]:
            yield "AI-deck", f"build {about['build']}, {'calibrated' if about['calibrated'] else 'not calibrated'}"
        yield "Its lines", ", ".join(f"{name} {count}" for name, count in deck["lines"].items())


def _telemetry_rows(telemetry: dict[str, Any]) -> Iterator[tuple[str, str]]:
    def figures(unit: str, decimals: int, **fields: str) -> str:
        texts = {label: figure_text(telemetry.get(field), unit, decimals) for label, field in fields.items()}
        return ", ".join(f"{label} {text}" for label, text in texts.items())

    def alarm(field: str) -> str:
        if telemetry.get(field) is None:
            return "not measured"
        return "NOW" if telemetry[field] else "earlier" if telemetry[f"{field}_since_boot"] else "none"

    yield "Frames", figures(" Hz", 1, camera="camera_fps", processed="processed_fps", dropped="dropped_fps")
    yield "Latency", figures(" ms", 1, median="latency_median_ms", p99="latency_p99_ms")
    yield "Memory", figures(" MB", 0, now="rss_mb", peak="peak_rss_mb", free="free_memory_mb")
    yield "Processor", figure_text(telemetry.get("cpu_percent"), "% of a core", 0)
    yield "Temperature", figure_text(telemetry.get("temperature_c"), " °C")
    yield "Throttling", alarm("throttled")
    yield "Under-voltage", alarm("under_voltage")
    yield "Disk", figures(" MB", 0, free="free_disk_mb")
    if telemetry.get("log_error"):
        yield "Log", f"NOT BEING WRITTEN: {telemetry['log_error']}"
    else:
        yield "Log", f"run {telemetry['run']}" if telemetry.get("run") else "none"


def _link_rows(link: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield f"Link {link['name']}", ("ALARM, " if link["alarm"] else "") + link_text(link)
    if link["connected"]:
        armed = {True: "armed", False: "disarmed", None: "arming unknown"}[link["armed"]]
        vehicle, ours = (heading_text(link[f"{whose}_heading_deg"]) for whose in ("vehicle", "our"))
        check = "passed" if link["gyro_checked"] else "not passed yet"
        yield "", f"{armed}, its heading {vehicle}, ours {ours}, gyro check {check}"


def _show_sign_in(
    config_path: Path | None, data_dir: Path | None, url: str | None, view_only: bool, as_json: bool
) -> None:
    """Asks nobody: it reads this machine's token, and `url` only names the address that the links use."""
    import segno

    from ringnavd.config import load_config
    from ringnavd.server.listening import running_settings

    config = load_config(config_path, {"data_dir": data_dir})
    server, token_path = running_settings(config.server, config.data_dir), config.server.token_path(config.data_dir)
    on_every_address = server.host in EVERY_ADDRESS
    by_name = f"http://{socket.gethostname().partition('.')[0]}.local:{server.port}"
    address = Client.at(url).url if url else by_name if on_every_address else server.local_url()
    if not server.needs_token:
        click.echo(json.dumps({"control": address, "view": None}) if as_json else f"{address} needs no signing in.")
        return
    token = read_token(token_path)
    links = {"control": sign_in_link(address, token), "view": sign_in_link(address, view_token(token))}
    if view_only:
        del links["control"]
    if as_json:
        click.echo(json.dumps(links, indent=2))
        return

    drawing = io.StringIO()
    segno.make_qr(next(iter(links.values()))).terminal(drawing, compact=True)
    if sys.stdout.encoding.lower() == "utf-8":
        for line in drawing.getvalue().splitlines():
            click.secho(line, fg="bright_white", bg="black")  # the same on a light terminal as on a dark one
    if not view_only:
        click.echo(f"Scan this, or open the link, to sign a browser in for good. Keep it secret:\n  {links['control']}")
    click.echo(f"This link can look, but change nothing:\n  {links['view']}")
