from typing import Annotated

from fastapi import Query, Request

from crossrec.fields import Name
from crossrec.schemas import Input, Placement, Placements
from crossrec.storage import placements
from crossrec_app.web.backend import backend
from crossrec_app.web.routing import keyed_router

router = keyed_router("placements")


class PlacementQuery(Input):
    name: Name


@router.get("/admin/placements")
async def list_placements(request: Request) -> Placements:
    found = await backend(request).query(placements.read_placements)
    return Placements(placements=[Placement(name=name, controls=controls) for name, controls in found.items()])


@router.put("/admin/placements")
async def put_placement(request: Request, placement: Placement) -> Placement:
    """Adds or replaces a placement, once its controls are checked. Every process uses it within two seconds."""
    await backend(request).commit(placements.put_placement, placement)
    return placement


@router.delete("/admin/placements", status_code=204)
async def delete_placement(request: Request, query: Annotated[PlacementQuery, Query()]) -> None:
    """Requests that name it are refused from then on."""
    await backend(request).commit(placements.delete_placement, query.name)
