"""What the requests have in common."""

from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
)

from crossrec import limits
from crossrec.fields import (
    Id,
    Name,
    Rating,
)


class Input(BaseModel):
    """A misspelt field is refused, not ignored. Lists are `fail_fast`, or a bad batch would cost an error an entry."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


def example(**value: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [value]})


class ItemKey(Input):
    domain: Name
    item_id: Id


class HistoryItem(ItemKey):
    type: Name | None = None
    rating: Rating | None = None


class UserRequest(Input):
    user_id: Id | None = None
    history: list[HistoryItem] = Field(
        [],
        max_length=limits.INLINE_HISTORY,
        fail_fast=True,
        description="Counts as the user's latest events, and is not stored.",
    )
