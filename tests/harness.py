"""Runs the real program, as a user would. conftest.py offers these as fixtures."""

import csv
import os
import re
import signal
import socket
import subprocess
import sys
import time

import httpx

COMMAND = [sys.executable, "-m", "ringnavd"]
DEADLINE_S = 60  # generous, because the machine may be busy


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=DEADLINE_S, what=None):
    """Returns the first true value of `condition()`."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"gave up waiting for {what() if what else condition}"
        time.sleep(0.03)
    return value


def environment(folder, extra=None):
    """One in which the program keeps its data in `folder`, and knows of no systemd."""
    service = {"STATE_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_USEC"}
    inherited = {name: value for name, value in os.environ.items() if name not in service}
    return inherited | {"XDG_STATE_HOME": str(folder)} | (extra or {})


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def column(rows, name):
    return [float(row[name]) for row in rows]


class Daemon:
    """`ringnavd run` on a free port, and on the simulator unless another source is given."""

    def __init__(self, folder, args, config=None, env=None):
        folder.mkdir()
        args = [str(arg) for arg in args]
        self.config_path = folder / "config.toml"
        self.config_path.write_text(config or "")
        if "--config" not in args:
            args += ["--config", str(self.config_path)]
            if "--source" not in args and not re.search(r"^source\b", config or "", re.MULTILINE):
                args += ["--source", "sim"]
        if "--port" not in args:
            args += ["--port", "0"]
        self.data_dir = folder / "ringnavd"
        if "--data-dir" in args:
            self.data_dir = folder / args[args.index("--data-dir") + 1]
        self._output = folder / "output.txt"
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*COMMAND, "run", *args], stdout=output, stderr=output, env=environment(folder, env)
            )
        self._client = httpx.Client(trust_env=False, timeout=DEADLINE_S, verify=False)

    def wait_for_address(self):
        def address():
            self._assert_running()
            return re.search(r"Dashboard: (http://\S+:(\d+))\s", self.output())

        found = wait_until(address, what=self.output)
        self.url, self.port = found[1], int(found[2])

    def output(self):
        return self._output.read_text()

    def request(self, method, path, **options):
        token = self.data_dir / "token"
        headers = {"Authorization": f"Bearer {token.read_text().split()[0]}"} if token.exists() else {}
        return self._client.request(method, self.url + path, headers=headers, **options)

    def status(self):
        return self.request("GET", "/api/status").raise_for_status().json()

    def wait_for(self, condition, timeout_s=DEADLINE_S):
        """The first status that has an estimate and meets the condition."""

        def met():
            self._assert_running()
            status = self.status()
            return status["estimate"] and condition(status) and status

        return wait_until(met, timeout_s, what=lambda: f"a status:\n{self.status()}\n{self.output()}")

    def wait_for_state(self, state):
        """The first estimate in this state."""
        return self.wait_for(lambda status: status["estimate"]["state"] == state)["estimate"]

    def stop(self, signal_number=signal.SIGTERM):
        """Returns the exit status."""
        self._client.close()
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(DEADLINE_S)
        finally:
            self.process.kill()

    def _assert_running(self):
        assert self.process.poll() is None, f"the daemon has exited:\n{self.output()}"
