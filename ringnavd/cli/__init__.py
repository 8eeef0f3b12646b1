"""The `ringnavd` command. Each subcommand is the `command` of a module here, imported only when it is used."""

import importlib
import os
from typing import Any

import click

from ringnavd.common.text import printable
from ringnavd.errors import InputError
from ringnavd.version import VERSION

COMMANDS = {
    "run": "Run the daemon: live heading, dashboard, logs and links.",
    "replay": "Find the heading in a video, a recording, a ROS bag or a data set.",
    "calibrate": "Find the lens, from footage or from the running daemon.",
    "status": "Show what the running daemon is doing.",
    "record": "Start or stop a recording, or save the last ten seconds.",
    "places": "List, choose, rename or delete places, or confirm a restored north.",
    "report": "List the logged runs, or turn one into an HTML page.",
    "doctor": "Check the installation, and say how to mend what is wrong.",
    "deck": "Build, flash and read the firmware for a Crazyflie's AI-deck.",
    "bench": "Measure the estimator's speed and memory on this machine.",
    "train": "Train a model on synthetic data.",
    "eval": "Score models on recordings that have a truth.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"ringnavd.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message="ringnavd %(version)s")
def main() -> None:
    """Tells a small drone which way it faces, from one camera and no compass."""
    # Our matrices are tiny. A pool of BLAS threads would only cost memory and start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
