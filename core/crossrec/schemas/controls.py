"""What can be asked of a list, and placements, which save that under a name."""

from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from crossrec import limits
from crossrec.fields import (
    Categories,
    FieldName,
    FilterText,
    Id,
    Name,
)
from crossrec.schemas.base import Input, example

Period = Literal["all_time", "recent"]


class Boost(Input):
    filter: FilterText
    factor: float = Field(
        ge=1 / limits.BOOST_FACTOR, le=limits.BOOST_FACTOR, description="Multiplies the odds of the matching items."
    )


class Pin(Input):
    item_id: Id
    position: int = Field(ge=1, le=limits.CANDIDATES, description="From 1.")
    domain: Name | None = Field(
        None, description="For a row from several domains; by default the first that has the id."
    )


class Rules(Input):
    """The controls of every list that a query string can hold."""

    filter: FilterText | None = Field(None, description="Such as `price < 20 AND 'de' IN regions`.")
    exclude: list[Id] = Field(
        [], max_length=limits.EXCLUDED, fail_fast=True, description="For the next page: the ids shown so far."
    )
    categories: Categories = Field([], description="Only items in at least one of these.")
    exclude_categories: Categories = Field([], description="No item in any of these.")
    in_catalog: bool = Field(False, description="Only items that the catalog has, and no id known from events alone.")
    attributes: list[FieldName] = Field(
        [], max_length=limits.ATTRIBUTES, fail_fast=True, description="Those to return with each item."
    )


class Merchandising(Input):
    """The controls of every list that need a body, or a placement."""

    boosts: list[Boost] = Field([], max_length=limits.BOOSTS, fail_fast=True)
    pins: list[Pin] = Field([], max_length=limits.PINS, fail_fast=True)
    max_per: dict[FieldName, Annotated[int, Field(ge=1, le=limits.CANDIDATES)]] = Field(
        {}, max_length=limits.CAPS, description="At most so many items with the same value of each attribute."
    )

    @field_validator("pins")
    @classmethod
    def _are_distinct(cls, pins: list[Pin]) -> list[Pin]:
        if min(len({pin.position for pin in pins}), len({(pin.domain, pin.item_id) for pin in pins})) < len(pins):
            raise ValueError("two pins have the same position or the same item")
        return pins


class ListOptions(Rules):
    k: int = Field(10, ge=1, le=limits.K)
    diversity: float = Field(0, ge=0, le=1, description="How much to trade score for variety.")


class RecommendationOptions(ListOptions):
    domain: Name | None = None
    domains: list[Name] = Field(
        [], max_length=limits.DOMAINS, fail_fast=True, description="In place of `domain`: one row from all of these."
    )
    include_seen: bool = False
    only_repeats: bool = Field(False, description="Only items that the user has had: the buy-again row.")
    explain: bool = Field(False, description="Give each item the likes and the rules that put it where it is.")
    new_items: int = Field(0, ge=0, le=limits.K, description="Places reserved for items that the model has not seen.")
    popularity: Period | None = Field(
        None,
        description="What `popular` means, for a user with no usable history. By default, what is likely to sell now.",
    )

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if self.domain and self.domains:
            raise ValueError("give either domain or domains")
        return self


class PlacementControls(Merchandising, RecommendationOptions):
    """A route ignores those that it does not have."""

    @model_serializer(mode="wrap")
    def _as_given(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]  # keeps the schema
        return {name: value for name, value in serialize(self).items() if name in self.model_fields_set}


class Placement(Input):
    model_config = example(name="home", controls={"domain": "books", "k": 8, "in_catalog": True})
    name: Name
    controls: PlacementControls


class Placements(BaseModel):
    placements: list[Placement]
