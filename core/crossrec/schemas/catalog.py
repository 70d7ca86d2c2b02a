"""Items and domains."""

from pydantic import (
    BaseModel,
    Field,
)

from crossrec import limits
from crossrec.data.attributes import AttributeType
from crossrec.fields import (
    Attributes,
    Categories,
    Description,
    Name,
    Rating,
    Title,
)
from crossrec.schemas.base import Input, ItemKey, example


class Item(ItemKey):
    """Fields that are left out keep their value."""

    title: Title | None = None
    categories: Categories | None = None
    available: bool = True
    description: Description | None = None
    attributes: Attributes | None = Field(None, description="They are merged by name, and null removes one.")


class ItemBatch(Input):
    model_config = example(items=[{"domain": "books", "item_id": "b7", "title": "Salt", "categories": ["cookery"]}])
    items: list[Item] = Field(max_length=limits.BATCH, fail_fast=True)


class ItemsAccepted(BaseModel):
    accepted: int


class ItemPage(BaseModel):
    items: list[Item]
    next_cursor: str | None


class Scale(Input):
    min: Rating
    max: Rating


class Domain(Input):
    model_config = example(domain="books", scale={"min": 1, "max": 5})
    domain: Name
    scale: Scale | None


class KnownDomain(Domain):
    attributes: dict[str, AttributeType] = Field({}, description="The type of each attribute that its items have.")


class Domains(BaseModel):
    domains: list[KnownDomain]
