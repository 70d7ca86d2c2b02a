"""Tells a log of orders from a catalog, when either is imported as items. A log's other columns tell of customers."""

from collections.abc import Sequence
from itertools import groupby

from crossrec.files.reading.layouts import EVENTS, Places
from crossrec.files.reading.time_columns import may_date_events

Sample = Sequence[Sequence[str | None]]  # the first rows below the header

_OF_A_LOG = {
    *EVENTS.usual_names["order_id"].split(),
    *("orderdate", "invoicedate", "orderstatus", "financialstatus"),
    *("customer", "customerid", "customername", "customeremail", "visitorid", "reviewerid"),
}
# In a catalog, these would name an item's seller.
OF_A_PERSON = set(EVENTS.usual_names["user_id"].split()) - {"uid"}
_MOST_TITLES_PER_ITEM = 1.1  # a few items are renamed


def is_order_log(names: Sequence[str], item: int, sample: Sample) -> bool:
    """By its columns' plain names, or because an item comes with several people. `item` is the column of ids."""
    people = (n for n, name in enumerate(names) if name in OF_A_PERSON)
    return not _OF_A_LOG.isdisjoint(names) or any(_values_per_item(sample, item, n) > 1 for n in people)


def items_recur_in_time(header: Sequence[str], item: int, sample: Sample, cells: Sequence[Sequence[str]]) -> bool:
    """The sign of a log in any language: after other items, an item comes again with another date.

    A catalog's variants can differ in their dates too, but they stand together.
    """
    firsts = [next(rows) for _, rows in groupby(sample, lambda row: row[item : item + 1])]
    return any(
        _values_per_item(firsts, item, n) > 1 and may_date_events(name, cells[n]) for n, name in enumerate(header)
    )


def text_columns(names: Sequence[str], item: int, sample: Sample, candidates: Places) -> Places:
    """A log's title and description. Its `Name` can be the order's or the customer's, and its `Comment` is theirs."""
    titles = [
        n
        for n in candidates.get("title", [])
        if names[n] != "name"
        or (len(candidates["title"]) == 1 and _values_per_item(sample, item, n) <= _MOST_TITLES_PER_ITEM)
    ]
    descriptions = [n for n in candidates.get("description", []) if names[n] != "comment"]
    return {field: [n] for field, n in zip(("title", "description"), titles[:1] + descriptions[:1], strict=False)}


def _values_per_item(sample: Sample, item: int, column: int) -> float:
    pairs = {(row[item], row[column]) for row in sample if len(row) > max(item, column) and row[item] and row[column]}
    return len(pairs) / max(len({item_id for item_id, _ in pairs}), 1)
