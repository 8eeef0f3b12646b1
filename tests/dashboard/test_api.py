import fcntl
import io
import json
import os
import random
import re
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import urljoin

import pytest
import simplejpeg
from harness import DEADLINE_S, free_udp_port, wait_until
from openapi_spec_validator import validate
from PIL import Image
from pydantic import TypeAdapter
from websockets.sync.client import connect

from ringnavd.cli.remote import connect as connect_locally
from ringnavd.common.folder_lock import lock_folder
from ringnavd.errors import InputError
from ringnavd.heading.estimate import RememberedView, State
from ringnavd.links.link_status import LinkStatus
from ringnavd.server import downloads, schemas


def next_message(websocket, kind):
    while (message := json.loads(websocket.recv(DEADLINE_S)))["type"] != kind:
        pass
    return message


def newest_row(rig):
    history = rig.http.get("/api/history").json()
    return dict(zip(history["columns"], history["rows"][-1], strict=True))


def test_the_real_daemon_answers_as_its_schema_says_and_keeps_what_it_is_writing(start_daemon):
    daemon = start_daemon()
    daemon.wait_for(lambda status: status["estimate"]["state"] == "tracking" and status["telemetry"])
    for method, path, schema in [
        ("GET", "/api/status", schemas.Status),
        ("GET", "/api/events", list[schemas.Event]),
        ("GET", "/api/history", schemas.History),
        ("GET", "/api/files", list[schemas.StoredFile]),
        ("POST", "/api/session", schemas.Session),
        ("POST", "/api/recording/save-recent", schemas.Recording),
    ]:
        response = daemon.request(method, path).raise_for_status()
        adapter = TypeAdapter(schema)
        assert adapter.dump_python(adapter.validate_json(response.content), mode="json") == response.json(), path
    assert "# TYPE ringnavd_" in daemon.request("GET", "/metrics").text
    wait_until(lambda: daemon.request("GET", "/healthz").status_code == 200)
    assert Image.open(io.BytesIO(daemon.request("GET", "/api/picture.jpg").content)).size == (320, 240)

    daemon.request("POST", "/api/recording/start").raise_for_status()
    in_use = [file for file in daemon.request("GET", "/api/files").json() if file["in_use"]]
    assert [file["kind"] for file in in_use] == ["logs", "recordings"]
    for file in in_use:
        assert daemon.request("DELETE", "/api/files/{kind}/{name}".format(**file)).status_code == 409


def test_the_client_in_the_docs_prints_the_heading(guarded):
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert len(code.splitlines()) <= 10
    command = [sys.executable, "-u", "-c", code, f"{guarded.ws_url}/ws", guarded.token]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        first_line = client.stdout.readline()
        client.kill()
    assert first_line.split()[:2] == ["tracking", "47.0°"]


def test_the_schema_is_valid_openapi_and_describes_what_a_request_takes(rig):
    schema = rig.http.get("/openapi.json").json()
    validate(schema)
    body = schema["paths"]["/api/heading"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert body == {"$ref": "#/components/schemas/HeadingRequest"}
    assert schema["components"]["schemas"]["HeadingRequest"]["properties"]["heading_deg"]["maximum"] == 360
    assert [(one["name"], one["in"]) for one in schema["paths"]["/api/events"]["get"]["parameters"]] == [
        ("after", "query")
    ]


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("GET", "/api/events?after=soon", 422, "after: Input should be a valid integer"),
        ("POST", "/api/calibration/finish", 422, "'start', 'cancel' or 'apply'"),
        ("POST", "/api/heading", 422, "Content-Type: application/json"),
        ("GET", "/api/heading", 405, "Not Allowed"),
        ("GET", "/api/nothing", 404, "Not Found"),
    ],
)
def test_a_wrong_request_is_refused_in_json(rig, method, path, status, cause):
    response = rig.http.request(method, path, content='{"heading_deg": 90}')
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)
    assert rig.reading.estimate.heading_deg == 47


def test_the_schema_describes_every_route_and_keeps_those_of_release_0_2(rig):
    paths = rig.http.get("/openapi.json").json()["paths"]
    described = {f"{method} {path}": paths[path][method].get("description") for path in paths for method in paths[path]}
    assert all(described.values())
    released = {
        "get": "status events history picture.jpg files files/{kind}/{name} calibration ../metrics ../healthz",
        "post": "heading recording/start recording/stop recording/save-recent calibration/{step} session",
        "delete": "files/{kind}/{name} session",
    }
    for method, names in released.items():
        assert {f"{method} {urljoin('/api/', name)}" for name in names.split()} <= described.keys()


