"""The support bundle: what someone needs to find a fault from afar, without the token and without pictures."""

import contextlib
import importlib.metadata
import json
import platform
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import IO

from ringnavd.config import Config
from ringnavd.doctor.examination import Examination
from ringnavd.doctor.finding import Finding
from ringnavd.doctor.links import BOOT_CONFIG
from ringnavd.doctor.systemd_unit import UNIT, output_of
from ringnavd.errors import InputError
from ringnavd.server.token import read_token, view_token
from ringnavd.telemetry.host_health import board_name, system_text
from ringnavd.telemetry.redact import redacted
from ringnavd.telemetry.runs import RUN_FILES, list_runs, logs_folder

BUNDLED_RUNS = 3
JOURNAL = ("journalctl", "--no-pager", "--quiet", "--output=short-monotonic", "--lines=500")


def write_bundle(file: IO[bytes], examination: Examination, findings: list[Finding]) -> None:
    """Nothing should hold the tokens, but every line is searched for them all the same."""
    tokens = _tokens(examination.config)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
        for name, lines in _contents(examination, findings):
            with bundle.open(f"ringnavd-support/{name}", "w") as member:
                for line in lines:
                    for token in tokens:
                        line = line.replace(token, "(token)")
                    member.write(line.encode(errors="replace"))


def _tokens(config: Config | None) -> list[str]:
    with contextlib.suppress(InputError):
        if config:
            token = read_token(config.server.token_path(config.data_dir))
            return [token, view_token(token)]
    return []


def _contents(examination: Examination, findings: list[Finding]) -> Iterator[tuple[str, Iterable[str]]]:
    config = examination.config
    system = {
        "board": board_name(),
        "platform": platform.platform(),
        "os": system_text(Path("/etc/os-release")).splitlines(),
        "boot_config": system_text(Path(BOOT_CONFIG)).splitlines(),
        "python": platform.python_version(),
        "packages": {package.name: package.version for package in importlib.metadata.distributions()},
    }
    for name, data in {
        "doctor": [redacted(asdict(finding)) for finding in findings],
        "status": examination.status,
        "config": config and redacted(config.as_json()),
        "system": system,
    }.items():
        yield f"{name}.json", [json.dumps(data, indent=2)]
    yield "journal.txt", map(redacted, output_of(*JOURNAL, "--unit", UNIT).splitlines(keepends=True))
    if board_name():  # a Pi's kernel reports camera, card and supply faults
        yield "kernel.txt", [output_of(*JOURNAL, "--dmesg")]
    if config:
        with contextlib.suppress(OSError):
            for run in list_runs(logs_folder(config.data_dir))[-BUNDLED_RUNS:]:
                for name in RUN_FILES:
                    yield f"logs/{run.name}/{name}", _lines(run.folder / name)


def _lines(path: Path) -> Iterator[str]:
    with contextlib.suppress(OSError):
        if not path.is_symlink():  # this runs as root, in a folder that the service can write to
            with path.open(encoding="utf-8", errors="replace") as file:
                yield from file
