"""Runs uvicorn, with the limits on connections that it lacks."""

import asyncio
import socket
import threading

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from ringnavd.server import limits

GOODBYE_S = 0.3
TOO_MANY_CONNECTIONS = (
    b"HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
    b'{"detail": "Too many connections are open. Close some dashboards and try again."}'
)


class LimitedHttp(H11Protocol):
    _overdue: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(high=0)
        addresses = [(getattr(other, "client", None) or "?")[0] for other in self.connections]
        from_here = addresses.count((self.client or "?")[0])
        if len(addresses) > limits.MAX_CONNECTIONS or from_here > limits.MAX_CONNECTIONS_PER_ADDRESS:
            transport.write(TOO_MANY_CONNECTIONS)
            transport.close()
        else:
            self._await_request()

    def on_response_complete(self) -> None:
        self._await_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._overdue:
            self._overdue.cancel()
        super().connection_lost(exc)

    def _await_request(self) -> None:
        """uvicorn's own idle timer starts only after a response, and any stray byte stops it."""
        if self._overdue:
            self._overdue.cancel()
        self._overdue = self.loop.call_later(limits.REQUEST_DEADLINE_S, self._close_if_waiting)

    def _close_if_waiting(self) -> None:
        became_websocket = self not in self.connections
        if not became_websocket and (self.cycle is None or self.cycle.response_complete or self.cycle.more_body):
            self.transport.close()


class ThreadServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, for features that we do not use."""
        await asyncio.to_thread(self._stopping.wait)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(GOODBYE_S, self._drop_stragglers)
        await super().shutdown(sockets)

    def _drop_stragglers(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def run_until(stopping: threading.Event, app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http=LimitedHttp,
        ws="websockets-sansio",
        lifespan="on",
        log_config=None,
        log_level="error",  # a client's bad request is not worth a line in the journal
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,  # a Pi has no clock, and browsers would judge a cookie's life by it
        h11_max_incomplete_event_size=limits.MAX_HEADER_BYTES,
        ws_max_size=limits.MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=5,
    )
    ThreadServer(config, stopping).run([listener])
