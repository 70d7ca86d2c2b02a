"""What every kind of file looks like once it is open."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from crossrec.errors import InvalidInputError
from crossrec.files.reading.columns import Columns
from crossrec.files.reading.layouts import Layout, Places

# Takes record numbers in rising order. Gives where each is, such as "line 7", and its text if there is any.
Locate = Callable[[Iterable[int]], Iterator[tuple[str, str]]]


@dataclass(frozen=True)
class Table:
    """`query` gives `record` (from 1), `malformed` (a cause, or NULL), and each found field as text or NULL."""

    query: str
    read_as: dict[str, str]  # for each found field, its column's name
    locate: Locate
    columns: dict[str, set[str]]  # for each column's name, the fields that were found in it
    is_export: bool  # our own, whose values need no mending

    @classmethod
    def of(
        cls,
        query: str,
        header: Sequence[str],
        places: Places,
        locate: Locate,
        layout: Layout,
        shown: Sequence[str] = (),
    ) -> "Table":
        """`shown` are the columns that a summary may name, if not all."""
        read_as = {field: " + ".join(header[n].strip() for n in found) for field, found in places.items()}
        columns = {name.strip(): set[str]() for name in shown or header if name.strip()}
        for field, found in places.items():
            for n in found:
                columns.setdefault(header[n].strip(), set()).add(field)
        return cls(query, read_as, locate, columns, layout.is_export(header))

    @property
    def unread(self) -> list[str]:
        return [name for name, fields in self.columns.items() if fields.isdisjoint(self.read_as)]


def by_number(word: str, offset: int = 0) -> Locate:
    return lambda records: ((f"{word} {record + offset}", "") for record in records)


def no_header(columns: Columns, first_rows: Iterable[str]) -> InvalidInputError:
    layout = columns.layout
    shown = "".join(f"\n    {row[:200]}" for row in first_rows)
    if not shown:
        return InvalidInputError("the file is empty")
    if "\0" in shown:
        return InvalidInputError("the text is not UTF-8; name its encoding with --encoding, such as utf-16-le")
    if not layout.formats:
        return InvalidInputError(f"found no header with {' and '.join(layout.required)}. The file begins:{shown}")
    pairs = ",".join(f"{field}=COLUMN" for field in layout.required)
    wanted = [columns.named.get(field, field) for field in dict.fromkeys((*layout.required, *columns.named))]
    return InvalidInputError(
        f"found no header with {' and '.join(filter(None, wanted))}. The file begins:{shown}\n"
        f"If it has a header, name the columns: --columns '{pairs}'\n"
        f"If not, list them in order (--columns {layout.formats['movielens']}) "
        f"or name a known layout (--format {'|'.join(layout.formats)})"
    )
