import asyncio
from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from crossrec.errors import UnavailableError
from crossrec.storage.changes import read_changes
from crossrec_app.health.writes import is_writable
from crossrec_app.service import Service
from crossrec_app.web.backend import backend
from crossrec_app.web.problems import documented

router = APIRouter(tags=["health"])

_PROBE_SECONDS = 4


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(
        description="Degraded: lists are served, but writes fail or an earlier version stands in for the live one."
    )


@router.get("/healthz")
async def alive() -> Health:
    """The process is running."""
    return Health(status="ok")


@router.get("/readyz", responses=documented(503))
async def ready(request: Request) -> Health:
    """The database answers, and the model to serve, if there is one, is loaded."""
    service = backend(request).service
    # This route needs no key, so it gives no cause that would name a host or a path. The log has those.
    try:
        await asyncio.wait_for(backend(request).probe(_ask_database), _PROBE_SECONDS)
    except (UnavailableError, TimeoutError):
        raise UnavailableError("the database does not answer") from None
    if service.versions.error and service.live.version is None:
        raise UnavailableError("the live model version cannot be loaded")
    return Health(status="degraded" if service.versions.error or not is_writable(service.database) else "ok")


@router.get("/metrics", response_class=PlainTextResponse, responses=documented(401, 503))
async def metrics(request: Request) -> PlainTextResponse:
    """Prometheus metrics, summed over this server's workers."""
    return PlainTextResponse(await backend(request).read(request.state.metrics.render))


def _ask_database(service: Service) -> None:
    with service.database.read() as connection:
        read_changes(connection)
