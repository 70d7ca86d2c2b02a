"""JSON Lines and Parquet: records whose fields have names, and may be nested."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from crossrec import limits
from crossrec.errors import InvalidInputError
from crossrec.files.reading.columns import SAMPLE_ROWS, Columns
from crossrec.files.reading.ids import EXACT_UP_TO, ID_FIELDS, rounded
from crossrec.files.reading.layouts import ATTRIBUTE, Places
from crossrec.files.reading.nested import KeyPath, dotted, list_of, paths_in, pointer, with_values
from crossrec.files.reading.table import Locate, Table, by_number
from crossrec.files.workspace import Workspace, column, text

_MOST_KEYS, _MOST_SAMPLED = 10_000, 500
_MOST_BRACKETS = 2_000  # in a record whose nested keys are looked at, which bounds its depth


def open_json(workspace: Workspace, path: Path, columns: Columns, *, is_array: bool) -> Table:
    shape = "format = 'array'" if is_array else "format = 'newline_delimited', ignore_errors = true"
    source = f"read_json_objects({text(path)}, {shape}, maximum_object_size = {limits.ROW_BYTES})"
    keys = workspace.rows(f"SELECT DISTINCT unnest(json_keys(json)) FROM {source} ORDER BY 1 LIMIT {_MOST_KEYS}")
    paths: dict[KeyPath, None] = dict.fromkeys(keys)
    for (structure,) in workspace.rows(f"""
        SELECT DISTINCT json_structure(json) FROM {source}
        WHERE contains(json[2:], '{{') AND strlen(json) - strlen(translate(json, '[{{', '')) < {_MOST_BRACKETS}
        ORDER BY 1 LIMIT {_MOST_KEYS}
    """):
        with suppress(RecursionError):
            paths |= dict.fromkeys(paths_in(json.loads(structure)))

    def locate(records: Iterable[int]) -> Iterator[tuple[str, str]]:
        with path.open(encoding="utf-8") as file:
            lines = enumerate(((number, line) for number, line in enumerate(file, 1) if line.strip()), 1)
            for wanted in records:
                number, line = next((found for n, found in lines if n == wanted), (wanted, ""))
                yield f"line {number}", line.rstrip("\n")

    records = _Records(workspace, source, "json", {})
    return records.open(list(paths)[:_MOST_KEYS], columns, by_number("record") if is_array else locate)


def open_parquet(workspace: Workspace, path: Path, columns: Columns) -> Table:
    source = f"read_parquet({text(path)})"
    described = workspace.duck.sql(f"FROM {source}")
    types = dict(zip(described.columns, described.types, strict=True))
    shapes = {name: _shape(kind) for name, kind in types.items()}
    nested = ", ".join(f"{text(name)}, {column(name)}" for name, shape in shapes.items() if any(paths_in(shape)))
    records = _Records(workspace, source, f"json_object({nested})", {name: str(kind) for name, kind in types.items()})
    return records.open(list(paths_in(shapes)), columns, by_number("row"))


def _shape(kind: Any) -> object:
    if kind.id == "struct":
        return {name: _shape(inner) for name, inner in kind.children}
    return [_shape(kind.children[0][1])] if kind.id == "list" else None


class _Records:
    """`as_json` is SQL for a record's nested values, and `types` has the SQL types of a Parquet file's columns."""

    def __init__(self, workspace: Workspace, source: str, as_json: str, types: Mapping[str, str]) -> None:
        self._workspace, self._source, self._as_json, self._types = workspace, source, as_json, types

    def open(self, paths: list[KeyPath], columns: Columns, locate: Locate) -> Table:
        if "attributes" in columns.layout.usual_names:  # an item's nested values are read only when they are named
            paths = [path for path in paths if len(path) == 1 or dotted(path) in columns.named.values()]
        ids = [paths[n] for n in _candidates(paths, columns).get("item_id", ())]
        lines = next(filter(None, map(list_of, ids)), ())
        paths = [path for path in paths if list_of(path) in ((), lines)]
        header, candidates = list(map(dotted, paths)), _candidates(paths, columns)
        places = columns.choose(header, candidates, self._sample(paths[:_MOST_SAMPLED]))
        for field in columns.layout.of_a_line if lines else ():
            # Segment, for one, names a view's product directly, and an order's in a list.
            first = {None in paths[n]: n for n in reversed(candidates.get(field, []))}
            places |= {field: [first[True], first[False]]} if len(first) > 1 else {}
        self._load(paths, places, lines)
        # Of a record that is partly read, its other values are named. Of any other, only the record is.
        opened = {paths[n][:end] for found in places.values() for n in found for end in range(len(paths[n]))}
        shown = [dotted(path) for path in paths if path[:-1] in opened and path not in opened]
        return Table.of("FROM cells", header, places, locate, columns.layout, shown)

    def _sample(self, paths: Sequence[KeyPath]) -> list[tuple[Any, ...]]:
        cells = (self._direct(path) or f"json_extract_string({self._as_json}, {pointer(path)})" for path in paths)
        return self._workspace.rows(
            f"SELECT {', '.join(f'left(try({cell}), 100)' for cell in cells)} FROM {self._source} LIMIT {SAMPLE_ROWS}"
        )

    def _load(self, paths: Sequence[KeyPath], places: Places, lines: KeyPath) -> None:
        used = list(dict.fromkeys(n for found in places.values() for n in found))
        direct = {n: sql for n in used if (sql := self._direct(paths[n]))}
        in_json = {n: place for place, n in enumerate((n for n in used if n not in direct), 1)}
        cells = {n: f"direct_{n}" if n in direct else f"cells[{in_json[n]}]" for n in used}
        selected = [f"try({sql}) AS direct_{n}, {column(dotted(paths[n]))} AS own_{n}" for n, sql in direct.items()]
        selected += [f"{self._as_json} AS json"] * bool(in_json)
        records = f"SELECT row_number() OVER () AS record, {', '.join(selected)} FROM {self._source}"
        fields = {
            field: f"nullif(concat_ws(' ', {', '.join(cells[n] for n in at)}), '')" for field, at in places.items()
        }
        for field, (inner, *outer) in places.items():
            if outer and None in paths[inner]:
                own = f"coalesce({cells[inner]}, {cells[outer[0]]})" if field == "order_id" else cells[inner]
                fields[field] = f"nullif(CASE WHEN entry IS NULL THEN {cells[outer[0]]} ELSE {own} END, '')"
        if lines and "event_id" in fields:
            fields["event_id"] += " || CASE WHEN entry IS NULL THEN '' ELSE ':' || line END"
        own_id = None
        for n in places.get("item_id", [])[1:]:
            own_id = cells[n] if n in direct else f"json_extract_string(json, {pointer(paths[n])})"
        checks = ["WHEN NOT coalesce(starts_with(json, '{'), false) THEN 'not a JSON object'"] * bool(in_json)
        for field, (n, *_) in places.items():
            checks.append(self._check_direct(field, n, paths[n]) if n in direct else _check_json(field, in_json[n]))
        self._workspace.duck.execute(f"""
            CREATE OR REPLACE TABLE cells AS
            SELECT record, {", ".join(f"{sql} AS {column(field)}" for field, sql in fields.items())},
                   CASE WHEN false THEN '' {" ".join(checks)} END AS malformed
            FROM ({with_values(records, [paths[n] for n in in_json], lines, own_id) if in_json else records})
        """)

    def _direct(self, path: KeyPath) -> str | None:
        """SQL for a column of Parquet as text."""
        if len(path) > 1 or path[0] not in self._types:
            return None
        cell, kind = column(dotted(path)), self._types[dotted(path)]
        if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
            return f"to_json({cell})::VARCHAR"
        if kind in EXACT_UP_TO:  # pandas keeps whole numbers as floats, and gaps as NaN, in a column that has gaps
            cell = f"nullif({cell}, 'nan')"
        if kind in EXACT_UP_TO or kind.startswith("DECIMAL"):
            return rf"regexp_replace({cell}::VARCHAR, '\.0+$', '')"
        return f"decode({cell})" if kind == "BLOB" else f"{cell}::VARCHAR"

    def _check_direct(self, field: str, n: int, path: KeyPath) -> str:
        kind = self._types[dotted(path)]
        if kind == "BLOB" and not field.startswith(ATTRIBUTE):
            cause = f"{dotted(path)} holds bytes that are not text; export the column as text, such as hex digits"
            return f"WHEN direct_{n} IS NULL AND own_{n} NOT NULL THEN {text(cause)}"
        if field in ID_FIELDS and kind in EXACT_UP_TO:
            return f"WHEN abs(nullif(own_{n}, 'nan')) >= {EXACT_UP_TO[kind]} THEN {rounded(field, f'direct_{n}')}"
        if field in ID_FIELDS and (kind.endswith("]") or kind.startswith(("STRUCT", "MAP"))):
            return f"WHEN own_{n} NOT NULL THEN '{field} cannot be ' || left(direct_{n}, 50)"
        return ""


def _check_json(field: str, place: int) -> str:
    if field.startswith("attributes"):
        return ""
    unfit = {"categories": "'OBJECT'"}.get(field, "'OBJECT', 'ARRAY'" + ", 'BOOLEAN'" * (field in ID_FIELDS))
    return f"WHEN kinds[{place}] IN ({unfit}) THEN '{field} cannot be ' || left(cells[{place}], 50)"


def _candidates(paths: Sequence[KeyPath], columns: Columns) -> Places:
    header = list(map(dotted, paths))
    if found := columns.by_name(header):
        return found
    if not header:
        raise InvalidInputError("it holds no record")
    required = columns.layout.required
    raise InvalidInputError(
        f"found no {' and '.join(dict.fromkeys((*required, *columns.named)))} among the fields {header[:30]}; "
        f"name them with --columns '{','.join(f'{field}=NAME' for field in required)}'"
    )
