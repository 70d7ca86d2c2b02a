"""Which column of a file holds which field."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from crossrec import limits
from crossrec.data.attributes import BUILT_IN
from crossrec.errors import InvalidInputError

ATTRIBUTE = "attributes."  # before a name, it makes the field of that attribute
_MOST_OTHERS = 3 * limits.ATTRIBUTES  # columns that are looked at as attributes, since many are empty
_ITEM_ID = "itemid productid parentasin asin sku movieid bookid articleid stockcode item product isbn"


@dataclass(frozen=True)
class Layout:
    usual_names: Mapping[str, str]  # for each field, in lower case without punctuation, the likeliest first
    required: tuple[str, ...]
    formats: Mapping[str, str]  # known files that have no header, as values for --columns
    exported: tuple[str, ...]  # how the header of our own CSV export begins


EVENTS = Layout(
    {
        "user_id": "userid customerid reviewerid visitorid clientid memberid accountid user customer uid",
        "item_id": _ITEM_ID,
        "domain": "domain",
        "type": "eventtype feedbacktype type event action eventname interactiontype",
        "rating": "rating overall stars starrating bookrating score",
        "timestamp": "timestamp unixreviewtime eventtime datetime occurredat createdat "
        "eventdate orderdate invoicedate purchasedate reviewdate date time ts",
        "event_id": "eventid",
        "order_id": "orderid ordernumber orderno invoiceno invoice transactionid",
        "quantity": "quantity qty",
        "price": "unitprice price",
        "received_at": "receivedat",
        "scale": "ratingscale",
    },
    ("user_id", "item_id"),
    {
        "movielens": "user_id,item_id,rating,timestamp",
        "amazon-2014": "user_id,item_id,rating,timestamp",
        "amazon-2018": "item_id,user_id,rating,timestamp",
    },
    ("user_id", "domain", "item_id", "type", "rating", "timestamp", "event_id", "received_at", "rating_scale"),
)

ITEMS = Layout(
    {
        "item_id": f"{_ITEM_ID} id",
        "domain": "domain",
        "title": "title name productname itemname producttitle movietitle booktitle",
        "categories": "categories category genres genre tags",
        "available": "available instock availability active",
        "description": "description productdescription",
        "attributes": "attributes",
    },
    ("item_id",),
    {"movielens": "item_id,title,categories", "movielens-100k": "item_id,title" + ",_" * 22},
    ("domain", "item_id", "title", "categories", "available"),
)

USERS = Layout({"user_id": EVENTS.usual_names["user_id"] + " id"}, ("user_id",), {}, ("user_id", "domain"))
LISTS = Layout(
    {name: EVENTS.usual_names[name] for name in ("user_id", "domain", "item_id")},
    ("user_id", "domain", "item_id"),
    {},
    ("user_id", "domain", "rank", "item_id"),
)

Places = dict[str, list[int]]  # for each field, its column; or a date's and a time's


@dataclass(frozen=True)
class Columns:
    """What the user said about the columns, on top of the usual names."""

    layout: Layout
    named: Mapping[str, str]  # an empty name means that no column holds the field
    positional: Sequence[str] = ()  # the field in each column, for a file with no header

    @classmethod
    def parse(cls, layout: Layout, columns: str | None, file_format: str | None) -> "Columns":
        if file_format and file_format not in layout.formats:
            raise InvalidInputError(
                f"unknown --format {file_format!r}; choose from {', '.join(layout.formats)}. "
                "A file with a header needs none"
            )
        if file_format and columns:
            raise InvalidInputError("give either --format or --columns")
        text = layout.formats[file_format] if file_format else columns
        parts = [[side.strip() for side in part.split("=", 1)] for part in text.split(",")] if text else []
        if all(len(part) == 2 for part in parts):
            return cls(layout, {_field(layout, field): name for field, name in parts})
        if any(len(part) == 2 for part in parts):
            raise InvalidInputError("--columns takes either FIELD=COLUMN pairs or a list of fields, not both")
        fields = [name if name in ("", "_") else _field(layout, name) for (name,) in parts]
        if any(fields.count(field) != 1 for field in {*layout.required, *fields} - {"", "_"}):
            raise InvalidInputError(f"--columns must name {' and '.join(layout.required)}, and no field twice")
        return cls(layout, {}, fields)

    def in_header(self, header: Sequence[str]) -> Places | None:
        """None if this row is no header: it lacks a required or a named column."""
        plain = [_plain(name) for name in header]
        taken = {_plain(name) for name in self.named.values()}
        places: Places = {}
        for field, usual in (
            dict(self.layout.usual_names) | {f: "" for f in self.named if f.startswith(ATTRIBUTE)}
        ).items():
            names = [_plain(self.named[field])] if field in self.named else [n for n in usual.split() if n not in taken]
            if name := next((name for name in names if name and name in plain), None):
                places[field] = [n for n, other in enumerate(plain) if other == name]
        if not places.keys() >= {*self.layout.required, *(field for field, name in self.named.items() if name)}:
            return None
        for field, found in places.items():
            if len(found) > 1 and field in self.named:
                found[:] = [n for n in found if header[n].strip() == self.named[field]] or found
            if len(found) > 1:
                names = [header[n] for n in found]
                raise InvalidInputError(f"the columns {names} could each be {field}; rename or remove one")
        if "timestamp" not in self.named and "time" in plain and plain[places.get("timestamp", [0])[0]] == "date":
            places["timestamp"].append(plain.index("time"))
        return places | self._other_columns(header, places)

    def _other_columns(self, header: Sequence[str], places: Places) -> Places:
        """In a file of items, those that hold no field are attributes."""
        if "attributes" not in self.layout.usual_names or self.named.get("attributes") == "":
            return {}
        unread = (self.layout.usual_names.get(field, "").split() for field, name in self.named.items() if not name)
        used, barred = {n for found in places.values() for n in found}, {*BUILT_IN, *chain.from_iterable(unread)}
        fields, others = {field.lower() for field in self.named}, Places()
        for n, title in enumerate(header):
            name = _attribute_name(title)
            is_free = n not in used and not barred & {name, _plain(name)} and (ATTRIBUTE + name).lower() not in fields
            if name and is_free and len(others) < _MOST_OTHERS:
                others[ATTRIBUTE + name] = [n]
                fields.add((ATTRIBUTE + name).lower())
        return others

    def by_position(self) -> Places:
        return {field: [n] for n, field in enumerate(self.positional) if field not in ("", "_")}


def _field(layout: Layout, name: str) -> str:
    if name.startswith(ATTRIBUTE) and "attributes" in layout.usual_names:
        return name
    for field, usual in layout.usual_names.items():
        if name == field or _plain(name) in usual.split():
            return field
    raise InvalidInputError(f"--columns: {name!r} is not a field; the fields are {', '.join(layout.usual_names)}")


def _plain(name: str) -> str:
    """Also drops the type that RecBole puts after a colon."""
    return re.sub(r":(token|float)(_seq)?\s*$|[\W_]", "", name.casefold())


def _attribute_name(title: str) -> str:
    """`Image URL` gives `image_url`. A name such as `imageUrl` is kept, as a request would have it."""
    title = re.sub(r":(token|float)(_seq)?$", "", title.strip())
    name = title if re.fullmatch(r"[a-z]\w*", title) else re.sub(r"\W+", "_", title.lower()).strip("_")
    return name[: limits.NAME_LENGTH]