def test_the_websocket_sends_status_and_then_each_estimate(rig):
    rig.show(t=10.0)
    rig.reading = replace(rig.reading, views=(RememberedView(30.0, 7.5), RememberedView(40.0, None)))
    wait_until(lambda: rig.feed.newest.views)
    with connect(f"{rig.ws_url}/ws", proxy=None) as websocket:
        status = json.loads(websocket.recv(DEADLINE_S))
        first, second = next_message(websocket, "estimate"), next_message(websocket, "estimate")
        assert next_message(websocket, "status")["clock_s"] > status["clock_s"]
    assert status["views"] == [{"heading_deg": 30, "locked_age_s": 2.5}, {"heading_deg": 40, "locked_age_s": None}]
    assert second["seq"] > first["seq"]
    assert first["age_ms"] >= 0
    assert first.items() >= {"t": 10, "yaw_deg": -47, "heading_deg": 47, "state": "tracking", "epoch": 1}.items()


def test_health_and_the_picture_end_with_the_frames(rig):
    assert rig.http.get("/healthz").status_code == 200
    rig.show(state=State.NO_CAMERA)
    wait_until(lambda: rig.http.get("/healthz").status_code == 503)
    rig.show(state=State.TRACKING)
    wait_until(lambda: rig.http.get("/healthz").status_code == 200)
    rig.publishing = False
    wait_until(lambda: rig.http.get("/healthz").status_code == 503)
    assert rig.http.get("/api/picture.jpg").status_code == 404
    wait_until(lambda: newest_row(rig)["heading_deg"] is None)


def test_history_puts_the_truth_and_the_vehicle_on_our_compass(rig):
    # Yaw is counter-clockwise: 50° to the left of our heading of 47° is 357°, and 20° to its right is 67°.
    rig.reading = replace(rig.reading, true_yaw_deg=3.0)
    rig.links = [LinkStatus("mavlink", "udp", True, vehicle_yaw_deg=170.0, our_yaw_deg=-170.0)]
    row = wait_until(lambda: (row := newest_row(rig))["vehicle_heading_deg"] and row["true_heading_deg"] and row)
    assert [row[name] for name in ("heading_deg", "true_heading_deg", "vehicle_heading_deg")] == [47, 357, 67]
    assert (row["rss_mb"], row["temperature_c"]) == (90, None)


def test_pictures_are_encoded_only_on_demand_and_only_the_newest(rig, monkeypatch):
    encode = Mock(wraps=simplejpeg.encode_jpeg)
    monkeypatch.setattr(simplejpeg, "encode_jpeg", encode)
    with (
        connect(f"{rig.ws_url}/ws", proxy=None, max_queue=None),
        connect(f"{rig.ws_url}/ws/picture", proxy=None) as websocket,
    ):
        for count in (0, 1):
            later_seq = rig.feed.newest.seq + 5
            assert rig.feed.wait(later_seq, DEADLINE_S)
            assert encode.call_count == count
            websocket.send("next")
            described = json.loads(websocket.recv(DEADLINE_S))
            assert described["seq"] > later_seq
            assert described["cells"] == [[80, 120, 6, 0, 0.9], [240, 120, -4, 3, 0.1]]
            assert Image.open(io.BytesIO(websocket.recv(DEADLINE_S))).size == (320, 240)
        rig.reading = replace(rig.reading, picture=None)
        wait_until(lambda: rig.feed.newest.picture is None)
        websocket.send("next")
        assert json.loads(websocket.recv(DEADLINE_S))["type"] == "no-picture"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"heading_deg": NaN}', "heading_deg"),
        ('{"heading_deg": 1e999}', "heading_deg"),
        ('{"heading_deg": 900}', "360"),
        ('{"heading_deg": "90"}', "number"),
        ('{"heading_deg": true}', "number"),
        ('{"heading": 90}', "heading_deg"),
        ("heading_deg=90", "JSON"),
        ("", "JSON"),
    ],
)
def test_a_bad_heading_is_refused_with_its_cause(rig, body, cause):
    response = rig.http.post("/api/heading", content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, cause in response.json()["detail"]) == (422, True)
    assert rig.reading.estimate.heading_deg == 47


def test_mangled_bodies_never_cause_a_server_error(rig):
    chance = random.Random(0)
    for _ in range(200):
        body = bytearray(b'{"heading_deg": 90.5}')
        at = chance.randrange(len(body))
        body[at : at + chance.randrange(3)] = chance.choice([chance.randbytes(2), b"[" * 5000, b"\\ud800", b"9" * 5000])
        response = rig.http.post("/api/heading", content=bytes(body), headers={"Content-Type": "application/json"})
        assert response.status_code in (200, 400, 422), body


def test_the_heading_and_the_lens_stay_while_the_vehicle_is_armed(rig):
    rig.locked = "the vehicle is armed"
    rig.calibration.become("done")
    for response in (rig.http.post("/api/heading", json={"heading_deg": 0}), rig.http.post("/api/calibration/apply")):
        assert (response.status_code, "armed" in response.json()["detail"]) == (409, True)
    assert rig.http.get("/api/calibration").json()["phase"] == "done"


