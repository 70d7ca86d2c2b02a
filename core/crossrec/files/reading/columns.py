"""Decides which column of a file holds which field: by what the user said, by its name, and by its first cells."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from crossrec import limits
from crossrec.data.attributes import BUILT_IN
from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.errors import InvalidInputError
from crossrec.files.reading import availability
from crossrec.files.reading.layouts import ATTRIBUTE, ITEM_PRICE, Layout, Places, plain, without_type
from crossrec.files.reading.order_logs import OF_A_PERSON, Sample, is_order_log, items_recur_in_time, text_columns
from crossrec.files.reading.time_columns import choose_time_columns

SAMPLE_ROWS = 1_000

_MOST_OTHERS = 3 * limits.ATTRIBUTES  # columns that are looked at as attributes, since many are empty
_BEFORE_A_LINES_FIELD = re.compile(r"^line.?items?\W|^.*\.", re.IGNORECASE)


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
            named = {_field(layout, field): name for field, name in parts}
            if named.get("item_id") == "":
                raise InvalidInputError("--columns: item_id needs a column")
            return cls(layout, named)
        if any(len(part) == 2 for part in parts):
            raise InvalidInputError("--columns takes either FIELD=COLUMN pairs or a list of fields, not both")
        fields = [name if name in ("", "_") else _field(layout, name) for (name,) in parts]
        if any(fields.count(field) != 1 for field in {*layout.required, *fields} - {"", "_"}):
            raise InvalidInputError(f"--columns must name {' and '.join(layout.required)}, and no field twice")
        return cls(layout, {}, fields)

    def by_position(self) -> Places:
        return {field: [n] for n, field in enumerate(self.positional) if field not in ("", "_")}

    def by_name(self, header: Sequence[str]) -> Places | None:
        """Each field's possible columns, the likeliest first. None if a required or a named one is missing."""
        whole, ends = dict[str, list[int]](), dict[str, list[int]]()
        taken = {plain(name) for name in self.named.values()}
        for n, name in enumerate(header):
            whole.setdefault(plain(name), []).append(n)
            if _BEFORE_A_LINES_FIELD.match(name) and plain(name) not in taken:
                ends.setdefault(plain(_BEFORE_A_LINES_FIELD.sub("", name)), []).append(n)
        found: Places = {}
        for field in dict.fromkeys((*self.layout.usual_names, *self.named)):
            if field in self.named:
                alike = whole.get(plain(self.named[field]), []) if self.named[field] else []
                groups = [[n for n in alike if header[n].strip() == self.named[field]] or alike]
            else:
                usual = self.layout.usual_names[field].split()
                groups = [whole.get(name, []) for name in usual if name not in taken]
                groups += [ends.get(name, []) for name in usual if field in self.layout.of_a_line]
            if any(groups):
                found[field] = [n for group in groups for n in sorted(group, key=lambda n: header[n].count("."))]
        needed = {*self.layout.required, *self.named} - {field for field, name in self.named.items() if not name}
        return found if found and found.keys() >= needed else None

    def choose(self, header: Sequence[str], candidates: Places, sample: Sample) -> Places:
        """`candidates` is what `by_name` has found."""
        cells = [
            [cell for row in sample if n < len(row) and (cell := (row[n] or "").strip())] for n in range(len(header))
        ]
        places = {field: found[:1] for field, found in candidates.items()}
        if "type" in candidates:  # Segment's `type` is always `track`, and its `event` says what happened
            known = {n: sum(cell.lower() in DEFAULT_EVENT_TYPES for cell in cells[n]) for n in candidates["type"]}
            places["type"] = [max(known, key=known.__getitem__)]
        if places.get("guest_id") == places.get("user_id"):
            places.pop("guest_id", None)
        for field, (first,) in places.items():
            _refuse_twins(field, header, [n for n in candidates[field] if _are_alike(header[n], header[first])])
        if "timestamp" in self.layout.usual_names and self.named.get("timestamp") != "":
            places.pop("timestamp", None)
            used = {n for (n,) in places.values()}
            free = [n for n in range(len(header)) if n not in used]
            if found := choose_time_columns(
                header, cells, candidates.get("timestamp", []), free, "timestamp" in self.named
            ):
                places["timestamp"] = found
        if "attributes" not in self.layout.usual_names:
            return places
        return self._for_items(header, places, cells, candidates, sample)

    def _for_items(
        self, header: Sequence[str], places: Places, cells: Sequence[Sequence[str]], candidates: Places, sample: Sample
    ) -> Places:
        """In a file of items, the columns that hold no field are attributes. So is the stock."""
        names, (item,), texts = [plain(name) for name in header], places["item_id"], ("title", "description")
        stated = places.keys() & availability.FIELDS
        fitting = [field for field in stated if availability.fits(field, cells[places[field][0]])]
        is_log = is_order_log(names, item, sample) or (not fitting and items_recur_in_time(header, item, sample, cells))
        if is_log and self.named.keys().isdisjoint(texts):
            places = {field: found for field, found in places.items() if field not in texts}
            places |= text_columns(names, item, sample, candidates)
        for field in stated - self.named.keys():
            # A book's `published` is a year, and an order's `status` and `quantity` say nothing of the stock.
            if (is_log and field != "available") or field not in fitting:
                del places[field]
        if self.named.get("attributes") == "":
            return places
        unread = (self.layout.usual_names.get(field, "").split() for field, name in self.named.items() if not name)
        used = {n for field, found in places.items() for n in found if field != "stock"}
        barred = {*BUILT_IN, *OF_A_PERSON, *chain.from_iterable(unread)}
        fields = {field.lower() for field in self.named}
        price = next((names.index(name) for name in ITEM_PRICE.split() if name in names), None)
        others: Places = {}
        for n, title in enumerate(header):
            name = "price" if n == price else _attribute_name(title)
            is_free = n not in used and not barred & {name, plain(name)} and (ATTRIBUTE + name).lower() not in fields
            # An order log's other columns tell of customers, which an item must not show.
            if name and is_free and (name in ("price", "brand") or not is_log) and len(others) < _MOST_OTHERS:
                others[ATTRIBUTE + name] = [n]
                fields.add((ATTRIBUTE + name).lower())
        return places | others


def _field(layout: Layout, name: str) -> str:
    if name in layout.usual_names or (name.startswith(ATTRIBUTE) and "attributes" in layout.usual_names):
        return name
    for field, usual in layout.usual_names.items():
        if plain(name) in usual.split():
            return field
    raise InvalidInputError(f"--columns: {name!r} is not a field; the fields are {', '.join(layout.usual_names)}")


def _are_alike(one: str, other: str) -> bool:
    return one.count(".") == other.count(".") and (
        plain(one) == plain(other) or plain(one.rpartition(".")[2]) == plain(other.rpartition(".")[2]) != "id"
    )


def _refuse_twins(field: str, header: Sequence[str], alike: list[int]) -> None:
    if len(names := [header[n] for n in dict.fromkeys(alike)]) > 1:
        raise InvalidInputError(f"the columns {names} could each be {field}; choose with --columns {field}=COLUMN")


def _attribute_name(title: str) -> str:
    """`Image URL` gives `image_url`. A name such as `imageUrl` is kept, as a request would have it."""
    title = without_type(title.strip())
    name = title if re.fullmatch(r"[a-z]\w*", title) else re.sub(r"\W+", "_", title.lower()).strip("_")
    return name[: limits.NAME_LENGTH]
