"""Which boot of this computer is running. Times from `time.monotonic()` can be compared only within one."""

from pathlib import Path


def boot_id() -> str:
    """Empty on a system that does not say."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""
