from typing import Annotated

from fastapi import Query, Request
from pydantic import Field

from crossrec import limits
from crossrec.data.scales import RatingScale
from crossrec.fields import Id, Name, Title
from crossrec.schemas import (
    Domain,
    Domains,
    Input,
    Item,
    ItemBatch,
    ItemKey,
    ItemPage,
    ItemsAccepted,
    KnownDomain,
    Scale,
)
from crossrec.storage import attributes, deletions, domains, items
from crossrec_app.service import Service
from crossrec_app.web.backend import backend
from crossrec_app.web.routing import keyed_router

router = keyed_router("catalog")


class DomainQuery(Input):
    domain: Name


class ItemQuery(DomainQuery):
    search: Title | None = Field(
        None, description="Text that the title holds, in any case and with any accents, or a whole id."
    )
    cursor: Id | None = Field(None, description="The `next_cursor` of the page before.")
    limit: int = Field(100, ge=1, le=limits.PAGE)


@router.post("/items")
async def put_items(request: Request, batch: ItemBatch) -> ItemsAccepted:
    """Adds or changes items. The change holds on every route without a retrain."""
    changes = [item.model_dump(exclude_unset=True) for item in batch.items]
    return ItemsAccepted(accepted=await backend(request).change_items(items.put_items, changes))


@router.get("/items")
async def list_items(request: Request, query: Annotated[ItemQuery, Query()]) -> ItemPage:
    """A domain's catalog in order of id. A search gives exact matches first, and then titles that begin so."""
    return await backend(request).read(_read_page, query)


@router.delete("/admin/items", status_code=204)
async def delete_item(request: Request, query: Annotated[ItemKey, Query()]) -> None:
    """Takes an item out of the catalog and of every list, until it is added again. Its events stay."""
    await backend(request).commit(items.delete_item, query.domain, query.item_id)


@router.get("/domains")
async def list_domains(request: Request) -> Domains:
    scales = await backend(request).query(domains.read_domains)
    types = await backend(request).query(attributes.read_attribute_types)
    return Domains(
        domains=[
            KnownDomain(
                domain=name, scale=scale and Scale(min=scale.low, max=scale.high), attributes=types.get(name, {})
            )
            for name, scale in scales.items()
        ]
    )


@router.put("/admin/domains")
async def put_domain(request: Request, domain: Domain) -> Domain:
    """Declares a domain's rating scale, which must hold the ratings that it already has."""
    scale = RatingScale(domain.scale.min, domain.scale.max) if domain.scale else None
    await backend(request).commit(domains.set_scale, domain.domain, scale)
    return domain


@router.delete("/admin/domains", status_code=204)
async def delete_domain(request: Request, query: Annotated[DomainQuery, Query()]) -> None:
    """Deletes a domain with its events, its catalog and its rating scale."""
    await backend(request).change(deletions.delete_domain, query.domain)


def _read_page(service: Service, query: ItemQuery) -> ItemPage:
    service.require_domain(query.domain)
    with service.database.read() as connection:
        rows = items.read_items(connection, query.domain, query.cursor or "", query.limit + 1, search=query.search)
    page = [Item.model_construct(**row) for row in rows[: query.limit]]
    return ItemPage(items=page, next_cursor=page[-1].item_id if len(rows) > len(page) else None)
