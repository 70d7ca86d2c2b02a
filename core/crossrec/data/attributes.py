"""What a shop says of its items beyond their words: named values, each of one type in a domain."""

from collections.abc import Mapping
from typing import Any, Literal

from crossrec import limits
from crossrec.errors import InvalidInputError

AttributeType = Literal["number", "text", "boolean", "list"]
AttributeTypes = Mapping[str, AttributeType]

# Every item has these for a filter to test, so no attribute can have their names.
BUILT_IN: AttributeTypes = {
    "domain": "text",
    "item_id": "text",
    "categories": "list",
    "available": "boolean",
    "in_catalog": "boolean",
}
DESCRIBED: Mapping[AttributeType, str] = {
    "number": "a number",
    "text": "text",
    "boolean": "true or false",
    "list": "a list of texts",
}
_TYPES: Mapping[type, AttributeType] = {int: "number", float: "number", str: "text", bool: "boolean", list: "list"}


def type_of(value: object) -> AttributeType | None:
    return _TYPES.get(type(value))


def add_types(types: dict[str, AttributeType], attributes: Mapping[str, Any]) -> None:
    """Enters those of one item's attributes into its domain's, or raises if they do not fit them."""
    for name, value in attributes.items():
        if (kind := type_of(value)) and types.get(name) != kind:
            if name in types:
                cause = f"it is {DESCRIBED[types[name]]} for one item and {DESCRIBED[kind]} for another"
                raise InvalidInputError(f"{cause}, but has one type in a domain", field=f"attributes.{name}")
            if len(types) >= limits.ATTRIBUTES:
                raise InvalidInputError(
                    f"a domain has at most {limits.ATTRIBUTES} attributes", field=f"attributes.{name}"
                )
            types[name] = kind
