"""Puts the routes, the dashboard's files and the gate together."""

from importlib import resources
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp

from ringnavd.daemon.controls import RefusedError
from ringnavd.errors import InputError
from ringnavd.server import routes
from ringnavd.server.access import Gate
from ringnavd.server.endpoints import Endpoints, Json
from ringnavd.server.live import Live
from ringnavd.server.openapi import openapi_schema
from ringnavd.server.services import Services

MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def build_app(services: Services, token: str | None) -> ASGIApp:
    live, api, dashboard = Live(services), Endpoints(), _dashboard_routes()
    routes.add_watching_routes(api, services, live)
    routes.add_control_routes(api, services)
    routes.add_calibration_routes(api, services)
    routes.add_file_routes(api, services)
    public_paths = {"/healthz", *(route.path for route in dashboard)}
    explainers: dict[Any, Any] = {InputError: _explain_input_error, HTTPException: _explain_refusal}
    app = Starlette(
        routes=[
            *(endpoint.route() for endpoint in api.all),
            WebSocketRoute("/ws", live.stream_estimates),
            WebSocketRoute("/ws/picture", live.stream_pictures),
            Route("/openapi.json", lambda _: Json(openapi_schema(api.all, public_paths))),
            *dashboard,
        ],
        exception_handlers=explainers,
        lifespan=live.running,
    )
    return Gate(app, token, public_paths)


def _dashboard_routes() -> list[Route]:
    """The files are held in memory, so that an upgrade under a running daemon cannot mix two versions."""
    pages = {
        f"/{file.name}": (file.read_bytes(), MEDIA_TYPES[suffix])
        for file in resources.files("ringnavd.web").iterdir()
        if (suffix := Path(file.name).suffix) in MEDIA_TYPES
    }
    pages["/"] = pages["/index.html"]

    async def page(request: Request) -> Response:
        content, media_type = pages[request.scope["path"]]
        return Response(content, media_type=media_type)

    return [Route(path, page) for path in pages]


async def _explain_input_error(_: Request, error: InputError) -> Response:
    return Json({"detail": str(error)}, 409 if isinstance(error, RefusedError) else 400)


async def _explain_refusal(_: Request, refusal: HTTPException) -> Response:
    return Json({"detail": refusal.detail}, refusal.status_code, refusal.headers)
