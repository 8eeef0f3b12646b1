"""`ringnavd report`: lists the logged runs, and turns one into a page."""

import json
from pathlib import Path

import click

from ringnavd.cli.options import data_dir_option, service_config_option
from ringnavd.cli.output import output_file
from ringnavd.cli.remote import json_option
from ringnavd.common.text import printable
from ringnavd.errors import InputError
from ringnavd.telemetry.runs import (
    COPIED,
    CUT_SHORT,
    DOWNLOADED,
    HEADER_FILE,
    RUN_FILES,
    RUN_NAME,
    Run,
    list_runs,
    logs_folder,
)
from ringnavd.telemetry.wording import duration_text


@click.command()
@click.argument("run", required=False)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: run-NUMBER.html]")
@click.option("--force", is_flag=True, help="Replace the output if it exists.")
@json_option
@data_dir_option
@service_config_option
def command(
    run: str | None, out: Path | None, force: bool, as_json: bool, data_dir: Path | None, config_path: Path | None
) -> None:
    """List the logged runs, or turn one into a single HTML file with charts and a summary.

    RUN is a number, `latest`, `previous`, a run's folder, or the .tar of one from the dashboard. A folder of runs is
    listed. With --json, the summary is printed, and a page is written only if --out is given.
    """
    from ringnavd.config import load_config

    def own_logs() -> Path:
        return logs_folder(load_config(config_path, {"data_dir": data_dir}).data_dir)

    try:
        if run and Path(run).exists() and not run.isdecimal():
            _from_path(Path(run), out, force, as_json)
        elif run or out:
            _report(_chosen(own_logs(), run or "latest"), out, force, as_json)
        else:
            _list(own_logs(), as_json)
    except BrokenPipeError:
        raise
    except OSError as error:
        hint = ". Try again with sudo" if isinstance(error, PermissionError) else ""
        raise InputError(f"cannot read {error.filename}: {error.strerror}{hint}") from None


def _from_path(path: Path, out: Path | None, force: bool, as_json: bool) -> None:
    from ringnavd.telemetry.report.reader import unpacked_run

    if path.is_file() and path.suffix.lower() == ".tar":
        with unpacked_run(path) as folder:
            _report(Run.at(folder, DOWNLOADED), out, force, as_json)
    elif path.is_file() and path.name not in RUN_FILES:
        raise InputError(f"{path} is not a run's log: give a run's number, its folder, or its .tar from the dashboard")
    elif path.is_file() or (path / HEADER_FILE).exists() or RUN_NAME.fullmatch(path.name):
        _report(Run.at(path.parent if path.is_file() else path), out, force, as_json)
    else:
        _list(logs_folder(path) if logs_folder(path).is_dir() else path, as_json, COPIED)


def _chosen(logs_dir: Path, wanted: str) -> Run:
    runs = list_runs(logs_dir)
    by_name = {name: run for run in runs for name in (run.name, str(run.number))}
    by_name |= zip(("latest", "previous"), reversed(runs), strict=False)
    if (run := by_name.get(wanted.lstrip("0"))) is None:
        there = f"has runs {runs[0].number} to {runs[-1].number}" if runs else "has no runs"
        raise InputError(f"there is no run or path {wanted!r}: {logs_dir} {there}. `ringnavd report` lists them")
    return run


def _list(logs_dir: Path, as_json: bool, unended: str = CUT_SHORT) -> None:
    runs = [run.as_json() for run in list_runs(logs_dir, unended)]
    if as_json:
        click.echo(json.dumps(runs, indent=2))
    elif not runs:
        click.echo(f"There are no runs in {logs_dir}.")
    else:
        click.echo(f"{'Run':>6}  {'Length':>8}  {'MB':>5}  {'Source':20}  Ended")
        for run in runs:
            length, megabytes = duration_text(run["duration_s"]), run["size_bytes"] / 1e6
            source = str(run["source"] or "unknown")[-20:]
            click.echo(printable(f"{run['run']:6}  {length:>8}  {megabytes:5.1f}  {source:20}  {run['ended']}"))
        click.echo(f"\nThey are in {logs_dir}. `ringnavd report {runs[-1]['run']}` turns one into a page.")


def _report(run: Run, out: Path | None, force: bool, as_json: bool) -> None:
    from ringnavd.telemetry.report.page import report_html
    from ringnavd.telemetry.report.reader import read_run
    from ringnavd.telemetry.report.summary import summarise

    logged = read_run(run)
    if logged.damaged_rows:
        click.echo(f"Damaged rows, which are left out: {logged.damaged_rows}", err=True)
    if out or not as_json:
        out = out or Path(f"run-{run.number:06d}.html")
        with output_file(out, force) as file:
            file.write(report_html(logged))
        click.echo(f"Wrote {out}", err=True)
    if as_json:
        click.echo(json.dumps(summarise(logged), indent=2))
