"""Asks the running daemon, over its HTTP API. It alone holds the camera and the links."""

import http.client
import json
import os
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import parse_qs, urlsplit

from ringnavd.common.folder_lock import is_locked
from ringnavd.common.text import printable
from ringnavd.errors import InputError
from ringnavd.server.token import TOKEN_PATTERN, read_token

if TYPE_CHECKING:
    from ringnavd.config import Config

TOKEN_VARIABLE = "RINGNAVD_TOKEN"
READ_TIMEOUT_S = 5.0
CHANGE_TIMEOUT_S = 60.0  # stopping a recording waits for the card
MAX_ANSWER_BYTES = 4 << 20
CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


class NotRunningError(InputError):
    """Nothing listens at the daemon's address."""


@dataclass(frozen=True)
class Client:
    """Built on http.client, which uses no proxy and follows no redirect, so the token goes nowhere else."""

    url: str
    token: str | None = field(default=None, repr=False)

    @classmethod
    def local(cls, config: "Config") -> Self:
        """The daemon that runs on the config's data folder."""
        from ringnavd.server.listening import running_settings

        server = running_settings(config.server, config.data_dir)
        path = server.token_path(config.data_dir)
        has_token = os.access(path, os.R_OK) or (server.needs_token and _hidden(path))
        return cls(server.local_url(), read_token(path) if has_token else None)

    @classmethod
    def at(cls, link: str) -> Self:
        """From an address or a sign-in link. This machine's own token is never sent to it."""
        try:
            parts = urlsplit(link if "://" in link else f"http://{link}")
            usable = parts.scheme in CONNECTIONS and parts.hostname and parts.port != 0 and not parts.username
        except ValueError:
            usable = False
        if not usable:
            raise InputError("--url must be the daemon's address or a sign-in link, such as http://drone.local:8360")
        token = parse_qs(parts.fragment).get("token", [os.environ.get(TOKEN_VARIABLE, "")])[0].strip()
        if token and not TOKEN_PATTERN.fullmatch(token):
            raise InputError("that is not a token. Copy the whole link that `sudo ringnavd status --sign-in` prints")
        return cls(f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}", token or None)

    def status(self) -> dict[str, Any]:
        return self.ask("GET", "/api/status", expected_key="estimate")

    def recording(self, action: str) -> dict[str, Any]:
        """`action` is start, stop or save-recent."""
        return self.ask("POST", f"/api/recording/{action}", expected_key="active")

    def calibration(self, step: str | None = None) -> dict[str, Any]:
        """Its status, after `step` if that is start, cancel or apply."""
        if step is None:
            return self.ask("GET", "/api/calibration", expected_key="phase")
        return self.ask("POST", f"/api/calibration/{step}", expected_key="phase")

    def ask(self, method: str, route: str, expected_key: str, body: object = None) -> dict[str, Any]:
        """The answer of any route that gives a JSON object. `expected_key` tells ringnavd from another server."""
        code, content = self._exchange(method, route, body)
        try:
            answer = json.loads(content)
        except (ValueError, RecursionError):
            answer = None
        if isinstance(answer, dict) and code == http.HTTPStatus.OK and expected_key in answer:
            return answer
        if code == http.HTTPStatus.UNAUTHORIZED:
            raise InputError(
                f"{self.url} {'does not accept this' if self.token else 'needs its'} token. On that machine use sudo; "
                f"elsewhere, give --url the link that `sudo ringnavd status` prints, or set {TOKEN_VARIABLE}"
            )
        if isinstance(answer, dict) and answer.get("detail") not in (None, http.HTTPStatus.NOT_FOUND.phrase):
            raise InputError(printable(answer["detail"]))
        raise InputError(f"what answers at {self.url} is not ringnavd (HTTP {code})")

    def _exchange(self, method: str, route: str, body: object) -> tuple[int, bytes]:
        parts = urlsplit(self.url)
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if body is not None:
            headers["Content-Type"] = "application/json"
        timeout_s = READ_TIMEOUT_S if method == "GET" else CHANGE_TIMEOUT_S
        try:
            with closing(CONNECTIONS[parts.scheme](parts.netloc, timeout=timeout_s)) as connection:
                connection.request(method, parts.path + route, None if body is None else json.dumps(body), headers)
                response = connection.getresponse()
                return response.status, response.read(MAX_ANSWER_BYTES)
        except ConnectionRefusedError:
            raise NotRunningError(
                f"ringnavd is not running at {self.url}. Start it with `sudo systemctl start ringnavd` or "
                "`ringnavd run`. If it runs elsewhere, give its --data-dir, or its address with --url"
            ) from None
        except (OSError, http.client.HTTPException, UnicodeError) as error:
            raise InputError(f"no answer from {self.url}: {printable(error)}") from None


def require_daemon_on(data_dir: Path) -> None:
    """For a folder that the user named. The config's port may belong to another daemon, which must be left alone."""
    can_tell = os.access(data_dir, os.R_OK) or not _hidden(data_dir)
    if can_tell and not is_locked(data_dir):
        raise NotRunningError(
            f"ringnavd is not running on the data folder {data_dir}. Start it with `ringnavd run` and the same "
            "--data-dir, or give its address with --url"
        )


def _hidden(path: Path) -> bool:
    """It may be there, but this user cannot see it. A token that is missing only means a daemon that never ran."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
