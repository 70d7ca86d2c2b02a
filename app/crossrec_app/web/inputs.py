"""Reads a request's query and body where FastAPI would be too lenient or too slow."""

import asyncio
import time
from collections import Counter
from typing import Any, TypeVar, get_origin

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.types import Message, Receive, Scope

from crossrec import limits
from crossrec.errors import InvalidInputError
from crossrec.schemas import RecommendationQuery
from crossrec_app.web.json_shape import require_modest_shape

Schema = TypeVar("Schema", bound=BaseModel)

TOO_LARGE = f"a request body can hold at most {limits.BODY_BYTES // 2**20} MiB; send smaller batches"
CLOSE = {"Connection": "close"}
_UPLOAD_PAUSE_SECONDS = 15
_SLOWEST_UPLOAD = 32_768  # bytes a second, on average, after one such pause
_REPEATABLE = {name for name, field in RecommendationQuery.model_fields.items() if get_origin(field.annotation) is list}


async def checked(scope: Scope, receive: Receive) -> Receive:
    """Returns what the application reads the body from. Any body is taken for JSON, whatever type it claims."""
    request = Request(scope, receive)
    if scope["method"] not in ("POST", "PUT"):
        _refuse_repeats(request)
        return receive
    require_modest_shape(body := await _read_body(request))
    others = [header for header in scope["headers"] if header[0] != b"content-type"]
    scope["headers"] = [*others, (b"content-type", b"application/json")]

    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    return replay


def read_query(request: Request, schema: type[Schema]) -> Schema:
    """For the lists. FastAPI's own way is far slower, and passes defaults as if they were given."""
    query = request.query_params
    try:
        return schema.model_validate(
            {name: query.getlist(name) if name in _REPEATABLE else query[name] for name in query}
        )
    except ValidationError as error:
        raise RequestValidationError([each | {"loc": ("query", *each["loc"])} for each in error.errors()]) from None


def documented_query(schema: type[BaseModel]) -> dict[str, Any]:
    """For the `openapi_extra` of a route that calls `read_query`."""
    described = schema.model_json_schema()
    first = [name for name in ("domain", "item_id", "user_id", "k", "placement") if name in described["properties"]]
    return {
        "parameters": [
            {"name": name, "in": "query", "required": name in described.get("required", ()), "schema": each}
            | {"description": each.get("description", "")}
            | ({"example": []} if name in _REPEATABLE else {})
            for name, each in (dict.fromkeys(first) | described["properties"]).items()
        ]
    }


def _refuse_repeats(request: Request) -> None:
    """FastAPI would take the last value, and drop the others unnoticed."""
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if count > 1 and name not in _REPEATABLE:
            raise InvalidInputError("it is given more than once", field=name[:100])


async def _read_body(request: Request) -> bytes:
    """Counts a body as it comes, since a chunked one declares no length. One that stalls must give up its place."""
    body, began = bytearray(), time.monotonic()
    try:
        async with asyncio.timeout(_UPLOAD_PAUSE_SECONDS) as patience:
            async for chunk in request.stream():
                body += chunk
                if len(body) > limits.BODY_BYTES:
                    raise HTTPException(413, TOO_LARGE, CLOSE)
                ahead = min(began + len(body) / _SLOWEST_UPLOAD - time.monotonic(), 0)
                patience.reschedule(asyncio.get_running_loop().time() + _UPLOAD_PAUSE_SECONDS + ahead)
    except TimeoutError:
        raise HTTPException(408, "the request body stalled, or came too slowly", CLOSE) from None
    return bytes(body)
