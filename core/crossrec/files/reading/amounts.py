"""Reads a column of prices or quantities. The whole column decides whether the comma is its decimal sign."""

from crossrec.errors import InvalidInputError
from crossrec.files.workspace import Workspace, text

NO_NUMBER = (
    "NULL",
    "null",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "None",
    "\\N",
    "-",
)  # as a number or a time; an id stays as typed
# Currency signs and codes at either end, and the spaces and apostrophes that group digits.
_DECORATION = r"\p{Sc}|^[A-Z]{3}\b|\b[A-Z]{3}$|[\s\x{a0}\x{202f}'’]"
_GROUPED = r"[-+]?[1-9]\d{0,2}(X\d{3})+"  # with X as the sign between thousands


def parse_amounts(workspace: Workspace, table: str, cell: str) -> str:
    """SQL for a column of text as numbers, NULL where it is none."""
    if not workspace.rows(
        f"SELECT 1 FROM {table} WHERE {cell} NOT NULL AND try_cast({cell} AS DOUBLE) IS NULL LIMIT 1"
    ):
        return f"try_cast({cell} AS DOUBLE)"
    bare = f"regexp_replace(replace({cell}, '−', '-'), {text(_DECORATION)}, '', 'g')"

    def ends_with_decimals(sign: str) -> str:
        grouped = text(_GROUPED.replace("X", sign))
        return f"regexp_matches(bare, {text(sign + '[0-9]+$')}) AND NOT regexp_full_match(bare, {grouped})"

    ((comma, point, either),) = workspace.rows(f"""
        SELECT min({cell}) FILTER ({ends_with_decimals(",")}), min({cell}) FILTER ({ends_with_decimals("[.]")}),
               min({cell}) FILTER (regexp_full_match(bare, '[^,.]*,[0-9]{{3}}'))
        FROM (SELECT {cell}, {bare} AS bare FROM {table})
    """)
    name = cell.strip('"')
    advice = f"mend the file, or leave the column unread with --columns {name}="
    if comma and point:
        raise InvalidInputError(f"the {name} {comma!r} has a decimal comma and {point!r} a decimal point; {advice}")
    if either and not (comma or point):
        raise InvalidInputError(f"in the {name} {either!r}, the comma may mark decimals or thousands; {advice}")
    plain = f"replace(replace({bare}, '.', ''), ',', '.')" if comma else f"replace({bare}, ',', '')"
    return f"try_cast({plain} AS DOUBLE)"
