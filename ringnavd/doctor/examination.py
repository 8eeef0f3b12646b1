"""Runs every check in turn."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ringnavd.common.folder_lock import is_locked
from ringnavd.config import Config, load_config
from ringnavd.doctor import computer, heading
from ringnavd.doctor.finding import Finding, failed, ok, skipped, warning
from ringnavd.doctor.links import check_links
from ringnavd.doctor.systemd_unit import STOPPED_STATES, Account, unit_properties
from ringnavd.errors import InputError
from ringnavd.server.listening import running_settings
from ringnavd.telemetry.host_health import HostMeter

READ_JOURNAL = "`journalctl -u ringnavd -e` and `sudo ringnavd report` say why"

# The running daemon's status, or None if none listens. Raises InputError if one does, but cannot be asked.
AskStatus = Callable[[Config], dict[str, Any] | None]


class Examination:
    """`config` and `status` are filled in by `findings`, where they can be had."""

    def __init__(self, config_path: Path | None, overrides: dict[str, Any], ask: AskStatus, is_service: bool) -> None:
        self.config: Config | None = None
        self.status: dict[str, Any] | None = None
        self._config_path, self._overrides, self._ask = config_path, overrides, ask
        self._unit, self._is_service = unit_properties(), is_service

    def findings(self) -> Iterator[Finding]:
        try:
            self.config = config = load_config(self._config_path, self._overrides)
        except InputError as error:
            yield failed(
                "config", str(error), "correct that, and run this again; docs/configuration.md has the options"
            )
            return
        yield ok("config", str(self._config_path or "none is given, so the defaults apply"))

        service, may_be_running = self._check_service(config)
        yield service
        if self.status:
            yield from heading.ask_daemon(self.status)
        elif may_be_running:
            for check in ("camera", "lens", "model", "speed"):
                yield skipped(check, "a daemon may hold the camera, and it cannot be asked")
        else:
            yield from heading.try_here(config)

        account = Account.of_daemon(self._unit if self._is_service else {})
        telemetry = self.status["telemetry"] if self.status else HostMeter(config.data_dir).measure()
        yield from computer.check_permissions(config, account)
        yield computer.check_disk(config.data_dir, telemetry.get("log_error"))
        yield from computer.check_heat_and_power(telemetry)
        yield from check_links(config.links, self.status["links"] if self.status else [], account)

    def _check_service(self, config: Config) -> tuple[Finding, bool]:
        """The finding, and whether a daemon may be running."""
        unit = self._unit if self._is_service else {}
        try:
            self.status = self._ask(config)
        except InputError as error:
            return failed("service", str(error), "run this with sudo, and check [server] in the config"), True
        url = running_settings(config.server, config.data_dir).local_url()
        if self.status is None:
            return self._check_silent_service(config, url)

        running = f"ringnavd {self.status['version']} answers at {url}"
        if unit and unit["UnitFileState"] != "enabled":
            return warning("service", f"{running}, but will not start at boot", "sudo systemctl enable ringnavd"), True
        if unit and unit["NRestarts"] != "0":
            return warning("service", f"{running}; unplanned restarts: {unit['NRestarts']}", READ_JOURNAL), True
        return ok("service", running), True

    def _check_silent_service(self, config: Config, url: str) -> tuple[Finding, bool]:
        if self._unit and self._unit["ActiveState"] not in STOPPED_STATES:
            detail = f"the service is {self._unit['ActiveState']}, but not answering at {url}"
            return failed("service", detail, f"restart it if the config has changed; else {READ_JOURNAL}"), True
        if is_locked(config.data_dir):
            detail = f"a daemon has the data folder, but is not answering at {url}"
            return warning("service", detail, "give --config a file that has its [server] port"), True
        if self._unit and self._is_service:
            return warning("service", "it is stopped", "sudo systemctl start ringnavd"), False
        return skipped("service", "no daemon is running"), False
