"""The table of HTTP routes, from which come both Starlette's routes and the OpenAPI schema."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ringnavd.common.option_files import Section, validated
from ringnavd.errors import InputError

Handler = TypeVar("Handler", bound=Callable[..., Any])


def json_bytes(body: object) -> bytes:
    """NaN becomes null: it is not JSON, and a browser would drop the whole message for it."""
    return msgspec.json.encode(body, enc_hook=float)


class Json(JSONResponse):
    """Sent as it is: the schemas document these bodies, and do not filter them."""

    def render(self, content: Any) -> bytes:
        return json_bytes(content)


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    handler: Callable[..., Any]  # takes the request, then the parameters and the body if there are any
    answers: dict[int, Any]  # for each status, a schema, a media type, or None for no body
    parameters: type[Section] | None = None  # of the path and the query
    body: type[Section] | None = None

    def route(self) -> Route:
        return Route(self.path, self._answer, methods=[self.method])

    async def _answer(self, request: Request) -> Response:
        arguments: list[object] = [request]
        try:
            if self.parameters:
                given = {**request.query_params, **request.path_params}
                arguments.append(validated(self.parameters, given, "In the address", from_text=True))
            if self.body:
                arguments.append(validated(self.body, await _json_object(request), "In the body"))
        except InputError as error:
            raise HTTPException(422, f"{error}.") from None
        is_async = inspect.iscoroutinefunction(self.handler)
        answering = self.handler(*arguments) if is_async else run_in_threadpool(self.handler, *arguments)
        response: Response = await answering
        return response


async def _json_object(request: Request) -> dict[str, Any]:
    is_json = request.headers.get("content-type", "").partition(";")[0].strip().lower() == "application/json"
    with suppress(ValueError, RecursionError, ClientDisconnect):
        content = json.loads(await request.body())
        if is_json and isinstance(content, dict):
            return content
    raise InputError("The body must be a JSON object, sent with Content-Type: application/json")


@dataclass(frozen=True)
class Endpoints:
    all: list[Endpoint] = field(default_factory=list)

    def add(
        self,
        method: str,
        path: str,
        answers: dict[int, Any],
        parameters: type[Section] | None = None,
        body: type[Section] | None = None,
    ) -> Callable[[Handler], Handler]:
        """A decorator. The handler's docstring describes the route in the schema."""

        def register(handler: Handler) -> Handler:
            self.all.append(Endpoint(method, path, handler, answers, parameters, body))
            return handler

        return register
