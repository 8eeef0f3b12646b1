"""How bodies are written, and how one that is not JSON is declared."""

from typing import Any

import orjson
from fastapi import Response
from fastapi.responses import JSONResponse
from pydantic_core import to_jsonable_python


def json_bytes(body: object) -> bytes:
    """NaN becomes null: it is not JSON, and a browser would drop the whole message for it."""
    return orjson.dumps(body, default=to_jsonable_python, option=orjson.OPT_SERIALIZE_NUMPY)


class Json(JSONResponse):
    """Sent as it is: the schemas document these bodies, and do not filter them."""

    def render(self, content: Any) -> bytes:
        return json_bytes(content)


def sends(media_type: str) -> dict[str, Any]:
    """A route decorator's arguments."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}
