"""The rules for single values, wherever they come from."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainSerializer,
    StringConstraints,
    Tag,
    ValidationError,
    WithJsonSchema,
)

from crossrec import clock, limits
from crossrec.data.attributes import BUILT_IN, type_of

NO_NUL = r"^[^\x00]*$"  # Postgres cannot store one


def cause_of(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors in words, without the value."""
    return "it holds a NUL character" if error.get("ctx", {}).get("pattern") == NO_NUL else str(error["msg"])


def describe(error: ValidationError) -> str:
    """The first of pydantic's errors, after its field's name if it has one."""
    first = error.errors()[0]
    return ": ".join([*filter(None, [".".join(map(str, first["loc"]))[:200]]), cause_of(first)])


def _digits(value: object) -> object:
    return str(value) if type(value) is int else value


def _not_a_flag(value: object) -> object:
    if type(value) is bool:
        raise ValueError("true and false are not numbers")
    return value


def _plausible(moment: datetime) -> datetime:
    if not clock.EARLIEST <= clock.from_datetime(moment) < clock.LATEST:
        raise ValueError("a time lies between the years 1900 and 2200")
    return moment


def _not_built_in(name: str) -> str:
    if name in BUILT_IN:
        raise ValueError(f"every item has {name} already, so an attribute needs another name")
    return name


Id = Annotated[
    str,
    StringConstraints(min_length=1, max_length=limits.ID_LENGTH, pattern=NO_NUL),
    BeforeValidator(_digits),
]
Name = Annotated[
    str,
    StringConstraints(
        min_length=1, max_length=limits.NAME_LENGTH, pattern=NO_NUL, strip_whitespace=True, to_lower=True
    ),
]
Title = Annotated[str, StringConstraints(max_length=limits.TITLE_LENGTH, pattern=NO_NUL)]
Description = Annotated[str, StringConstraints(max_length=limits.DESCRIPTION_LENGTH, pattern=NO_NUL)]
Categories = Annotated[list[Id], Field(max_length=limits.CATEGORIES_PER_ITEM, fail_fast=True)]
Rating = Annotated[float, Field(allow_inf_nan=False, ge=-limits.RATING, le=limits.RATING), BeforeValidator(_not_a_flag)]
Amount = Annotated[float, Field(allow_inf_nan=False, ge=0, le=limits.AMOUNT), BeforeValidator(_not_a_flag)]
Time = Annotated[
    datetime,
    AfterValidator(_plausible),
    WithJsonSchema({"anyOf": [{"type": "string", "format": "date-time"}, {"type": "number"}]}, mode="validation"),
]

FieldName = Annotated[str, StringConstraints(min_length=1, max_length=limits.NAME_LENGTH, pattern=NO_NUL)]
_Number = Annotated[
    float,
    Field(allow_inf_nan=False, ge=-limits.ATTRIBUTE_NUMBER, le=limits.ATTRIBUTE_NUMBER),
    AfterValidator(lambda number: int(number) if number.is_integer() else number),
    PlainSerializer(lambda number: number),
]
AttributeValue = Annotated[
    Annotated[_Number, Tag("number")]
    | Annotated[str, StringConstraints(max_length=limits.ATTRIBUTE_LENGTH, pattern=NO_NUL), Tag("text")]
    | Annotated[bool, Tag("boolean")]
    | Annotated[list[Id], Field(max_length=limits.ATTRIBUTE_ENTRIES, fail_fast=True), Tag("list")],
    Discriminator(
        type_of,
        custom_error_type="attribute_value",
        custom_error_message="an attribute is a number, a text, true or false, or a list of texts",
    ),
]
Attributes = Annotated[
    dict[Annotated[FieldName, AfterValidator(_not_built_in)], AttributeValue | None],
    Field(max_length=limits.ATTRIBUTES),
]
FilterText = Annotated[str, StringConstraints(max_length=limits.FILTER_LENGTH, pattern=NO_NUL)]