def test_the_real_daemon_keeps_its_heading_while_a_vehicles_state_is_unknown(start_daemon):
    pytest.importorskip("pymavlink")
    daemon = start_daemon("--mavlink", f"udpin:127.0.0.1:{free_udp_port()}")
    daemon.wait_for_state("tracking")
    assert daemon.request("POST", "/api/heading", json={"heading_deg": 90}).status_code == 409
    assert not daemon.status()["estimate"]["north_set"]


def test_a_download_holds_every_file_and_follows_no_link(rig):
    folder = rig.data_dir / "recordings" / "spät & <b>"
    contents = {"frames.csv": b"t,file\n", "empty": b"", "frames/0.png": random.Random(0).randbytes(700_001)}
    (folder / "frames").mkdir(parents=True)
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    (rig.data_dir / "private").write_text("private")
    (folder / "link").symlink_to(rig.data_dir / "private")

    listed = {"kind": "recordings", "name": folder.name, "size_bytes": 700_008, "in_use": False}
    [file] = rig.http.get("/api/files").json()
    assert file.items() >= listed.items()
    with tarfile.open(fileobj=io.BytesIO(rig.http.get(f"/api/files/recordings/{folder.name}").content)) as archive:
        unpacked = {member.name: archive.extractfile(member).read() for member in archive}
    assert unpacked == {f"{folder.name}/{name}": content for name, content in contents.items()}
    assert rig.http.delete(f"/api/files/recordings/{folder.name}").status_code == 204
    assert list(folder.parent.iterdir()) == []
    assert (rig.data_dir / "private").exists()


def test_a_recording_that_grows_while_it_is_sent_has_every_picture_that_it_names(rig, monkeypatch):
    def add_frame():
        index = len(list((folder / "frames").iterdir()))
        (folder / f"frames/{index}.png").write_bytes(b"picture")
        with (folder / "frames.csv").open("a") as table:
            table.write(f"{index},frames/{index}.png\n")

    def pictures_first_and_then_more(path):
        yield from sorted(children(path), key=lambda entry: entry.is_file())
        add_frame()

    ((folder := rig.data_dir / "recordings" / "0001") / "frames").mkdir(parents=True)
    add_frame()
    children = downloads.children
    monkeypatch.setattr(downloads, "children", pictures_first_and_then_more)
    with tarfile.open(fileobj=io.BytesIO(rig.http.get("/api/files/recordings/0001").content)) as archive:
        named = {f"0001/{row.split(',')[1]}" for row in archive.extractfile("0001/frames.csv").read().decode().split()}
        assert named and named <= set(archive.getnames())


@pytest.mark.parametrize("unwritable", ["recordings", "frames"])
def test_a_refused_delete_removes_nothing(rig, monkeypatch, unwritable):
    def rename(*_):
        raise PermissionError(13, "Permission denied")

    ((folder := rig.data_dir / "recordings" / "0001") / "frames").mkdir(parents=True)
    for name in ("frames.csv", "frames/0.png"):
        (folder / name).write_text("kept")
    # The tests run as root, whom no mode stops.
    monkeypatch.setattr(os, "access", lambda path, _: Path(path).name != unwritable)
    if unwritable == "recordings":
        monkeypatch.setattr(os, "rename", rename)
    assert rig.http.delete("/api/files/recordings/0001").status_code == 409
    assert [path.read_text() for path in folder.rglob("*.*")] == ["kept"] * 2


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_a_name_cannot_leave_its_folder(rig, method):
    (rig.data_dir / "logs" / ".hidden").mkdir(parents=True)
    (private := rig.data_dir / "private").write_text("private")
    (rig.data_dir / "logs" / "link").symlink_to(private)
    for name in [
        "%2e%2e",
        "%2e",
        "..%2fprivate",
        "%2e%2e/private",
        "..%5cprivate",
        "link",
        ".hidden",
        "%00",
        "x" * 999,
    ]:
        assert rig.http.request(method, f"/api/files/logs/{name}").status_code == 404, name
    assert rig.http.request(method, "/api/files/%2e/private").status_code == 422
    assert private.exists()


def test_the_last_seconds_cannot_be_deleted_while_they_are_being_saved(rig):
    (folder := rig.data_dir / "recordings" / "0001-recent").mkdir(parents=True)
    rig.recording = rig.recording | {"saving": folder.name}
    assert [file["in_use"] for file in rig.http.get("/api/files").json()] == [True]
    assert rig.http.delete(f"/api/files/recordings/{folder.name}").status_code == 409
    assert folder.exists()


def test_a_command_finds_the_daemon_by_its_data_folder(guarded):
    lock = lock_folder(guarded.data_dir, fcntl.LOCK_EX)  # As a running daemon holds it.
    assert connect_locally(None, None, guarded.data_dir).status()["version"] == "1.2.3"
    guarded.close()
    os.close(lock)
    with pytest.raises(InputError, match="not running on the data folder"):
        connect_locally(None, None, guarded.data_dir)


def test_a_port_in_use_is_named(rig, start_rig):
    with pytest.raises(InputError, match=f"port {rig.port}: the port is in use"):
        start_rig(port=rig.port)
