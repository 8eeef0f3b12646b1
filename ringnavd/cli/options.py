"""Options that several commands share. Each is named as in the config, and is None unless it was given."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

SERVICE_CONFIG = Path("/etc/ringnavd/config.toml")

Command = TypeVar("Command", bound=Callable[..., Any])


def _service_config() -> Path | None:
    """Someone who names a data folder, and may not read the service's config, means a daemon of their own."""
    data_dir = click.get_current_context().params.get("data_dir")
    own_daemon = isinstance(data_dir, Path) and not os.access(SERVICE_CONFIG, os.R_OK)
    return SERVICE_CONFIG if SERVICE_CONFIG.parent.is_dir() and not own_daemon else None


config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="A TOML file of options. The command line overrides it.",
)

service_config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path, readable=False),
    default=_service_config,
    metavar="FILE",
    help=f"The daemon's config. Where the service is installed, {SERVICE_CONFIG} unless given.",
)

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    is_eager=True,  # the default of --config depends on it
    help="The folder for logs, recordings, saved lenses and the token, if it is not where the config says.",
)

FOOTAGE_OPTIONS = [
    click.option("--camera", metavar="FILE", help="The lens, as a ROS, OpenCV, Kalibr or Gyroflow calibration."),
    click.option("--camera-name", metavar="NAME", help="Which camera of a Kalibr chain. cam0 unless given."),
    click.option("--topic", "image_topic", metavar="TOPIC", help="Which of a ROS bag's cameras to read."),
    click.option("--imu-topic", metavar="TOPIC", help="Take roll and pitch from this Imu topic of a ROS bag."),
    click.option("--fov", "fov_deg", type=float, metavar="DEG", help="The lens, as its horizontal field of view."),
    click.option(
        "--mount",
        type=float,
        nargs=3,
        metavar="ROLL PITCH YAW",
        help="How the camera is turned on the vehicle, in degrees. 0 90 0 looks down.",
    ),
    click.option(
        "--fps",
        type=float,
        metavar="N",
        help="The rate of a camera, or of footage with no time stamps. 30 unless given.",
    ),
    click.option(
        "--skip-bad-frames",
        is_flag=True,
        default=None,
        help="Name a damaged frame in footage and go on, instead of stopping.",
    ),
]

ESTIMATOR_OPTIONS = [
    click.option("--model", metavar="NAME|FILE", help="default, paper, gap8 (not for `run`), or a file."),
    click.option(
        "--drift-correction/--no-drift-correction",
        default=None,
        help="Whether remembered views pull the heading back. They do by default.",
    ),
]


def footage_options(command: Command) -> Command:
    return _with(FOOTAGE_OPTIONS, command)


def estimator_options(command: Command) -> Command:
    return _with(ESTIMATOR_OPTIONS, command)


def _with(options: list[Any], command: Command) -> Command:
    for option in reversed(options):
        command = option(command)
    return command
