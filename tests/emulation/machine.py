"""A Debian system with real systemd, which stands in for the Pi. Its network is its own loopback, and nothing else."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
from harness import wait_until

ROOTS = Path("/var/cache/ringnavd-ci")
CHECKOUT = Path(__file__).parents[2]
CERTIFICATES = os.environ.get("PIP_CERT", "/etc/ssl/certs/ca-certificates.crt")
LENT_SETTINGS = ("PIP_INDEX_URL", "PIP_DEFAULT_TIMEOUT", "http_proxy", "https_proxy", "no_proxy", "MAX_JOBS")
INSTALL_TIMEOUT_S = 3600


def built_root(name):
    if os.geteuid() or not (ROOTS / f"{name}.ready").exists():
        pytest.skip("emulation needs root, and the systems that .ci/needs/emulation.sh builds")
    return ROOTS / name


class Machine:
    """A context manager. It boots as the root was built, and all that is done to it is thrown away."""

    def __init__(self, suite):
        self._base = built_root(suite)

    def __enter__(self):
        self._scratch = Path(tempfile.mkdtemp(prefix="ringnavd-"))
        hierarchy = next(mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2")
        self._cgroup = Path(hierarchy, self._scratch.name)
        self._cgroup.mkdir()
        unshare = "unshare --mount --pid --fork --kill-child --net --uts --ipc --cgroup"
        command = f'echo $$ > {self._cgroup}/cgroup.procs; exec {unshare} sh "$@"'
        arguments = [Path(__file__).with_name("boot.sh"), self._base, self._scratch, CHECKOUT, CERTIFICATES]
        self._unshare = subprocess.Popen(["sh", "-c", command, "sh", *arguments], stdin=subprocess.DEVNULL)
        try:
            self._init = wait_until(self._find_init)
            wait_until(lambda: self.run("systemctl is-system-running", check=False).strip() in ("running", "degraded"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._unshare.kill()  # with PID 1 goes every process in its namespace
        self._unshare.wait()
        wait_until(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text())
        for folder, _, _ in os.walk(self._cgroup, topdown=False):
            Path(folder).rmdir()
        self._scratch.rmdir()

    def _find_init(self):
        assert self._unshare.poll() is None, "it did not boot"
        return next(
            (child for child in psutil.Process(self._unshare.pid).children() if child.name() == "systemd"), None
        )

    def command(self, script, online=False):
        """The command line that runs a shell script inside. `online` lends it this computer's network."""
        settings = [f"{name}={os.environ[name]}" for name in LENT_SETTINGS if name in os.environ]
        return [
            *("nsenter", "--target", str(self._init.pid), "--mount", "--pid", "--uts", "--ipc", "--cgroup"),
            *([] if online else ["--net"]),
            *("env", "-i", "HOME=/root", "LANG=C.UTF-8", "PATH=/usr/local/bin:/usr/sbin:/usr/bin"),
            *("PIP_CERT=/host-certificates.crt", *settings, "bash", "-ec", script),
        ]

    def run(self, script, check=True, online=False, stdin=b""):
        """Returns all that it printed."""
        done = subprocess.run(
            self.command(script, online),
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=INSTALL_TIMEOUT_S,
        )
        assert not (check and done.returncode), f"{script}\n{done.stdout.decode()}"
        return done.stdout.decode()

    def write(self, path, content):
        self.run(
            f"mkdir -p $(dirname {path}); cat > {path}", stdin=content.encode() if isinstance(content, str) else content
        )

    def install(self, options="", check=True):
        return self.run(f"/checkout/scripts/install.sh {options}", check, online=True)

    def unit(self, name):
        return self.run(f"systemctl show ringnavd --value --property={name}").strip()

    def wait_for(self, condition=lambda status: True, logged=True):
        """The first status of the service that has an estimate and a logged run, and meets the condition."""

        def met():
            status = json.loads(self.run("ringnavd status --json 2> /dev/null || echo null"))
            begun = status and status["estimate"] and (status["telemetry"]["run"] or not logged)
            return begun and condition(status) and status

        return wait_until(met, what=lambda: self.run("journalctl --unit ringnavd --lines 30"))

    def endings(self):
        """How each logged run ended, by its number."""
        return {run["run"]: run["ended"] for run in json.loads(self.run("ringnavd report --json"))}
