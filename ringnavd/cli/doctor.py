"""`ringnavd doctor`: checks the installation, and says how to mend what is wrong."""

import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

import click

from ringnavd.cli.client import Client, NotRunningError, require_daemon_on
from ringnavd.cli.options import SERVICE_CONFIG, data_dir_option, service_config_option
from ringnavd.cli.output import output_file
from ringnavd.cli.remote import json_option
from ringnavd.common.text import printable
from ringnavd.doctor.finding import Verdict

if TYPE_CHECKING:
    from ringnavd.config import Config

COLOURS = {Verdict.OK: "green", Verdict.WARNING: "yellow", Verdict.FAILED: "red", Verdict.SKIPPED: None}


@click.command()
@click.option("--bundle", type=click.Path(dir_okay=False, path_type=Path), help="Also write a support bundle (.zip).")
@click.option("--force", is_flag=True, help="Replace the bundle if it exists.")
@click.option("--source", help="Check this source in place of the config's, if no daemon is running.")
@json_option
@data_dir_option
@service_config_option
def command(
    bundle: Path | None, force: bool, source: str | None, as_json: bool, data_dir: Path | None, config_path: Path | None
) -> None:
    """Check the camera, lens, model, speed, permissions, disk, UART and links. Exits with 1 if a check fails.

    While the daemon runs it is asked, and its camera is left alone. Links are never opened.
    """
    from ringnavd.doctor.bundle import write_bundle
    from ringnavd.doctor.examination import Examination

    overrides = {"source": source, "data_dir": data_dir}
    examination = Examination(config_path, overrides, partial(_status, data_dir), config_path == SERVICE_CONFIG)
    findings = []
    for finding in examination.findings():
        findings.append(finding)
        if not as_json:
            verdict = click.style(f"{finding.verdict:8}", COLOURS[finding.verdict])
            click.echo(f"{verdict} {finding.check:12} {printable(finding.detail)}")
            if finding.fix:
                click.echo(f"{'':21} Fix: {printable(finding.fix)}")
    failed = any(finding.verdict == Verdict.FAILED for finding in findings)
    if as_json:
        click.echo(json.dumps({"ok": not failed, "checks": [asdict(finding) for finding in findings]}, indent=2))
    if bundle:
        with output_file(bundle, force) as file:
            write_bundle(cast(TextIO, file).buffer, examination, findings)
        click.echo(f"Wrote {bundle}. It holds no token and no pictures.", err=True)
    sys.exit(failed)


def _status(named_data_dir: Path | None, config: "Config") -> dict[str, Any] | None:
    try:
        if named_data_dir:
            require_daemon_on(named_data_dir)
        return Client.local(config).status()
    except NotRunningError:
        return None
