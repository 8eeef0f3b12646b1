"""The websockets. Nothing is queued for a viewer: whenever one can take a message, it gets the newest."""

import asyncio
import itertools
import logging
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.websockets import WebSocket, WebSocketDisconnect

from ringnavd.daemon.feed import Reading
from ringnavd.server.history import KEPT_S, Row, history_row
from ringnavd.server.picture_cache import PictureCache
from ringnavd.server.responses import json_bytes
from ringnavd.server.services import Services

ROW_INTERVAL_S = 0.25
ROWS_PER_STATUS = 2
NO_PICTURE_WAIT_S = 0.25

log = logging.getLogger("ringnavd")


def _message(kind: str, body: dict[str, Any]) -> str:
    return json_bytes({"type": kind, "clock_s": round(time.monotonic(), 4)} | body).decode()


class Streams:
    """Belongs to the server's event loop."""

    def __init__(self, services: Services) -> None:
        self.history: deque[Row] = deque(maxlen=round(KEPT_S / ROW_INTERVAL_S))
        self.pictures = PictureCache(services.feed)
        self._services = services
        self._viewers: set[asyncio.Event] = set()
        self._status_message = ""

    @asynccontextmanager
    async def running(self, _app: object) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def on_reading(_: Reading) -> None:
            if self._viewers:
                loop.call_soon_threadsafe(self._wake_viewers)

        stop_listening = self._services.feed.on_reading.add(on_reading)
        sampling = asyncio.create_task(self._sample())
        yield
        stop_listening()
        sampling.cancel()

    async def stream_estimates(self, websocket: WebSocket) -> None:
        await websocket.accept()
        news = asyncio.Event()
        self._viewers.add(news)
        sending = asyncio.create_task(self._send_news(websocket, news))
        try:
            message = await websocket.receive()
        finally:
            self._viewers.remove(news)
            sending.cancel()
        if message["type"] == "websocket.receive":
            with suppress(WebSocketDisconnect, RuntimeError):
                await websocket.close(WS_1008_POLICY_VIOLATION, "/ws only sends. Use the HTTP routes to make changes.")

    async def stream_pictures(self, websocket: WebSocket) -> None:
        """One picture for each message from the viewer, so that a slow network holds at most one."""
        await websocket.accept()
        sent_seq = 0
        # uvicorn raises RuntimeError for a send after it has closed the socket itself, as on a missed ping.
        with suppress(WebSocketDisconnect, RuntimeError):
            while (await websocket.receive())["type"] == "websocket.receive":
                self._services.feed.cells_demand.renew()
                give_up_s = time.monotonic() + NO_PICTURE_WAIT_S
                while (newest := self.pictures.newest()) is None or newest.seq == sent_seq:
                    if time.monotonic() > give_up_s:
                        await websocket.send_text(_message("no-picture", {}))
                        break
                    await asyncio.sleep(self.pictures.due_in_s())
                else:
                    sent_seq = newest.seq
                    await websocket.send_text(_message("picture", newest.as_json()))
                    await websocket.send_bytes(newest.jpeg)

    async def _send_news(self, websocket: WebSocket, news: asyncio.Event) -> None:
        sent_status, sent_reading = self._status_message, None
        with suppress(WebSocketDisconnect, RuntimeError):
            await websocket.send_text(self._describe(self._services.controls.status()))
            while True:
                if (reading := self._services.feed.newest) and reading is not sent_reading:
                    sent_reading = reading
                    await websocket.send_text(_message("estimate", reading.as_json()))
                if self._status_message is not sent_status:
                    sent_status = self._status_message
                    await websocket.send_text(sent_status)
                await news.wait()
                news.clear()

    def _wake_viewers(self) -> None:
        for news in self._viewers:
            news.set()

    async def _sample(self) -> None:
        for tick in itertools.count(1):
            try:
                status = self._services.controls.status()
                self.history.append(history_row(status))
                if self._viewers and tick % ROWS_PER_STATUS == 0:
                    self._status_message = self._describe(status)
                    self._wake_viewers()
            except Exception:  # a task's fault is otherwise silent
                log.exception("the dashboard's status could not be made")
            await asyncio.sleep(ROW_INTERVAL_S)

    def _describe(self, status: dict[str, Any]) -> str:
        feed, calibration = self._services.feed, self._services.calibration
        feed.views_demand.renew()
        events = feed.events()
        return _message(
            "status",
            status
            | {
                "views": _views(feed.newest) if feed.newest else [],
                "calibration": calibration and calibration.status(),
                "last_event": events[-1].seq if events else 0,
                "history": list(itertools.islice(reversed(self.history), ROWS_PER_STATUS))[::-1],
            },
        )


def _views(reading: Reading) -> list[dict[str, float | None]]:
    return [
        {
            "heading_deg": round(view.heading_deg, 1),
            "locked_age_s": None if view.locked_t is None else round(reading.estimate.t - view.locked_t, 1),
        }
        for view in reading.views
    ]
