"""The rules for single values, wherever they come from."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationError, WithJsonSchema

from crossrec import clock, limits

NO_NUL = r"^[^\x00]*$"  # Postgres cannot store one


def cause_of(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors in words, without the value."""
    return "it holds a NUL character" if error.get("ctx", {}).get("pattern") == NO_NUL else str(error["msg"])


def describe(error: ValidationError) -> str:
    """The first of pydantic's errors, after its field's name if it has one."""
    first = error.errors()[0]
    return ": ".join([*map(str, first["loc"][:1]), cause_of(first)])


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
