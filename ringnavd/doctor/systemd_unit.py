"""What systemd knows about the service, and what the user that runs it may open."""

import grp
import os
import pwd
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

UNIT = "ringnavd.service"
COMMAND_TIMEOUT_S = 10.0
STOPPED_STATES = ("inactive", "failed")


def output_of(*command: str) -> str:
    """Nothing, on a system without that command."""
    try:
        return subprocess.run(command, capture_output=True, errors="replace", timeout=COMMAND_TIMEOUT_S).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def unit_properties() -> dict[str, str]:
    """Empty where the service is not installed."""
    names = "LoadState,ActiveState,UnitFileState,NRestarts,User,SupplementaryGroups"
    lines = output_of("systemctl", "show", UNIT, f"--property={names}").splitlines()
    properties = {name: value for name, _, value in (line.partition("=") for line in lines)}
    return properties if properties.get("LoadState") == "loaded" else {}


@dataclass(frozen=True)
class Account:
    """`sudo ringnavd doctor` may open anything, so permissions are worked out for the daemon's user instead."""

    name: str
    uid: int
    gids: frozenset[int]

    @classmethod
    def of_daemon(cls, unit: dict[str, str]) -> Self:
        users = {user.pw_name: user for user in pwd.getpwall()}
        if (user := users.get(unit.get("User", ""))) is None:
            name = next((user.pw_name for user in users.values() if user.pw_uid == os.getuid()), str(os.getuid()))
            return cls(name, os.getuid(), frozenset([os.getgid(), *os.getgroups()]))
        granted = [group.gr_gid for group in grp.getgrall() if group.gr_name in unit["SupplementaryGroups"].split()]
        return cls(user.pw_name, user.pw_uid, frozenset(os.getgrouplist(user.pw_name, user.pw_gid) + granted))

    def may(self, path: Path, access: int) -> bool:
        """`access` is as for os.access."""
        if self.uid == os.getuid():
            return os.access(path, access)
        path = path.resolve()
        return self._allowed(path, access) and all(self._allowed(folder, os.X_OK) for folder in path.parents)

    def _allowed(self, path: Path, access: int) -> bool:
        info = path.stat()
        shift = 6 if info.st_uid == self.uid else 3 if info.st_gid in self.gids else 0
        return info.st_mode >> shift & access == access
