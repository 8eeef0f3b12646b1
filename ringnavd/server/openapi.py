"""The OpenAPI schema of the HTTP routes."""

import inspect
from collections.abc import Collection
from http import HTTPStatus
from typing import Any

import msgspec

from ringnavd.server.endpoints import Endpoint
from ringnavd.server.schemas import Problem
from ringnavd.version import VERSION

DESCRIPTION = """\
Heading from one camera. The websocket `/ws` sends every estimate as JSON, and `/ws/picture` the camera's picture.
Unless the server listens on loopback only, send `Authorization: Bearer TOKEN`."""


def openapi_schema(endpoints: list[Endpoint], public_paths: Collection[str]) -> dict[str, Any]:
    components: dict[str, Any] = {}

    def content(kind: Any) -> dict[str, Any]:
        if kind is None:
            return {}
        if isinstance(kind, str):
            return {"content": {kind: {}}}
        (schema,), named = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        components.update(named)
        return {"content": {"application/json": {"schema": schema}}}

    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        responses = {
            str(status): {"description": HTTPStatus(status).phrase} | content(kind)
            for status, kind in endpoint.answers.items()
        }
        operation: dict[str, Any] = {
            "operationId": endpoint.handler.__name__,
            "description": inspect.getdoc(endpoint.handler),
            "parameters": _parameters(endpoint),
            "responses": responses | {"4XX": {"description": "Refused, with the reason"} | content(Problem)},
        }
        if endpoint.body:
            operation["requestBody"] = {"required": True} | content(endpoint.body)
        if endpoint.path in public_paths:
            operation["security"] = []
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "ringnavd", "description": DESCRIPTION, "version": VERSION},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}],
    }


def _parameters(endpoint: Endpoint) -> list[dict[str, Any]]:
    return [
        {
            "name": field.name,
            "in": "path" if f"{{{field.name}}}" in endpoint.path else "query",
            "required": field.required,
            "schema": msgspec.json.schema(field.type),
        }
        for field in (msgspec.structs.fields(endpoint.parameters) if endpoint.parameters else ())
    ]
