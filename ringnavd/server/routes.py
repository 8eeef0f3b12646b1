"""The HTTP routes. Those that may wait for a frame or the disk are plain functions, which run on worker threads."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, get_args

from fastapi import FastAPI, HTTPException, Request, Response

from ringnavd.daemon.controls import RefusedError
from ringnavd.server import downloads, files, schemas
from ringnavd.server.access import SESSION_PATH
from ringnavd.server.history import COLUMNS
from ringnavd.server.responses import Json, sends
from ringnavd.server.services import Calibration, Services
from ringnavd.server.sessions import Sessions, cookie_name
from ringnavd.server.websocket_streams import Streams

PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"
COOKIE_LIFE_S = 400 * 86_400  # the most that browsers allow; each visit starts it again


def add_watching_routes(app: FastAPI, services: Services, streams: Streams) -> None:
    @app.get("/api/status", response_model=schemas.Status)
    async def status() -> Response:
        """The newest estimate, telemetry, links, set-up and recorder."""
        return Json(services.controls.status())

    @app.get("/api/events", response_model=list[schemas.Event])
    async def events(after: int = 0) -> Response:
        """The last 200 events, oldest first. `after` is the last `seq` already seen."""
        return Json([event.as_json() for event in services.feed.events(after)])

    @app.get("/api/history", response_model=schemas.History)
    async def history() -> Response:
        """Heading, rates, latency, memory and temperature over the last five minutes."""
        return Json({"columns": COLUMNS, "rows": list(streams.history)})

    @app.get("/api/picture.jpg", **sends("image/jpeg"))
    async def picture() -> Response:
        """What the estimator sees now. 404 for an AI-deck, and while the camera gives no frames."""
        reading = services.feed.newest
        if reading is None or not reading.fresh or (newest := streams.pictures.newest()) is None:
            raise HTTPException(404, "There is no picture now.")
        return Response(newest.jpeg, media_type="image/jpeg")

    @app.get("/metrics", **sends("text/plain"))
    def metrics() -> Response:
        """Telemetry for Prometheus."""
        return Response(services.metrics(), media_type=PROMETHEUS_TEXT)

    @app.get(
        "/healthz",
        response_model=schemas.Health,
        responses={503: {"model": schemas.Health}},
        openapi_extra={"security": []},
    )
    async def health() -> Response:
        """200 while estimates are fresh, and 503 otherwise. Needs no token."""
        fresh = bool((reading := services.feed.newest) and reading.fresh)
        return Json({"fresh": fresh}, 200 if fresh else 503)


def add_session_routes(app: FastAPI, sessions: Sessions) -> None:
    @app.post(SESSION_PATH, response_model=schemas.Session)
    async def sign_in(request: Request) -> Response:
        """Keeps the request's token in a cookie, which signs this browser in."""
        response = Json({"role": request.scope["role"], "signed_in": request.scope["has_token"]})
        if request.scope["has_token"]:
            https = request.headers.get("origin", "").startswith("https:")
            cookie = (cookie_name(request), sessions.begin(request), COOKIE_LIFE_S)
            response.set_cookie(*cookie, secure=https, httponly=True, samesite="strict")
        return response

    @app.delete(SESSION_PATH, status_code=204)
    async def sign_out(request: Request) -> Response:
        """Removes the cookie, and closes the websockets that were opened with it."""
        sessions.end(request)
        response = Response(status_code=204)
        response.delete_cookie(cookie_name(request))
        return response


def add_control_routes(app: FastAPI, services: Services) -> None:
    controls = services.controls

    @app.post("/api/heading", response_model=schemas.Status)
    def set_heading(body: schemas.HeadingRequest) -> Response:
        """Says which way the vehicle faces. 409 unless it is tracking, and while a vehicle is or may be armed."""
        controls.set_heading(body.heading_deg, body.seen_seq)
        return Json(controls.status())

    @app.post("/api/recording/start", response_model=schemas.Recording)
    def start_recording() -> Response:
        """Records every frame, without loss, for `ringnavd replay`."""
        return Json(controls.start_recording())

    @app.post("/api/recording/stop", response_model=schemas.Recording)
    def stop_recording() -> Response:
        """Answers once the whole recording is on the disk."""
        return Json(controls.stop_recording())

    @app.post("/api/recording/save-recent", response_model=schemas.Recording)
    def save_recent() -> Response:
        """Saves the last ten seconds, from memory, as a recording of their own."""
        return Json(controls.save_recent())


def add_calibration_routes(app: FastAPI, services: Services) -> None:
    def session() -> Calibration:
        if services.calibration is None:
            raise RefusedError("This source cannot be calibrated live. Run `ringnavd calibrate` on footage from it.")
        return services.calibration

    @app.get("/api/calibration", response_model=schemas.CalibrationStatus)
    async def calibration() -> Response:
        """How the lens calibration is going."""
        return Json(session().status())

    @app.post("/api/calibration/{step}", response_model=schemas.CalibrationStatus)
    def calibrate(step: Literal["start", "cancel", "apply"]) -> Response:
        """`apply` uses and saves the lens found. It is 409 while a linked vehicle is armed or its state is unknown."""
        if step == "apply" and (reason := services.controls.status()["locked"]):
            raise RefusedError(f"the lens cannot be changed now: {reason}")
        getattr(session(), step)()
        return Json(session().status())


def add_file_routes(app: FastAPI, services: Services) -> None:
    running_downloads: set[downloads.Download] = set()

    def find(kind: schemas.FileKind, name: str) -> Path:
        if path := files.entries(services.data_dir / kind).get(name):
            return path
        raise HTTPException(404, f"There is nothing of that name among the {kind}.")

    def names_in_use() -> dict[str, list[str | None]]:
        log, recording = services.log_in_use(), services.controls.status()["recording"]
        recordings = [recording["name"] if recording["active"] else None, recording["saving"]]
        return {"logs": [log.name] if log else [], "recordings": recordings}

    def describe(path: Path) -> dict[str, Any]:
        written_unix_s = files.written_unix_s(path)
        return {
            "name": path.name,
            "size_bytes": files.size_bytes(path),
            "duration_s": services.controls.stored_duration_s(path),
            "written_unix_s": round(written_unix_s, 1),
            "age_s": round(time.time() - written_unix_s, 1),
        }

    @app.get("/api/files", response_model=list[schemas.StoredFile])
    def list_files() -> Response:
        """Logs and recordings, newest first."""
        in_use, listed = names_in_use(), []
        for kind in get_args(schemas.FileKind):
            for name, path in files.entries(services.data_dir / kind).items():
                with suppress(FileNotFoundError):
                    listed.append({"kind": kind, **describe(path), "in_use": name in in_use[kind]})
        return Json(listed)

    @app.get("/api/files/{kind}/{name}", **sends(downloads.MEDIA_TYPE))
    def download(kind: schemas.FileKind, name: str) -> Response:
        """One log or recording, as a tar archive."""
        return downloads.Download(find(kind, name), running_downloads)

    @app.delete("/api/files/{kind}/{name}", status_code=204)
    def delete(kind: schemas.FileKind, name: str) -> Response:
        """Deletes it for good. 409 while it is being written."""
        path = find(kind, name)
        if name in names_in_use()[kind]:
            raise RefusedError(f"{name} is still being written.")
        try:
            files.delete(path)
        except OSError as error:
            raise RefusedError(f"{name} cannot be deleted: {error.strerror}.") from None
        services.feed.report("files", f"Deleted {name} from the {kind}.")
        return Response(status_code=204)
