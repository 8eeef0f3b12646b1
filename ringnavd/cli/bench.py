"""`ringnavd bench`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from ringnavd.cli.remote import json_option

if TYPE_CHECKING:
    from ringnavd.evaluation.step_timing import Timing


@click.command("bench")
@click.option(
    "--model", "models", multiple=True, metavar="MODEL", help="Repeat it to compare. default and paper unless given."
)
@click.option("--size", nargs=2, type=int, default=(320, 240), show_default=True, metavar="W H", help="Of the frames.")
@click.option("--frames", type=click.IntRange(10, 100_000), default=600, show_default=True, metavar="N")
@json_option
def command(models: tuple[str, ...], size: tuple[int, int], frames: int, as_json: bool) -> None:
    """Time each model's step, and the whole daemon around it, on this machine. No camera is used.

    Each model is timed with a calibration and tilt, and then with only a field of view. Stop the service first.
    """
    from ringnavd.evaluation.step_timing import Case, time_case

    models = models or ("default", "paper")
    cases = [Case(model, True, *size, frames) for model in models]
    cases += [Case(model, False, *size, frames) for model in models if model != "paper"]  # it uses neither
    timings = []
    for case in cases:
        timings.append(timing := time_case(case))
        if not as_json:
            given = "a calibration and tilt" if case.calibrated else "only a field of view"
            click.echo(f"{case.model}, given {given}: {frames} simulated frames of {size[0]}x{size[1]}")
            _show(timing)
    if as_json:
        click.echo(json.dumps(list(map(asdict, timings)), indent=2))


def _show(timing: "Timing") -> None:
    from ringnavd.telemetry.frames import PAPER_RATE_HZ

    totals = {"whole step": timing.mean_ms, "99th percentile": timing.p99_ms, "whole daemon": timing.daemon_ms}
    for name, ms in (timing.stages_ms | totals).items():
        click.echo(f"  {name:<22}{ms:8.3f} ms")
    verdict = "holds" if timing.holds_27_hz else "does not hold"
    click.echo(f"  {'rate of the daemon':<22}{timing.rate_hz:8.0f} Hz, which {verdict} {PAPER_RATE_HZ} Hz")
    if timing.peak_rss_mb is not None:
        click.echo(f"  {'its peak memory':<22}{timing.peak_rss_mb:8.0f} MB")
