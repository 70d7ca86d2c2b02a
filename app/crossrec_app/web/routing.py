"""The router for routes that need a key."""

from fastapi import APIRouter

from crossrec_app.web.problems import documented


def keyed_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        generate_unique_id_function=lambda route: route.name,
        responses=documented(400, 401, 403, 404, 408, 409, 413, 422, 503),
    )
