"""Finds the type of each column of attributes in a file of items, and reads its cells as that."""

import re
from typing import Any, NamedTuple

from crossrec import limits
from crossrec.data.attributes import DESCRIBED, AttributeType
from crossrec.errors import InvalidInputError
from crossrec.files.reading.amounts import NO_NUMBER, parse_amounts
from crossrec.files.reading.layouts import ATTRIBUTE
from crossrec.files.reading.lists import split_list
from crossrec.files.reading.table import Table
from crossrec.files.workspace import Workspace, column, text

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_CODE = re.compile(r"(^|_)(id|ids|sku|ean|upc|gtin|isbn|mpn|barcode|code|zip)\d*($|_)", re.IGNORECASE)  # never a number
_MONEY = re.compile(r"price|cost|msrp|preis|prix|precio", re.IGNORECASE)
_NUMBER = r"[-+]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d\d?)?"
_AMOUNT = r"(\p{Sc}|[A-Z]{3})?\s?[-+]?\d[\d.,'’\s\x{a0}\x{202f}]{0,20}(\p{Sc}|[A-Z]{3})?"
_MOSTLY = 0.5  # the share of a column of prices that must be amounts, for the rest to be taken for mistakes


class AttributeColumn(NamedTuple):
    name: str
    type: AttributeType
    cell: str  # SQL for its text
    number: str  # SQL for that as a number, or NULL

    def read(self, cell: str, number: float | None, stored: AttributeType | None) -> Any:
        """None for no value. The type that the domain has for the attribute goes before the column's own."""
        kind = stored or self.type
        if kind == "text":
            return cell
        if kind == "list":
            return split_list(cell)
        if cell in NO_NUMBER:
            return None
        value = number if kind == "number" else (_BOOLEANS | {"1": True, "0": False}).get(cell.lower())
        if value is None:
            raise ValueError(
                f"{self.name} is {DESCRIBED[kind]}, and {cell[:50]!r} is not; "
                f"mend it, or leave the column unread with --columns {ATTRIBUTE}{self.name}="
            )
        return value


def find_attribute_columns(workspace: Workspace, table: Table) -> list[AttributeColumn]:
    """Of the view `raw`. A column that is empty, nested or too long for an attribute is taken out of `read_as`."""
    found: list[AttributeColumn] = []
    for field in [each for each in table.read_as if each.startswith(ATTRIBUTE)]:
        if len(found) < limits.ATTRIBUTES and (typed := _typed(workspace, field)):
            found.append(typed)
        else:
            del table.read_as[field]
    return found


def _typed(workspace: Workspace, field: str) -> AttributeColumn | None:
    name, cell = field.removeprefix(ATTRIBUTE), column(field)
    is_money = bool(_MONEY.search(name))
    is_number = f"regexp_full_match({cell}, {text(f'{_NUMBER}|{_AMOUNT}' if is_money else _NUMBER)})"
    ((filled, meant, numbers, booleans, lists, unfit),) = workspace.rows(
        rf"""
        SELECT count({cell}), count({cell}) FILTER ({cell} NOT IN ?), count(*) FILTER ({is_number}),
               count(*) FILTER (lower({cell}) IN ?),
               count(*) FILTER (contains({cell}, '|') OR regexp_full_match({cell}, '\[''.*''\]')
                                OR (starts_with({cell}, '[') AND json_valid({cell}))),
               count(*) FILTER (length({cell}) > {limits.ATTRIBUTE_LENGTH} OR contains({cell}, chr(0))
                                OR (regexp_matches({cell}, '^\[?\s*\{{') AND json_valid({cell})))
        FROM raw
        """,
        list(NO_NUMBER),
        list(_BOOLEANS),
    )
    if not filled or unfit:
        return None
    number = "NULL"
    try:
        if numbers:
            amounts = parse_amounts(workspace, f"(FROM raw WHERE {is_number})", cell)
            number = f"CASE WHEN {is_number} THEN {amounts} END"
    except InvalidInputError:
        if is_money:
            raise
        numbers = 0  # such as sizes with commas between them
    if numbers and not _CODE.search(name) and numbers >= meant * (_MOSTLY if is_money else 1):
        return AttributeColumn(name, "number", cell, number)
    if booleans and booleans == meant:
        return AttributeColumn(name, "boolean", cell, number)
    return AttributeColumn(name, "list" if lists and _holds_lists(workspace, cell) else "text", cell, number)


def _holds_lists(workspace: Workspace, cell: str) -> bool:
    """Whether every cell fits the limits of a list of texts."""
    for (value,) in workspace.rows(f"SELECT DISTINCT {cell} FROM raw WHERE {cell} NOT NULL"):
        entries = split_list(value)
        fit = all(type(each) in (str, int) and 0 < len(str(each)) <= limits.ID_LENGTH for each in entries)
        if not fit or len(entries) > limits.ATTRIBUTE_ENTRIES:
            return False
    return True
