"""Every error is answered as an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from crossrec.errors import CrossrecError
from crossrec.fields import cause_of
from crossrec.schemas import FieldError, Problem

MEDIA_TYPE = "application/problem+json"
_MOST_ERRORS = 20


def problem(
    status: int, detail: str, errors: Sequence[FieldError] = (), headers: Mapping[str, str] | None = None
) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=list(errors))
    retry = {"Retry-After": "1"} if status == HTTPStatus.SERVICE_UNAVAILABLE else {}
    return Response(body.model_dump_json(), status, {**retry, **(headers or {})}, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def problem_for(error: CrossrecError | HTTPException) -> Response:
    if isinstance(error, HTTPException):
        if isinstance(error.__cause__, ValueError):  # FastAPI's own words name no cause
            return problem(400, f"the body is not valid JSON: {error.__cause__}")
        return problem(error.status_code, error.detail, headers=error.headers)
    return problem(
        error.status, str(error), [FieldError(field=error.field, cause=error.message)] if error.field else []
    )


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(CrossrecError)
    @app.exception_handler(HTTPException)
    async def known(_: Request, error: CrossrecError | HTTPException) -> Response:
        return problem_for(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        if (first := error.errors()[0])["type"] == "json_invalid":
            return problem(400, f"the body is not valid JSON: {first['ctx']['error']}")
        # The values are left out: they may be large, personal, or a NaN that JSON cannot hold.
        errors = [
            FieldError(field=_field(cause["loc"]), cause=cause_of(cause)) for cause in error.errors()[:_MOST_ERRORS]
        ]
        return problem(422, "; ".join(f"{error.field}: {error.cause}" for error in errors), errors)


def _field(location: Sequence[str | int]) -> str:
    return ".".join(str(part)[:100] for part in location[1:] or location)
