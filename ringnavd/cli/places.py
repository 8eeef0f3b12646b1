"""`ringnavd places`: the running daemon's places."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from ringnavd.cli.options import data_dir_option, service_config_option
from ringnavd.cli.remote import connect, json_option, url_option
from ringnavd.common.text import printable

NAMES_TAKEN = {"list": [], "confirm": [], "choose": ["NAME"], "rename": ["NAME", "NEW_NAME"], "delete": ["NAME"]}


@click.command()
@click.argument("action", type=click.Choice(list(NAMES_TAKEN)), default="list")
@click.argument("names", nargs=-1)
@click.option("--yes", is_flag=True, help="Delete without asking.")
@json_option
@url_option
@data_dir_option
@service_config_option
def command(
    action: str,
    names: tuple[str, ...],
    yes: bool,
    as_json: bool,
    url: str | None,
    data_dir: Path | None,
    config_path: Path | None,
) -> None:
    """List or change the places in which the running daemon remembers north.

    \b
    choose NAME           use this place, stored or new, from now on
    rename NAME NEW_NAME
    delete NAME           delete it and its pictures
    confirm               say that the heading which was restored is right
    """
    if len(names) != len(NAMES_TAKEN[action]):
        raise click.UsageError(f"use `{' '.join(['ringnavd places', action, *NAMES_TAKEN[action]])}`")
    client = connect(config_path, url, data_dir)
    if action == "confirm":
        client.ask("POST", "/api/heading/confirm", "estimate", {})
    elif action == "delete":
        if not yes:
            click.confirm(f'Delete the place "{printable(names[0])}"? This cannot be undone.', abort=True, err=True)
        client.ask("DELETE", f"/api/places/{quote(names[0], safe='', errors='replace')}", "stored")
    elif action != "list":
        client.ask("POST", f"/api/places/{action}", "stored", dict(zip(("name", "new_name"), names, strict=False)))
    places = client.ask("GET", "/api/places", "stored")
    click.echo(json.dumps(places, indent=2) if as_json else _text(places))


def _text(places: dict[str, Any]) -> str:
    width = max((len(place["name"]) for place in places["stored"]), default=0)
    rows = [
        f"{'*' if place['in_use'] else ' '} {place['name']:{width}}  {place['views']:3} views  "
        f"{place['size_bytes'] / 1e6:4.1f} MB"
        for place in places["stored"]
    ]
    return "\n".join(map(printable, [places["place"]["summary"], *rows]))
