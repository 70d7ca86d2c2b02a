"""Reads values inside JSON by dotted paths, such as `properties.rating` or, through a list, `items.item_id`."""

from collections.abc import Iterator, Sequence

from crossrec.files.workspace import json_pointer, text

KeyPath = tuple[str | None, ...]  # None stands for each entry of a list

_DEEPEST = 5


def paths_in(shape: object, prefix: KeyPath = ()) -> Iterator[KeyPath]:
    """Those of every value in nested dictionaries. A list's first entry stands for all, and one list is entered."""
    if isinstance(shape, list) and shape and None not in prefix:
        yield from paths_in(shape[0], (*prefix, None))
    elif isinstance(shape, dict) and len(prefix) < _DEEPEST:
        for key, inner in shape.items():
            yield (*prefix, key)
            yield from paths_in(inner, (*prefix, key))


def dotted(path: KeyPath) -> str:
    return ".".join(key for key in path if key is not None)


def list_of(path: KeyPath) -> KeyPath:
    """The path of the list that this one goes through. Empty if there is none."""
    return path[: path.index(None)] if None in path else ()


def pointer(path: KeyPath) -> str:
    """As SQL. In a list, it points at the first entry."""
    return text("".join(json_pointer("0" if key is None else key) for key in path))


def with_values(records: str, paths: Sequence[KeyPath], lines: KeyPath, unless: str | None) -> str:
    """A query of records that have `json`, with `cells` and `kinds`: the text and the JSON type at each path.

    A record is repeated for each entry of the list at `lines`, which `line` counts from 1; but not if the
    SQL `unless` has a value for it.
    """
    if not lines:
        pointers = f"[{', '.join(map(pointer, paths))}]"
        return f"""
            SELECT *, json_extract_string(json, {pointers}) AS cells, json_type(json, {pointers}) AS kinds
            FROM ({records})
        """
    inside = [
        (f"entry, {pointer(path[len(lines) + 1 :])}" if None in path else f"json, {pointer(path)}") for path in paths
    ]
    listed = f"""json_transform(json -> {pointer(lines)}, '["JSON"]')"""
    listed = f"CASE WHEN {unless} IS NULL THEN {listed} END" if unless else listed
    return f"""
        SELECT *, [{", ".join(f"json_extract_string({each})" for each in inside)}] AS cells,
                  [{", ".join(f"json_type({each})" for each in inside)}] AS kinds
        FROM (
            SELECT * EXCLUDE (entries), unnest(entries) AS entry, generate_subscripts(entries, 1) AS line
            FROM (
                SELECT * EXCLUDE (listed), list_resize(listed, greatest(len(listed), 1)) AS entries
                FROM (SELECT *, coalesce({listed}, []) AS listed FROM ({records}))
            )
        )
    """
