"""Puts the routes, the dashboard's files and the gate together."""

from importlib import resources
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.types import ASGIApp

from ringnavd.daemon.controls import RefusedError
from ringnavd.errors import InputError
from ringnavd.server import routes, schemas
from ringnavd.server.access import Gate
from ringnavd.server.place_routes import add_place_routes
from ringnavd.server.responses import Json
from ringnavd.server.services import Services
from ringnavd.server.sessions import Sessions
from ringnavd.server.websocket_streams import Streams
from ringnavd.version import VERSION

MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
DESCRIPTION = """\
Heading from one camera. The websocket `/ws` sends every estimate as JSON, and `/ws/picture` the camera's picture.
Unless the server listens on loopback only, send `Authorization: Bearer TOKEN`."""


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """The gate checks tokens outside FastAPI, so FastAPI has to be told of them."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}


def build_app(services: Services, token: str | None) -> ASGIApp:
    streams, sessions = Streams(services), Sessions()
    app = Api(
        title="ringnavd",
        version=VERSION,
        description=DESCRIPTION,
        lifespan=streams.running,
        responses={"4XX": {"model": schemas.Problem, "description": "Refused, with the reason"}},
        exception_handlers={InputError: _explain_input_error, RequestValidationError: _explain_bad_request},
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # both viewers load their scripts from the internet
        redoc_url=None,
    )
    app.router.add_websocket_route("/ws", streams.stream_estimates)
    app.router.add_websocket_route("/ws/picture", streams.stream_pictures)
    routes.add_watching_routes(app, services, streams)
    routes.add_session_routes(app, sessions)
    routes.add_control_routes(app, services)
    routes.add_calibration_routes(app, services)
    routes.add_file_routes(app, services)
    add_place_routes(app, services)
    return Gate(app, token, sessions, public_paths={"/healthz", *_add_dashboard(app)})


def _add_dashboard(app: FastAPI) -> list[str]:
    """Held in memory, so that an upgrade under a running daemon cannot mix two versions. Returns the paths."""
    pages = {
        f"/{file.name}": (file.read_bytes(), MEDIA_TYPES[suffix])
        for file in resources.files("ringnavd.web").iterdir()
        if (suffix := Path(file.name).suffix) in MEDIA_TYPES
    }
    pages["/"] = pages["/index.html"]

    async def page(request: Request) -> Response:
        content, media_type = pages[request.scope["path"]]
        return Response(content, media_type=media_type)

    for path in pages:
        app.add_route(path, page, include_in_schema=False)
    return list(pages)


async def _explain_input_error(_: Request, error: InputError) -> Response:
    return Json({"detail": str(error)}, 409 if isinstance(error, RefusedError) else 400)


async def _explain_bad_request(_: Request, error: RequestValidationError) -> Response:
    def explain(fault: dict[str, Any]) -> str:
        if fault["type"] == "json_invalid" or len(fault["loc"]) == 1:
            return "The body must be a JSON object, sent with Content-Type: application/json."
        return f"{fault['loc'][-1]}: {fault['msg']}."

    return Json({"detail": " ".join(map(explain, error.errors()))}, 422)
