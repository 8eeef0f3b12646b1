"""Measures the process and the computer under it: memory, processor, disk, heat and power."""

import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import psutil

MEGABYTE = 1e6
THROTTLING_PERIOD_S = 10.0
VCGENCMD_TIMEOUT_S = 1.0

# Bits of `vcgencmd get_throttled`. Each is repeated higher up for "has happened since boot".
UNDER_VOLTAGE = 0b0001
SLOWED = 0b1110
SINCE_BOOT_SHIFT = 16


def system_text(path: Path) -> str:
    """A file of /proc or /sys, or nothing on a system that lacks it."""
    try:
        return path.read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""


def board_name(root: Path = Path("/")) -> str:
    """Such as "Raspberry Pi Zero 2 W Rev 1.0". Empty on a PC."""
    return system_text(root / "proc/device-tree/model")


def nearest_existing(folder: Path) -> Path:
    """The folder, or the one in which it would be made."""
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())


def free_disk_mb(folder: Path) -> float | None:
    try:
        return round(shutil.disk_usage(nearest_existing(folder)).free / MEGABYTE, 1)
    except OSError:
        return None


class HostMeter:
    def __init__(self, data_dir: Path, root: Path = Path("/")) -> None:
        self._data_dir, self._root = data_dir, root
        self._process = psutil.Process()
        self._process.cpu_percent()  # the first call only starts the count
        self._senses_voltage = "Pi Zero" not in board_name(root)
        self._throttle_bits: int | None = None
        self._next_throttling_s = 0.0

    def measure(self) -> dict[str, Any]:
        """The host fields of a `Sample`. May take a second, so keep it away from the frame loop."""
        try:
            return self._usage() | self._throttling()
        except (OSError, psutil.Error):  # as when memory or file descriptors run out; the next sample tries again
            return {}

    def _usage(self) -> dict[str, Any]:
        rss_mb = self._process.memory_info().rss / MEGABYTE
        # Not getrusage, whose peak starts at the size of the parent process.
        peak_kib = _number(r"VmHWM:\s*(\d+)", system_text(self._root / "proc/self/status"))
        millidegrees = _number(r"^(-?\d+)$", system_text(self._root / "sys/class/thermal/thermal_zone0/temp"))
        return {
            "rss_mb": round(rss_mb, 2),
            "peak_rss_mb": None if peak_kib is None else round(max(rss_mb, peak_kib * 1024 / MEGABYTE), 2),
            "cpu_percent": self._process.cpu_percent(),
            "free_memory_mb": round(psutil.virtual_memory().available / MEGABYTE, 1),
            "free_disk_mb": free_disk_mb(self._data_dir),
            "temperature_c": None if millidegrees is None else round(millidegrees / 1000, 1),
        }

    def _throttling(self) -> dict[str, bool]:
        if time.monotonic() >= self._next_throttling_s:
            self._next_throttling_s = time.monotonic() + THROTTLING_PERIOD_S
            self._throttle_bits = _ask_firmware_for_throttle_bits()
        if (bits := self._throttle_bits) is None:
            return {}
        masks = {"throttled": SLOWED} | ({"under_voltage": UNDER_VOLTAGE} if self._senses_voltage else {})
        now = {name: bool(bits & mask) for name, mask in masks.items()}
        return now | {f"{name}_since_boot": bool(bits >> SINCE_BOOT_SHIFT & mask) for name, mask in masks.items()}


def _ask_firmware_for_throttle_bits() -> int | None:
    if (vcgencmd := shutil.which("vcgencmd")) is None:
        return None
    try:
        answer = subprocess.run([vcgencmd, "get_throttled"], capture_output=True, timeout=VCGENCMD_TIMEOUT_S).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    return _number(r"throttled=0x([0-9a-fA-F]+)", answer.decode(errors="replace"), base=16)


def _number(pattern: str, text: str, base: int = 10) -> int | None:
    found = re.search(pattern, text)
    return int(found[1], base) if found else None
