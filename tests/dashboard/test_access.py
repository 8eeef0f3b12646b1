import re
import socket

import httpx
import pytest
from harness import DEADLINE_S
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from ringnavd.errors import InputError
from ringnavd.server.settings import ServerSettings
from ringnavd.server.token import ensure_token, view_token

SOCKETS = ["/ws", "/ws/picture"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def routes(rig):
    """Every documented route, so that a new one cannot be forgotten."""
    paths = rig.http.get("/openapi.json", headers=bearer(rig.token)).json()["paths"]
    filled = {"kind": "logs", "name": "run-000001", "step": "start"}
    found = [(method.upper(), path.format(**filled)) for path in paths for method in paths[path]]
    assert len(found) > 12
    return found


def socket_refusal(rig, path, headers):
    with pytest.raises(InvalidStatus) as refusal, connect(rig.ws_url + path, additional_headers=headers, proxy=None):
        pass
    return refusal.value.response


@pytest.mark.parametrize(
    ("host", "needed"),
    [("127.0.0.1", False), ("::1", False), ("localhost", False), ("0.0.0.0", True), ("::", True), ("drone", True)],
)
def test_only_loopback_goes_without_a_token(host, needed):
    assert ServerSettings(host=host).needs_token == needed


def test_a_daemon_on_the_network_wants_its_token_even_from_loopback_and_never_logs_it(start_daemon):
    daemon = start_daemon("--host", "::")
    daemon.wait_for_state("tracking")
    token_file = daemon.data_dir / "token"
    token = token_file.read_text().strip()
    assert token_file.stat().st_mode & 0o777 == 0o600
    for host in ["127.0.0.1", *["[::1]"] * socket.has_dualstack_ipv6()]:
        url = f"http://{host}:{daemon.port}/api/status"
        assert httpx.get(url, trust_env=False, verify=False).status_code == 401
        assert httpx.get(url, headers=bearer(token), trust_env=False, verify=False).status_code == 200
    daemon.request("POST", "/api/session")
    daemon.stop()
    logs = [file.read_text() for file in (daemon.data_dir / "logs").rglob("*.*")]
    assert logs
    assert token not in "".join([daemon.output(), *logs])


@pytest.mark.parametrize("headers", [{}, bearer("wrong"), {"Authorization": "Bearer é".encode()}])
def test_everything_but_the_page_and_health_needs_the_token(guarded, headers):
    for method, path in [*routes(guarded), ("GET", "/openapi.json"), ("GET", "/missing"), ("POST", "/")]:
        response = guarded.http.request(method, path, headers=headers)
        if path == "/healthz":
            assert response.status_code == 200
        else:
            assert response.status_code == 401, path
            assert "ringnavd status" in response.json()["detail"]
    for path in ["/", "/main.js", "/base.css"]:
        assert guarded.http.get(path, headers=headers).status_code == 200


@pytest.mark.parametrize("path", SOCKETS)
def test_websockets_need_the_token_and_say_so(guarded, path):
    refusal = socket_refusal(guarded, path, {})
    assert (refusal.status_code, b"ringnavd status" in refusal.body) == (401, True)
    with connect(guarded.ws_url + path, additional_headers=bearer(view_token(guarded.token)), proxy=None) as websocket:
        assert websocket.response.status_code == 101


def test_the_view_token_sees_but_changes_nothing(guarded):
    (log := guarded.data_dir / "logs" / "run-000001").mkdir(parents=True)
    for method, path in routes(guarded):
        body = {"heading_deg": 90} if method == "POST" else None
        response = guarded.http.request(method, path, headers=bearer(view_token(guarded.token)), json=body)
        assert response.is_success if method == "GET" or path == "/api/session" else response.status_code == 403, path
    assert log.exists()
    assert guarded.reading.estimate.heading_deg == 47
    assert guarded.calibration.status()["phase"] == "idle"


def test_signing_in_sets_a_lasting_cookie_that_scripts_and_other_sites_cannot_use(guarded):
    cookie = guarded.http.post("/api/session", headers=bearer(guarded.token)).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=strict", "Max-Age=34560000"} <= set(cookie.split("; "))
    assert guarded.http.post("/api/heading", json={"heading_deg": 90}).status_code == 200
    guarded.http.delete("/api/session")
    assert guarded.http.get("/api/status").status_code == 401


@pytest.mark.parametrize("path", SOCKETS)
@pytest.mark.parametrize("how", ["sign out", "open the other link"])
def test_the_end_of_a_session_closes_that_browsers_sockets_and_no_others(guarded, path, how):
    def sign_in():
        guarded.http.cookies.clear()
        cookie = guarded.http.post("/api/session", headers=bearer(guarded.token)).headers["set-cookie"]
        return {"Cookie": cookie.partition(";")[0]}

    theirs, ours = sign_in(), sign_in()
    with (
        connect(guarded.ws_url + path, additional_headers=ours, proxy=None) as our_socket,
        connect(guarded.ws_url + path, additional_headers=theirs, proxy=None, max_queue=None) as their_socket,
    ):
        assert guarded.http.post("/api/session").headers["set-cookie"].startswith(ours["Cookie"]), "a visit keeps it"
        if how == "sign out":
            guarded.http.delete("/api/session")
        else:
            guarded.http.post("/api/session", headers=bearer(view_token(guarded.token)))
        with pytest.raises(ConnectionClosed, match="Signed out"):
            for _ in range(1000):
                our_socket.recv(DEADLINE_S)
        assert their_socket.ping().wait(DEADLINE_S)
    assert socket_refusal(guarded, path, ours).status_code == 401


def test_a_browser_that_signed_in_to_release_0_2_stays_signed_in(guarded):
    cookie = {"Cookie": f"ringnavd-{guarded.port}={guarded.token}"}
    for _ in range(2):
        assert guarded.http.post("/api/session", headers=cookie).json()["role"] == "control"


@pytest.mark.parametrize("origin", ["http://elsewhere.test", "null", "http://127.0.0.1:1", "{url}.elsewhere.test", ""])
def test_a_foreign_origin_is_refused_everywhere_even_with_the_token(guarded, origin):
    headers = bearer(guarded.token) | {"Origin": origin.format(url=guarded.url)}
    for method, path in [*routes(guarded), ("GET", "/")]:
        response = guarded.http.request(method, path, headers=headers)
        assert (response.status_code, "own address" in response.json()["detail"]) == (403, True), path
    assert [socket_refusal(guarded, path, headers).status_code for path in SOCKETS] == [403, 403]


def test_without_a_token_only_the_machines_own_names_work(rig):
    def status(host):
        return rig.http.get("/api/status", headers={"Host": host, "Origin": f"http://{host}"}).status_code

    machine = socket.gethostname()
    for host in [
        "localhost",
        "LOCALHOST.:80",
        "127.0.0.1:8360",
        "[::1]:8360",
        machine,
        f"{machine.split('.')[0]}.local",
    ]:
        assert status(host) == 200, host
    for host in ["elsewhere.test", "localhost.elsewhere.test", "127.0.0.1.elsewhere.test", "[::1", "[2001:db8::1]"]:
        assert status(host) == 403, host
    assert socket_refusal(rig, "/ws", {"Origin": "http://elsewhere.test"}).status_code == 403


def test_with_a_token_any_name_works(guarded):
    for host in ["drone.local:8360", "[fe80::1]:8360", "fleet.test"]:
        headers = bearer(guarded.token) | {"Host": host, "Origin": f"http://{host}"}
        assert guarded.http.get("/api/status", headers=headers).status_code == 200


def test_the_page_cannot_be_framed_and_loads_nothing_from_elsewhere(rig):
    policy = rig.http.get("/").headers["content-security-policy"]
    assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert rig.http.get("/api/picture.jpg").headers["cross-origin-resource-policy"] == "same-origin"
    assert rig.http.get("/__init__.py").status_code == 404


def test_a_token_is_made_once_and_survives_an_editor(tmp_path):
    path = tmp_path / "new" / "token"
    token = ensure_token(path)
    assert re.fullmatch(r"[\w-]{32}", token)
    assert token != ensure_token(tmp_path / "other")
    assert list(path.parent.iterdir()) == [path]
    path.write_text(f"\ufeff{token} \r\n")
    assert ensure_token(path) == token


@pytest.mark.parametrize(
    ("text", "mode", "cause"),
    [("", 0o600, "20 to 128"), ("secret", 0o600, "20 to 128"), ("x" * 32, 0o644, "chmod 600")],
)
def test_a_weak_or_exposed_token_stops_the_start(tmp_path, text, mode, cause):
    (path := tmp_path / "token").write_text(text)
    path.chmod(mode)
    with pytest.raises(InputError, match=cause):
        ensure_token(path)
