"""Whether an item can be recommended, from a file's columns of stock and of flags."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crossrec.files.reading.amounts import NO_NUMBER
from crossrec.files.reading.layouts import plain

FIELDS = ("available", "published", "status", "hidden", "stock", "stock_tracked", "backorders")

_YES = "true t yes y on active enabled publish published visible live online continue notify "
_YES += "instock available instoreonly onlineonly lowstock limitedavailability preorder presale backorder onbackorder"
_NO = "false f no n off inactive disabled draft pending private archived unlisted hidden deleted trash offline deny "
_NO += "outofstock unavailable notavailable soldout discontinued"
_WORDS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_COUNT = re.compile(r"[-+]?\d+([.,]\d+)*")


class Availability(NamedTuple):
    """What one row says. None where it is silent."""

    is_shown: bool | None
    in_stock: bool | None


def fits(field: str, cells: Sequence[str]) -> bool:
    """Whether a column that has one of the field's usual names also has its values."""
    if field in ("available", "stock_tracked"):
        return True
    meant = [cell for cell in cells if cell not in NO_NUMBER]
    known = [_flag(cell) is not None and (field == "stock" or not re.match(r"\d\d", cell)) for cell in meant]
    return 2 * sum(known) >= len(known)


def read_availability(cells: Mapping[str, str | None]) -> Availability:
    """`cells` has the FIELDS that the file has columns for. A stated availability goes before a count of stock."""
    flags = {field: _flag(cell) for field, cell in cells.items() if cell and cell not in NO_NUMBER}
    for field in flags.keys() - {"stock", "stock_tracked"}:
        if flags[field] is None:
            raise ValueError(
                f"{field}: {str(cells[field])[:50]!r} is neither yes nor no; "
                f"mend it, or leave the column unread with --columns {field}="
            )
    shown = [flags[field] == (field != "hidden") for field in ("published", "status", "hidden") if field in flags]
    in_stock = flags.get("stock")
    is_tracked = "stock_tracked" not in cells or flags.get("stock_tracked", False) is not False
    if in_stock is False and (flags.get("backorders") or not is_tracked):
        in_stock = True
    return Availability(all(shown) if shown else None, flags.get("available", in_stock))


def _flag(cell: str) -> bool | None:
    if _COUNT.fullmatch(cell):
        return not cell.startswith("-") and bool(cell.strip("+0.,"))
    return _WORDS.get(plain(cell.rpartition("schema.org/")[2]))
