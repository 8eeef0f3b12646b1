"""What the commands that ask the running daemon have in common."""

from pathlib import Path

import click

from ringnavd.cli.client import Client, require_daemon_on

url_option = click.option("--url", help="The address or sign-in link of a daemon that is not where the config says.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def connect(config_path: Path | None, url: str | None, data_dir: Path | None = None) -> Client:
    if url:
        return Client.at(url)
    from ringnavd.config import load_config

    if data_dir:
        require_daemon_on(data_dir)
    return Client.local(load_config(config_path, {"data_dir": data_dir}))
