"""The one gate that every request and websocket passes: Origin, Host, token, role, rate and size."""

import socket
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

import psutil
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ringnavd.common.loopback import is_loopback
from ringnavd.server import limits
from ringnavd.server.sessions import Sessions
from ringnavd.server.token import Role, role_of

SESSION_PATH = "/api/session"
ROLE_HEADER = "Ringnavd-Role"
HOW_TO_GET_IN = (
    "Run `ringnavd status` on the machine that runs ringnavd (with sudo, for the service) and open its link, "
    "or send the token from that link as `Authorization: Bearer TOKEN`."
)
SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_own_host(host_header: str) -> bool:
    """Any other name may be a stranger's, pointed at this machine to get a page of theirs past the Origin check."""
    name = ""
    with suppress(ValueError):
        name = (urlsplit(f"//{host_header}").hostname or "").removesuffix(".")
    if is_loopback(name) or name.endswith(".localhost"):
        return True
    machine = socket.gethostname().lower()
    short = machine.partition(".")[0]
    addresses = {nic.address.partition("%")[0] for nics in psutil.net_if_addrs().values() for nic in nics}
    return name.partition("%")[0] in {machine, short, f"{short}.local", *addresses}


class Gate:
    """With no token, the server listens on loopback only, and whoever reaches it has control."""

    def __init__(self, app: ASGIApp, token: str | None, sessions: Sessions, public_paths: Collection[str]) -> None:
        self._app = app
        self._sessions = sessions
        self._token = token
        self._public_paths = public_paths
        self._budget = limits.RequestBudget()
        self._websockets = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        role = role_of(self._sessions.offered_token(connection), self._token) if self._token else Role.CONTROL
        scope["role"], scope["has_token"] = role, self._token is not None

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS | {ROLE_HEADER: role or "none"})
            await send(message)

        try:
            self._check_limits(connection)
            self._check_caller(connection)
            self._check_role(connection, role)
        except HTTPException as refusal:
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await response(scope, receive, send_with_headers)
        if scope["type"] == "http":
            return await self._app(scope, _limited_body(receive), send_with_headers)
        self._websockets += 1
        try:
            async with self._sessions.lasting(connection):
                await self._app(scope, receive, send)
        except TimeoutError:
            with suppress(OSError, RuntimeError):  # it had closed already
                await send({"type": "websocket.close", "code": WS_1008_POLICY_VIOLATION, "reason": "Signed out."})
        finally:
            self._websockets -= 1

    def _check_limits(self, connection: HTTPConnection) -> None:
        if not self._budget.spend(connection.client.host if connection.client else ""):
            advice = f"Too many requests: the limit is {limits.REQUESTS_PER_S} a second. /ws sends every estimate."
            raise HTTPException(429, advice, {"Retry-After": "1"})
        if connection.scope["type"] == "websocket" and self._websockets >= limits.MAX_WEBSOCKETS:
            raise HTTPException(503, f"All {limits.MAX_WEBSOCKETS} websockets are in use. Close some dashboards.")
        _check_body_size(int(connection.headers.get("content-length", 0)))

    def _check_caller(self, connection: HTTPConnection) -> None:
        host = connection.headers.get("host", "localhost").lower()
        origin = connection.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(
                403,
                f"Pages from {origin} may not use ringnavd. Open its own address in the browser. "
                "A program should send no Origin header, and a reverse proxy must pass the Host header on unchanged.",
            )
        if self._token is None and not is_own_host(host):
            raise HTTPException(
                403,
                f"{host} is not a name of this machine. Use localhost, "
                "or set token_on_loopback = true under [server] to use any name with a token.",
            )

    def _check_role(self, connection: HTTPConnection, role: Role | None) -> None:
        path = connection.scope["path"]
        only_looks = connection.scope.get("method", "GET") in ("GET", "HEAD")
        if role is None and not (only_looks and path in self._public_paths):
            offered = self._sessions.offered_token(connection)
            problem = "The access token is not this ringnavd's." if offered else "Sign in first."
            raise HTTPException(401, f"{problem} {HOW_TO_GET_IN}", {"WWW-Authenticate": "Bearer"})
        if role is Role.VIEW and not only_looks and path != SESSION_PATH:
            raise HTTPException(403, f"This is the view-only token, which changes nothing. {HOW_TO_GET_IN}")


def _check_body_size(size_bytes: int) -> None:
    if size_bytes > limits.MAX_BODY_BYTES:
        raise HTTPException(413, f"The body is larger than the limit of {limits.MAX_BODY_BYTES} bytes.")


def _limited_body(receive: Receive) -> Receive:
    """A chunked body states no length, so it is counted as it comes."""
    size_bytes = 0

    async def counting() -> Message:
        nonlocal size_bytes
        message = await receive()
        size_bytes += len(message.get("body", b""))
        _check_body_size(size_bytes)
        return message

    return counting
