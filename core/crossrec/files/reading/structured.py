"""JSON Lines and Parquet: records whose fields have names."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from crossrec import limits
from crossrec.errors import InvalidInputError
from crossrec.files.reading.layouts import Columns
from crossrec.files.reading.table import Table, by_number
from crossrec.files.workspace import Workspace, column, json_pointer, text

_MOST_KEYS = 10_000


def open_json(workspace: Workspace, path: Path, columns: Columns, *, is_array: bool) -> Table:
    shape = "format = 'array'" if is_array else "format = 'newline_delimited', ignore_errors = true"
    source = f"read_json_objects({text(path)}, {shape}, maximum_object_size = {limits.ROW_BYTES})"
    keys = workspace.rows(f"SELECT DISTINCT unnest(json_keys(json)) FROM {source} ORDER BY 1 LIMIT {_MOST_KEYS}")
    names = _names([key for (key,) in keys], columns)
    pointers = [text(json_pointer(name)) for found in names.values() for name in found]
    places = iter(range(1, len(pointers) + 1))
    at = {field: [next(places) for _ in found] for field, found in names.items()}
    plain = {"categories": "('ARRAY', 'VARCHAR', 'NULL')", "available": "('BOOLEAN', 'VARCHAR', 'UBIGINT', 'NULL')"}
    plain |= dict.fromkeys(("user_id", "item_id", "event_id", "order_id"), "('VARCHAR', 'UBIGINT', 'BIGINT', 'NULL')")
    checks = "".join(
        f"""WHEN kinds[{found[0]}] NOT IN {plain.get(field, "('VARCHAR', 'UBIGINT', 'BIGINT', 'DOUBLE', 'NULL')")}
            THEN '{field} cannot be ' || left(cells[{found[0]}], 50)"""
        for field, found in at.items()
        if not field.startswith("attributes")
    )
    query = f"""
        SELECT record, {_select({field: [f"cells[{n}]" for n in found] for field, found in at.items()})},
               CASE WHEN NOT is_object THEN 'not a JSON object' {checks} END AS malformed
        FROM (
            SELECT row_number() OVER () AS record, coalesce(starts_with(json, '{{'), false) AS is_object,
                   json_extract_string(json, [{", ".join(pointers)}]) AS cells,
                   json_type(json, [{", ".join(pointers)}]) AS kinds
            FROM {source}
        )
    """

    def locate(records: Iterable[int]) -> Iterator[tuple[str, str]]:
        with path.open(encoding="utf-8") as file:
            lines = enumerate(((number, line) for number, line in enumerate(file, 1) if line.strip()), 1)
            for wanted in records:
                number, line = next((found for n, found in lines if n == wanted), (wanted, ""))
                yield f"line {number}", line.rstrip("\n")

    return Table(_loaded(workspace, query), _read_as(names), by_number("record") if is_array else locate)


def open_parquet(workspace: Workspace, path: Path, columns: Columns) -> Table:
    source = f"read_parquet({text(path)})"
    types = {name: kind for name, kind, *_ in workspace.rows(f"DESCRIBE FROM {source}")}

    def as_text(name: str) -> str:
        cell = column(name)
        if types[name].endswith("]") or types[name].startswith(("STRUCT", "MAP")):
            return f"to_json({cell})::VARCHAR"
        if types[name] in ("DOUBLE", "FLOAT"):
            # pandas keeps whole numbers as floats, and gaps as NaN, in a column that has gaps.
            return f"regexp_replace(nullif({cell}, 'nan')::VARCHAR, '\\.0$', '')"
        return f"decode({cell})" if types[name] == "BLOB" else f"{cell}::VARCHAR"

    names = _names(list(types), columns)
    fields = _select({field: list(map(as_text, found)) for field, found in names.items()})
    return Table(
        _loaded(workspace, f"SELECT row_number() OVER () AS record, {fields}, NULL AS malformed FROM {source}"),
        _read_as(names),
        by_number("row"),
    )


def _loaded(workspace: Workspace, query: str) -> str:
    workspace.duck.execute(f"CREATE OR REPLACE TABLE cells AS {query}")
    return "FROM cells"


def _names(keys: Sequence[str], columns: Columns) -> dict[str, list[str]]:
    places = columns.in_header(keys)
    if places is None:
        required = columns.layout.required
        raise InvalidInputError(
            f"found no {' and '.join(dict.fromkeys((*required, *columns.named)))} among the fields {list(keys[:30])}; "
            f"name them with --columns '{','.join(f'{field}=NAME' for field in required)}'"
        )
    return {field: [keys[n] for n in found] for field, found in places.items()}


def _select(cells: dict[str, list[str]]) -> str:
    return ", ".join(
        f"nullif(concat_ws(' ', {', '.join(found)}), '') AS {column(field)}" for field, found in cells.items()
    )


def _read_as(names: dict[str, list[str]]) -> dict[str, str]:
    return {field: " + ".join(found) for field, found in names.items()}
