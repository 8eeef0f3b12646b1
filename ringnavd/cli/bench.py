"""`ringnavd bench`."""

import json
from dataclasses import asdict

import click

from ringnavd.cli.remote import json_option


@click.command("bench")
@click.option(
    "--model", "models", multiple=True, metavar="MODEL", help="Repeat it to compare. default and paper unless given."
)
@click.option("--size", nargs=2, type=int, default=(320, 240), show_default=True, metavar="W H", help="Of the frames.")
@click.option("--frames", type=click.IntRange(10, 100_000), default=600, show_default=True, metavar="N")
@json_option
def command(models: tuple[str, ...], size: tuple[int, int], frames: int, as_json: bool) -> None:
    """Time each model's whole step on one core of this machine, without capture.

    Stop the service first, or the two will share the processor.
    """
    from ringnavd.evaluation.step_timing import PAPER_RATE_HZ, time_model

    timings = []
    for model in models or ("default", "paper"):
        timing = time_model(model, *size, frames)
        timings.append(asdict(timing))
        if as_json:
            continue
        click.echo(f"{model}, {frames} simulated frames of {size[0]}x{size[1]}")
        for name, ms in {**timing.stages_ms, "whole step": timing.mean_ms, "99th percentile": timing.p99_ms}.items():
            click.echo(f"  {name:<22}{ms:8.3f} ms")
        verdict = "holds" if timing.holds_27_hz else "does not hold"
        click.echo(f"  {'rate':<22}{timing.rate_hz:8.0f} Hz, which {verdict} {PAPER_RATE_HZ} Hz")
        if timing.peak_rss_mb is not None:
            click.echo(f"  {'peak memory':<22}{timing.peak_rss_mb:8.0f} MB")
    if as_json:
        click.echo(json.dumps(timings, indent=2))
