from fastapi import Request

from crossrec_app.stats.figures import Stats, read_stats
from crossrec_app.web.backend import backend
from crossrec_app.web.routing import keyed_router

router = keyed_router("stats")


@router.get("/admin/stats")
async def stats(request: Request) -> Stats:
    """Events, users and items for each domain, and the users that domains share."""
    return await backend(request).read(read_stats)
