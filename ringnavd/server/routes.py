"""The HTTP routes. Those that may wait for a frame or the disk are plain functions, which run on worker threads."""

from pathlib import Path
from typing import get_args
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from ringnavd.daemon.controls import RefusedError
from ringnavd.server import files, schemas
from ringnavd.server.access import SESSION_PATH, cookie_name, offered_token
from ringnavd.server.endpoints import Endpoints, Json
from ringnavd.server.history import COLUMNS
from ringnavd.server.live import Live
from ringnavd.server.services import Calibration, Services

PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"
COOKIE_LIFE_S = 400 * 86_400  # the most that browsers allow; each visit starts it again


def add_watching_routes(api: Endpoints, services: Services, live: Live) -> None:
    @api.add("GET", "/api/status", {200: schemas.Status})
    async def status(_: Request) -> Response:
        """The newest estimate, telemetry, links, set-up and recorder."""
        return Json(services.controls.status())

    @api.add("GET", "/api/events", {200: list[schemas.Event]}, parameters=schemas.EventsAfter)
    async def events(_: Request, query: schemas.EventsAfter) -> Response:
        """Recent events, oldest first. `after` is the last `seq` already seen."""
        return Json([event.as_json() for event in services.feed.events(query.after)])

    @api.add("GET", "/api/history", {200: schemas.History})
    async def history(_: Request) -> Response:
        """Heading, rates, latency, memory and temperature over the last five minutes."""
        return Json({"columns": COLUMNS, "rows": list(live.history)})

    @api.add("GET", "/api/picture.jpg", {200: "image/jpeg"})
    async def picture(_: Request) -> Response:
        """What the estimator sees now. 404 for an AI-deck, and while the camera gives no frames."""
        reading = services.feed.newest
        if reading is None or not reading.fresh or (newest := live.pictures.newest()) is None:
            raise HTTPException(404, "There is no picture now.")
        return Response(newest.jpeg, media_type="image/jpeg")

    @api.add("GET", "/metrics", {200: "text/plain"})
    def metrics(_: Request) -> Response:
        """Telemetry for Prometheus."""
        return Response(services.metrics(), media_type=PROMETHEUS_TEXT)

    @api.add("GET", "/healthz", {200: schemas.Health, 503: schemas.Health})
    async def health(_: Request) -> Response:
        """200 while estimates are fresh, and 503 otherwise. Needs no token."""
        fresh = bool((reading := services.feed.newest) and reading.fresh)
        return Json({"fresh": fresh}, 200 if fresh else 503)


def add_control_routes(api: Endpoints, services: Services) -> None:
    controls = services.controls

    @api.add("POST", SESSION_PATH, {200: schemas.Session})
    async def sign_in(request: Request) -> Response:
        """Keeps the request's token in a cookie, which signs this browser in."""
        response = Json({"role": request.scope["role"], "signed_in": request.scope["has_token"]})
        if request.scope["has_token"]:
            https = request.headers.get("origin", "").startswith("https:")
            cookie = (cookie_name(request), offered_token(request), COOKIE_LIFE_S)
            response.set_cookie(*cookie, secure=https, httponly=True, samesite="strict")
        return response

    @api.add("DELETE", SESSION_PATH, {204: None})
    async def sign_out(request: Request) -> Response:
        """Removes the cookie."""
        response = Response(status_code=204)
        response.delete_cookie(cookie_name(request))
        return response

    @api.add("POST", "/api/heading", {200: schemas.Status}, body=schemas.HeadingRequest)
    def set_heading(_: Request, body: schemas.HeadingRequest) -> Response:
        """Says which way the vehicle faces now. 409 while a linked vehicle is armed or its state is unknown."""
        controls.set_heading(body.heading_deg)
        return Json(controls.status())

    @api.add("POST", "/api/recording/start", {200: schemas.Recording})
    def start_recording(_: Request) -> Response:
        """Records every frame, without loss, for `ringnavd replay`."""
        return Json(controls.start_recording())

    @api.add("POST", "/api/recording/stop", {200: schemas.Recording})
    def stop_recording(_: Request) -> Response:
        """Answers once the whole recording is on the disk."""
        return Json(controls.stop_recording())

    @api.add("POST", "/api/recording/save-recent", {200: schemas.Recording})
    def save_recent(_: Request) -> Response:
        """Saves the last ten seconds, from memory, as a recording of their own."""
        return Json(controls.save_recent())


def add_calibration_routes(api: Endpoints, services: Services) -> None:
    def session() -> Calibration:
        if services.calibration is None:
            raise RefusedError("This source cannot be calibrated live. Run `ringnavd calibrate` on footage from it.")
        return services.calibration

    @api.add("GET", "/api/calibration", {200: schemas.CalibrationStatus})
    async def calibration(_: Request) -> Response:
        """How the lens calibration is going."""
        return Json(session().status())

    @api.add("POST", "/api/calibration/{step}", {200: schemas.CalibrationStatus}, parameters=schemas.CalibrationStep)
    def calibrate(_: Request, path: schemas.CalibrationStep) -> Response:
        """`apply` uses and saves the lens found. It is 409 while a linked vehicle is armed or its state is unknown."""
        if path.step == "apply" and (reason := services.controls.status()["locked"]):
            raise RefusedError(f"the lens cannot be changed now: {reason}")
        getattr(session(), path.step)()
        return Json(session().status())


def add_file_routes(api: Endpoints, services: Services) -> None:
    def find(file: schemas.FileName) -> Path:
        if path := files.entries(services.data_dir / file.kind).get(file.name):
            return path
        raise HTTPException(404, f"There is nothing of that name among the {file.kind}.")

    def names_in_use() -> dict[str, list[str | None]]:
        log, recording = services.log_in_use(), services.controls.status()["recording"]
        recordings = [recording["name"] if recording["active"] else None, recording["saving"]]
        return {"logs": [log.name] if log else [], "recordings": recordings}

    @api.add("GET", "/api/files", {200: list[schemas.StoredFile]})
    def list_files(_: Request) -> Response:
        """Logs and recordings, newest first."""
        in_use = names_in_use()
        return Json(
            [
                {"kind": kind, "name": name, "size_bytes": files.size_bytes(path), "in_use": name in in_use[kind]}
                for kind in get_args(schemas.FileKind)
                for name, path in files.entries(services.data_dir / kind).items()
            ]
        )

    @api.add("GET", "/api/files/{kind}/{name}", {200: "application/x-tar"}, parameters=schemas.FileName)
    def download(_: Request, file: schemas.FileName) -> Response:
        """One log or recording, as a tar archive."""
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}.tar"}
        return StreamingResponse(files.tar_chunks(find(file)), headers=headers, media_type="application/x-tar")

    @api.add("DELETE", "/api/files/{kind}/{name}", {204: None}, parameters=schemas.FileName)
    def delete(_: Request, file: schemas.FileName) -> Response:
        """Deletes it for good. 409 while it is being written."""
        path = find(file)
        if file.name in names_in_use()[file.kind]:
            raise RefusedError(f"{file.name} is still being written.")
        try:
            files.delete(path)
        except OSError as error:
            raise RefusedError(f"{file.name} cannot be deleted: {error.strerror}.") from None
        services.feed.report("files", f"Deleted {file.name} from the {file.kind}.")
        return Response(status_code=204)
