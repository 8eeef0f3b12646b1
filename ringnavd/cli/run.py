"""`ringnavd run`."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import QueueHandler, QueueListener
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import click

from ringnavd.cli.options import config_option, data_dir_option, estimator_options, footage_options

# A thread keeps the interpreter for this long when another wants it. The default, 5 ms, is the whole latency budget.
# It holds for the whole process, so it is set here, and never inside a pilot's script.
SWITCH_INTERVAL_S = 0.0005


@click.command("run")
@click.option("--source", metavar="SOURCE", help="sim, picamera, deck, a path, /dev/video0, or a stream's URL.")
@click.option("--loop", is_flag=True, default=None, help="Play footage over and over.")
@footage_options
@estimator_options
@click.option("--host", "server__host", metavar="ADDRESS", help="Where to listen. Beyond loopback, a token is needed.")
@click.option("--port", "server__port", type=int, metavar="N", help="8360 unless given; 0 takes a free one.")
@click.option("--crazyflie", "links__crazyflie", metavar="URI", help="Read a Crazyflie's tilt and yaw.")
@click.option("--mavlink", "links__mavlink", metavar="ADDRESS", help="Read an autopilot's tilt and yaw.")
@click.option("--forward", "links__forward", is_flag=True, default=None, help="Also send it our yaw.")
@click.option("--fake-vehicle", is_flag=True, help="The vehicle is simulated, so sim or footage may be forwarded.")
@click.option("--place", metavar="NAME", help="The place to remember north in, and to restore it from.")
@data_dir_option
@config_option
def command(config_path: Path | None, fake_vehicle: bool, **options: Any) -> None:
    """Run the daemon: live heading, dashboard, logs and links. Ctrl-C or SIGTERM stops it."""
    signals = _catch_stop_signals()  # before the slow imports, so that an early one is a clean stop too

    from ringnavd.config import load_config
    from ringnavd.daemon.service import Daemon

    sys.setswitchinterval(SWITCH_INTERVAL_S)
    config = load_config(config_path, {name.replace("__", "."): value for name, value in options.items()})
    with _messages_on_standard_error():
        Daemon(config, fake_vehicle).run(lambda: signals[0] if signals else None)


def _catch_stop_signals() -> list[str]:
    """The list gains the name of each signal. A second Ctrl-C ends the process at once."""
    names: list[str] = []

    def note(number: int, _frame: object) -> None:
        names.append(signal.Signals(number).name)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    signal.signal(signal.SIGINT, note)
    signal.signal(signal.SIGTERM, note)
    return names


@contextmanager
def _messages_on_standard_error() -> Iterator[None]:
    """Through a queue, so that a paused terminal or a full pipe cannot hold up the frame loop."""
    queue: SimpleQueue[logging.LogRecord] = SimpleQueue()
    listener = QueueListener(queue, logging.StreamHandler())
    log = logging.getLogger("ringnavd")
    log.addHandler(QueueHandler(queue))
    log.setLevel(logging.INFO)
    log.propagate = False
    listener.start()
    try:
        yield
    finally:
        listener.stop()
