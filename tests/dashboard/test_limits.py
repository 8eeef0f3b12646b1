import json
import socket
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace

import httpx
import psutil
import pytest
from harness import DEADLINE_S, wait_until
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from ringnavd.server import limits


def dial(rig):
    return socket.create_connection(("127.0.0.1", rig.port), DEADLINE_S)


def open_websocket(rig, path="/ws", **options):
    return connect(rig.ws_url + path, proxy=None, open_timeout=DEADLINE_S, **options)


def test_a_large_body_is_refused_with_or_without_a_stated_length(rig):
    body = b" " * limits.MAX_BODY_BYTES + b'{"heading_deg": 90}'
    for content in (body, iter([body])):
        response = rig.http.post("/api/heading", content=content, headers={"Content-Type": "application/json"})
        assert (response.status_code, "16384" in response.json()["detail"]) == (413, True)
    assert rig.reading.estimate.heading_deg == 47


@pytest.mark.parametrize(("path", "size", "code"), [("/ws", 1, 1008), ("/ws", 1025, 1009), ("/ws/picture", 1025, 1009)])
def test_an_unwanted_or_large_message_closes_the_websocket(rig, path, size, code):
    with open_websocket(rig, path) as websocket, pytest.raises(ConnectionClosed) as closed:
        websocket.send("x" * size)
        while True:
            websocket.recv(DEADLINE_S)
    assert closed.value.rcvd.code == code


def test_requests_beyond_the_rate_are_refused(rig, monkeypatch):
    monkeypatch.setattr(limits, "REQUESTS_PER_S", 0.001)
    monkeypatch.setattr(limits, "REQUEST_BURST", 2.5)
    assert [rig.http.get("/api/status").status_code for _ in range(5)] == [200, 200, 200, 429, 429]


def test_a_budget_refills_and_is_kept_for_each_address(monkeypatch):
    now_s = 0.0
    monkeypatch.setattr(limits, "time", type("Clock", (), {"monotonic": lambda: now_s}))
    budget = limits.RequestBudget()
    assert sum(budget.spend("a") for _ in range(5000)) == pytest.approx(1000, abs=1)
    assert budget.spend("b")
    now_s = 1.0
    assert sum(budget.spend("a") for _ in range(5000)) == pytest.approx(100, abs=1)


def test_websockets_are_counted_in_and_out(rig, monkeypatch):
    def room_for_one():
        with suppress(InvalidStatus), open_websocket(rig):
            return True

    monkeypatch.setattr(limits, "MAX_WEBSOCKETS", 2)
    with open_websocket(rig, max_queue=None):
        with open_websocket(rig, "/ws/picture"), pytest.raises(InvalidStatus, match="503"), open_websocket(rig):
            pass
        wait_until(room_for_one)


@pytest.mark.parametrize("limit", ["MAX_CONNECTIONS", "MAX_CONNECTIONS_PER_ADDRESS"])
def test_connections_beyond_the_limit_are_told_so(rig, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    monkeypatch.setattr(limits, "REQUEST_DEADLINE_S", DEADLINE_S)
    with dial(rig), dial(rig), dial(rig) as third:
        assert third.recv(1000).startswith(b"HTTP/1.1 503")


def test_an_unfinished_request_is_dropped_but_a_websocket_stays(rig, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_DEADLINE_S", 2)
    head = b"POST /api/heading HTTP/1.1\r\nHost: localhost\r\n"
    with ExitStack() as held, open_websocket(rig, max_queue=None) as websocket:
        clients = [held.enter_context(dial(rig)) for _ in range(3)]
        for client, sent in zip(clients, [b"", head, head + b"Content-Length: 20\r\n\r\n{"], strict=True):
            client.sendall(sent)
        assert [client.recv(1000) for client in clients] == [b""] * 3
        assert websocket.ping().wait(DEADLINE_S)


def test_few_downloads_may_stall_and_each_lets_go_of_its_files(rig):
    def held_files():
        return [file for file in psutil.Process().open_files() if file.path.endswith("large")]

    (folder := rig.data_dir / "logs" / "run-000001").mkdir(parents=True)
    with (folder / "large").open("wb") as file:
        file.truncate(50_000_000)
    with ExitStack() as held:
        stalled = [held.enter_context(rig.http.stream("GET", "/api/files/logs/run-000001")) for _ in range(6)]
        assert [response.status_code for response in stalled] == [200] * limits.MAX_DOWNLOADS + [503] * 2
        wait_until(lambda: len(held_files()) == limits.MAX_DOWNLOADS)
    wait_until(lambda: not held_files())
    assert len(rig.http.get("/api/files/logs/run-000001").content) > 50_000_000


def test_a_download_whose_files_are_deleted_fails_and_does_not_look_whole(rig, caplog):
    (folder := rig.data_dir / "logs" / "run-000001").mkdir(parents=True)
    for name in "ab":
        with (folder / name).open("wb") as file:
            file.truncate(50_000_000)
    with rig.http.stream("GET", "/api/files/logs/run-000001") as response, pytest.raises(httpx.RemoteProtocolError):
        rig.http.delete("/api/files/logs/run-000001").raise_for_status()
        response.read()
    caplog.clear()  # uvicorn notes the unfinished answer


def test_a_viewer_that_stops_reading_skips_estimates_and_holds_nobody_up(rig, monkeypatch):
    monkeypatch.setattr("dashboard.rig.FRAME_S", 0.01)
    rig.reading = replace(rig.reading, problem="x" * 200_000)  # fills the buffers in a few frames
    with open_websocket(rig, max_queue=1, close_timeout=0) as slow, open_websocket(rig, close_timeout=0) as quick:

        def seqs_until(websocket, last_seq):
            seqs = [0]
            while seqs[-1] < last_seq:
                seqs.append(json.loads(websocket.recv(DEADLINE_S)).get("seq", 0))
            return set(seqs)

        last_seq = rig.feed.newest.seq + 60
        seqs_until(quick, last_seq)
        assert len(seqs_until(slow, last_seq)) < 30


def test_the_server_stops_though_a_viewer_reads_nothing(rig):
    rig.reading = replace(rig.reading, problem="x" * 200_000)
    with open_websocket(rig, max_queue=1, close_timeout=0):
        rig.feed.wait(rig.feed.newest.seq + 20, DEADLINE_S)
        rig.close()
        assert "server" not in [thread.name for thread in threading.enumerate()]
