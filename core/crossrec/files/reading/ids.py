"""Mends ids that a tool has turned into numbers, and refuses those that it has rounded."""

from collections.abc import Collection

from crossrec.errors import InvalidInputError
from crossrec.files.workspace import Workspace, text

ID_FIELDS = ("user_id", "guest_id", "item_id", "event_id", "order_id")
EXACT_UP_TO = {"DOUBLE": 2**53, "FLOAT": 2**24}

_ZERO_DECIMALS = r"-?(0|[1-9]\d*)[.,]0{1,2}|-?(0|[1-9]\d*)\.0{4,}"  # with three zeros, the sign may group thousands
_OTHER_DECIMALS = r"-?\d+[.,]\d+"
_GROUPED = r"[1-9]\d{0,2}(,\d{3})*"
_ROUNDED = r"-?\d[.,]\d+[eE]\+?\d\d?|-?\d[eE]\+\d\d?|-?\d{16,}[.,]0"
_GAP = "lower({cell}) IN ('nan', 'na', '<na>', 'null')"


def rounded(field: str, cell: str) -> str:
    """SQL for the cause."""
    return (
        f"'the {field} ' || left({cell}, 50) || ' was stored as a floating-point number, which loses digits and so "
        "joins different ids; export the column as text'"
    )


def mend_ids(workspace: Workspace, query: str, fields: Collection[str], float_ids: str | None) -> str:
    """The query with whole numbers in place of `17850.0` and `17,850`. `float_ids` is the option --float-ids."""
    present = [field for field in ID_FIELDS if field in fields]
    if float_ids == "keep":
        return query
    suspect = (f"bool_or(contains({id_}, '.') OR contains({id_}, ',') OR contains({id_}, '+'))" for id_ in present)
    (suspects,) = workspace.rows(f"SELECT {', '.join(suspect)} FROM ({query})")
    for field in (field for field, is_suspect in zip(present, suspects, strict=True) if is_suspect):
        is_rounded = (
            f"regexp_full_match({field}, {text(_ROUNDED)}) "
            f"AND abs(try_cast(replace({field}, ',', '.') AS DOUBLE)) >= "
            f"CASE WHEN contains(lower({field}), 'e') THEN 0 ELSE {EXACT_UP_TO['DOUBLE']} END"
        )
        query = f"""
            SELECT * REPLACE (
                {_whole(workspace, query, field, float_ids)} AS {field},
                coalesce(malformed, CASE WHEN {is_rounded} THEN {rounded(field, field)} END) AS malformed
            ) FROM ({query})
        """
    return query


def _whole(workspace: Workspace, query: str, field: str, float_ids: str | None) -> str:
    """The whole column decides: `2.0` beside `2.5` is a name of its own, as a version's is."""

    def matches(pattern: str) -> str:
        return f"regexp_full_match({field}, {text(pattern)})"

    gap, as_float = _GAP.format(cell=field), matches(_ZERO_DECIMALS)
    ((example, other, has_fractions, all_grouped),) = workspace.rows(f"""
        SELECT min({field}) FILTER ({as_float}), min({field}) FILTER (NOT {as_float}),
               bool_or({matches(_OTHER_DECIMALS)} AND NOT {as_float}), bool_and({matches(_GROUPED)})
        FROM ({query}) WHERE NOT {gap} AND NOT {matches(_ROUNDED)}
    """)
    if all_grouped:
        return f"replace({field}, ',', '')"
    if not float_ids and (not example or has_fractions):
        return field
    if not float_ids and other:
        raise InvalidInputError(
            f"the {field} {example!r} looks like a whole number that a tool has given decimals, but {other[:50]!r} "
            "does not; give --float-ids whole to drop such decimals, or --float-ids keep if they belong to the ids"
        )
    return f"CASE WHEN {as_float} THEN regexp_replace({field}, '[.,]0+$', '') WHEN NOT {gap} THEN {field} END"
