"""Checks of the computer: permissions, disk, heat and power."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ringnavd.config import Config
from ringnavd.doctor.finding import Finding, failed, ok, skipped, warning
from ringnavd.doctor.systemd_unit import Account
from ringnavd.server.token import OPEN_TO_OTHERS
from ringnavd.telemetry.host_health import free_disk_mb, nearest_existing
from ringnavd.telemetry.wording import figure_text

FULL_DISK_MB = 20
LOW_DISK_MB = 500
HOT_C = 75  # a Pi slows itself at 80
PI_CAMERA_DEVICES = (
    "dev/media*",
    "dev/video*",
    "dev/v4l-subdev*",
    "dev/dma_heap/vidbuf_cached",
    "dev/dma_heap/linux,cma",
)
READ_WRITE = os.R_OK | os.W_OK


def check_device(check: str, device: Path, account: Account) -> Iterator[Finding]:
    if not account.may(device, READ_WRITE):
        if device.stat().st_gid and device.stat().st_gid not in account.gids:
            fix = f"sudo usermod -aG {device.group()} {account.name}, then restart ringnavd or log in again"
        else:
            fix = "no group may use it: add a udev rule that gives it mode 0660 and the group video or dialout"
        yield failed(check, f"user {account.name} cannot open {device}", fix)


def check_permissions(config: Config, account: Account, root: Path = Path("/")) -> list[Finding]:
    try:
        problems = list(_permission_problems(config, account, root))
    except PermissionError as error:
        return [warning("permissions", f"cannot look at {error.filename}", "run this with sudo")]
    return problems or [ok("permissions", f"user {account.name} can use its files and devices")]


def _permission_problems(config: Config, account: Account, root: Path) -> Iterator[Finding]:
    data_dir, token = config.data_dir, config.server.token_path(config.data_dir)
    for folder in (nearest_existing(data_dir), data_dir / "logs", data_dir / "recordings"):
        if folder.exists() and not account.may(folder, READ_WRITE | os.X_OK):
            fix = f"sudo install -d {data_dir} && sudo chown -R {account.name}: {data_dir}"
            yield failed("permissions", f"user {account.name} cannot write to {folder}", fix)
    for file in (token, config.camera, Path(config.model) if config.model.endswith(".onnx") else None):
        if file and file.exists() and not account.may(file, os.R_OK):
            fix = f"keep it outside /home and /root, and run: sudo chown {account.name} {file}"
            yield failed("permissions", f"user {account.name} cannot read {file}", fix)
    if token.exists() and token.stat().st_mode & OPEN_TO_OTHERS:
        yield failed("permissions", "every user of this machine can open the token", f"sudo chmod 600 {token}")

    source = config.source or ""
    patterns = PI_CAMERA_DEVICES if source == "picamera" else [source[1:]] if source.startswith("/dev/") else []
    for device in (device for pattern in patterns for device in sorted(root.glob(pattern))):
        if problems := list(check_device("permissions", device, account)):
            yield from problems
            return  # the camera's other devices have the same cause


def check_disk(data_dir: Path, log_error: str | None) -> Finding:
    make_room = f"delete recordings, on the dashboard or in {data_dir / 'recordings'}"
    check_card = "look in `dmesg` for card errors, and turn off the read-only overlay in raspi-config"
    if (free_mb := free_disk_mb(data_dir)) is None:
        return warning("disk", f"cannot look at {data_dir}", "run this with sudo")
    room = f"{free_mb:,.0f} MB are free in {data_dir}"
    if free_mb < FULL_DISK_MB:
        return failed("disk", f"the disk is full: {room}", make_room)
    if log_error:
        return failed("disk", f"the log is not being written: {log_error}", f"mend any permissions above, {check_card}")
    try:
        tempfile.TemporaryFile(dir=nearest_existing(data_dir)).close()
    except PermissionError:
        pass  # the check of permissions judges that, for the right user
    except OSError as error:
        return failed("disk", f"cannot write to {data_dir}: {error.strerror}", check_card)
    return warning("disk", f"only {room}", make_room) if free_mb < LOW_DISK_MB else ok("disk", room)


def check_heat_and_power(host: Mapping[str, Any]) -> Iterator[Finding]:
    """From the host fields of a telemetry sample."""
    temperature_c = host.get("temperature_c")
    temperature, cool_it = figure_text(temperature_c, " °C"), "fit a heat sink, and keep it out of the sun"
    if host.get("throttled"):
        yield failed("heat", f"the processor is being slowed; temperature {temperature}", cool_it)
    elif host.get("throttled_since_boot"):
        yield warning("heat", f"the processor was slowed earlier; temperature now {temperature}", cool_it)
    elif temperature_c is None:
        yield skipped("heat", "there is no thermometer")
    else:
        yield warning("heat", temperature, cool_it) if temperature_c >= HOT_C else ok("heat", temperature)

    if host.get("under_voltage") is None:
        yield skipped("power", "the supply is not measurable on this computer")
    elif host["under_voltage"] or host["under_voltage_since_boot"]:
        yield failed("power", "the supply has been too low", "use a 5 V supply of at least 2.5 A, and short wires")
    else:
        yield ok("power", "no under-voltage since boot")
