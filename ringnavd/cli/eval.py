"""`ringnavd eval`."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import click

from ringnavd.cli.log_options import log_options, with_log
from ringnavd.cli.options import footage_options
from ringnavd.cli.progress import progress_bar, say
from ringnavd.common.extras import require_extra
from ringnavd.errors import InputError
from ringnavd.evaluation import ABLATIONS, DEGRADATIONS

if TYPE_CHECKING:
    from ringnavd.config import Config
    from ringnavd.evaluation.recordings import Reference
    from ringnavd.evaluation.trial import Trial


@click.command("eval")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--model",
    "models",
    multiple=True,
    default=["default"],
    metavar="NAME|FILE",
    help=f"A shipped model, an ONNX file, or an ablation: {', '.join(ABLATIONS)}. Repeat it to compare several.",
)
@click.option(
    "--degrade",
    "degradations",
    multiple=True,
    type=click.Choice([*DEGRADATIONS, "all"]),
    metavar="NAME",
    help=f"Also score under one of the paper's degradations: {', '.join(DEGRADATIONS)}, or all. May be repeated.",
)
@click.option(
    "--drift-correction/--no-drift-correction",
    default=None,
    help="Whether remembered views pull the heading back. They do by default.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.option("--plots", type=click.Path(path_type=Path, file_okay=False), metavar="DIR", help="Draw PNG plots here.")
@click.option("--force", is_flag=True, help="Replace plots that exist.")
@log_options
@footage_options
def command(
    paths: tuple[Path, ...],
    models: tuple[str, ...],
    degradations: tuple[str, ...],
    tilt: bool,
    as_json: bool,
    plots: Path | None,
    force: bool,
    log_path: Path | None,
    log_offset_s: float | None,
    **options: Any,
) -> None:
    """Score models against the truth, beside a baseline that always reports no turn.

    Each PATH is a recording with a truth.csv, a sequence of a public data set, or a folder of those. With --log, it is
    any footage, and the log's yaw is the truth.
    """
    from ringnavd.config import load_config
    from ringnavd.evaluation.recordings import Reference, open_references
    from ringnavd.evaluation.results import document, grouped, table
    from ringnavd.sources import open_footage

    configs = [load_config(None, {**options, "model": model}) for model in dict.fromkeys(models)]
    conditions = ["clean", *(name for name in DEGRADATIONS if {name, "all"} & set(degradations))]
    if plots:
        _check_plots(plots, force)
    say_once = cache(say)
    if log_path is None and log_offset_s is None:
        references = open_references(paths, configs[0], say_once)
    elif len(paths) > 1:
        raise InputError("--log belongs to one flight: give one PATH")
    else:
        # The default model finds the offset, so that every model is scored against the same truth.
        config = load_config(None, options)
        footage = with_log(open_footage(paths[0], config), config, log_path, log_offset_s, tilt)
        references = [Reference(paths[0].resolve().stem, footage, footage.truth() or (lambda t: None))]
    trials = _run_trials(references, configs, conditions, tilt, say_once)
    click.echo(json.dumps(document(grouped(trials)), indent=2) if as_json else table(grouped(trials)))
    if plots:
        from ringnavd.evaluation.plots import write_plots

        try:
            write_plots(trials, plots)
        except OSError as error:
            raise InputError(f"cannot write {error.filename or plots}: {error.strerror}") from None


def _run_trials(
    references: list["Reference"],
    configs: list["Config"],
    conditions: list[str],
    tilt: bool,
    say_once: Callable[[str], None],
) -> list["Trial"]:
    from ringnavd.evaluation.runners import new_runner
    from ringnavd.evaluation.trial import run_trial

    for config in configs:  # a wrong model is found now, and not after the others have run
        new_runner(config, references[0].footage)
    for reference in references:
        for note in reference.footage.notes:
            say_once(note)
    total = sum(reference.footage.frame_count or 0 for reference in references) * len(configs) * len(conditions)
    trials = []
    with progress_bar(total) as progress:
        for condition in conditions:
            for reference in references:
                trials += [
                    run_trial(config, reference, condition, tilt, say_once, progress.update) for config in configs
                ]
                trials.append(trials[-1].baseline())
    return trials


def _check_plots(folder: Path, force: bool) -> None:
    require_extra("plots", "--plots", "matplotlib")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None
    if not force and any(folder.glob("*.png")):
        raise InputError(f"{folder} holds pictures already: choose another folder, or give --force to replace plots")
