"""Browsers that are signed in. The cookie holds the token and a random name, by which a browser's sockets are found."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import HTTPConnection

SEPARATOR = "."  # no token holds one
REMEMBERED_ENDINGS = 256


def cookie_name(connection: HTTPConnection) -> str:
    """Browsers share cookies between ports, and one machine may run several daemons."""
    return f"ringnavd-{connection.scope['server'][1]}"


def cookie_of(connection: HTTPConnection) -> str:
    return connection.cookies.get(cookie_name(connection), "")


def bearer_of(connection: HTTPConnection) -> str | None:
    scheme, _, credentials = connection.headers.get("authorization", "").partition(" ")
    return credentials.strip() if scheme.lower() == "bearer" else None


class Sessions:
    """Belongs to the server's event loop."""

    def __init__(self) -> None:
        self._sockets: dict[asyncio.Timeout, str] = {}
        # Another tab may reconnect before the browser has heard that its cookie is gone.
        self._ended: deque[str] = deque(maxlen=REMEMBERED_ENDINGS)

    def offered_token(self, connection: HTTPConnection) -> str:
        if (bearer := bearer_of(connection)) is not None:
            return bearer
        cookie = cookie_of(connection)
        return "" if cookie in self._ended else cookie.partition(SEPARATOR)[0]

    def begin(self, request: HTTPConnection) -> str:
        """The cookie for this request's token. With another token than before, the browser's old session ends."""
        token, cookie = self.offered_token(request), cookie_of(request)
        if cookie.startswith(token + SEPARATOR) and cookie not in self._ended:
            return cookie
        self.end(request)
        return token + SEPARATOR + secrets.token_urlsafe(12)

    def end(self, request: HTTPConnection) -> None:
        cookie = cookie_of(request)
        if SEPARATOR in cookie:  # a bare token may be other browsers' cookie too
            self._ended.append(cookie)
        for ending in [ending for ending, its_cookie in self._sockets.items() if cookie and its_cookie == cookie]:
            del self._sockets[ending]
            ending.reschedule(0)

    @asynccontextmanager
    async def lasting(self, websocket: HTTPConnection) -> AsyncIterator[None]:
        """Raises TimeoutError when the session that let this websocket in ends."""
        async with asyncio.timeout(None) as ending:
            self._sockets[ending] = cookie_of(websocket) if bearer_of(websocket) is None else ""
            try:
                yield
            finally:
                self._sockets.pop(ending, None)
