"""Reads cells that hold several names, such as an item's categories."""

import ast
import html
import json
import re
from contextlib import suppress
from typing import Any

from crossrec.files.reading.layouts import plain
from crossrec.files.workspace import Workspace

SEPARATOR_NAMES = {"space": " ", "tab": "\t", "none": ""}
_IN_ONE_NAME = r", [^,>]+ (&|&amp;|and) "  # as in `Clothing, Shoes & Jewelry`


def split_list(cell: str, separator: str = "|") -> Any:
    """An array as JSON or Python writes it, or names with the separator between them. A backslash escapes one."""
    if cell.startswith("[") or (cell.startswith("'") and cell.endswith("'") and separator == ","):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(found := parse(cell if cell[0] == "[" else f"[{cell}]"), list):
                    # Amazon's files give paths through a tree of categories.
                    return [name for entry in found for name in (entry if isinstance(entry, list) else [entry])]
    if not separator:
        return [cell]
    parts = re.split(rf"(?<!\\){re.escape(separator)}", html.unescape(cell) if separator == ";" else cell)
    return [name.strip().replace("\\" + separator, separator) for name in parts if name.strip()]


def find_separator(workspace: Workspace, title: str) -> str:
    """Of the categories in the view `raw`, whose column has this title. Empty if a cell is one category."""
    ((bars, commas, commas_in_names, semicolons),) = workspace.rows(
        r"""SELECT count(*) FILTER (contains(categories, '|')), count(*) FILTER (contains(categories, ',')),
                   count(*) FILTER (regexp_matches(categories, ?)),
                   count(*) FILTER (contains(regexp_replace(categories, '&#?\w+;', '', 'g'), ';'))
            FROM raw WHERE NOT (starts_with(categories, '[') AND ends_with(categories, ']'))""",
        _IN_ONE_NAME,
    )
    is_plural = plain(title).endswith("s") or title.endswith("_seq")
    if bars or semicolons > commas:
        return "|" if bars else ";"
    if commas and (is_plural or 2 * commas_in_names < commas):
        return ","
    return " " if title.endswith(":token_seq") else ""
