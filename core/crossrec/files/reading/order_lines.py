"""What the lines of an order export mean: whose each is, and whether it was bought, cancelled or returned."""

import re
from collections.abc import Mapping

from crossrec.files.reading.amounts import NO_NUMBER
from crossrec.files.reading.times import NO_TIME
from crossrec.files.workspace import Workspace, column, text

GUEST = "guest:"  # before an order's id, it makes the user of an order that has no customer

_NOBODY = ("null", "\\n", "nan", "<na>", "n/a", "#n/a", "none", "guest", "anonymous", "unknown", "(not set)", "-")
_PERHAPS_NOBODY = ("0", "-1", "NA")  # unless another customer has as many orders
_STATUSES = {"cancel": r"cancell?ed|void(ed)?|failed|declined|expired", "return": r"(fully.)?(refunded|returned)"}
_FALSE = ("0", "0.0", "false", "f", "no", "n", "nat", "nan", *map(str.lower, NO_NUMBER))
_OF_THE_WHOLE_ORDER = re.compile(r"order|financial|payment|cancell?ed", re.IGNORECASE)


def complete_lines(workspace: Workspace, table: str, read_as: Mapping[str, str]) -> str:
    """A query of the table in which every line has its order's customer, time and status, or else a guest."""
    guest = "nullif(guest_id, '(not set)')"
    if "order_id" not in read_as:
        return f"SELECT * REPLACE (coalesce(nullif(user_id, '(not set)'), {guest}) AS user_id) FROM {table}"
    order = f"CASE WHEN NOT {_among('lower(order_id)', (*_NOBODY, 'na'))} THEN order_id END"
    orders = f"(SELECT * REPLACE ({order} AS order_id) FROM {table})"
    nobody = f"{_among('lower(user_id)', _NOBODY)} OR user_id = {text(_stand_in_customer(workspace, orders))}"
    lines = f"""(
        SELECT * REPLACE (CASE WHEN (order_id NOT NULL OR {guest} NOT NULL) AND ({nobody}) THEN NULL ELSE user_id END
                          AS user_id)
        FROM {orders}
    )"""
    # Many exports state what belongs to an order on its first line only.
    shared = [field for field in ("status", "cancelled") if _OF_THE_WHOLE_ORDER.search(read_as.get(field, ""))]
    shared = [column(field) for field in ("user_id", "timestamp", *shared)]
    first = (f"CASE WHEN min({f}) = max({f}) THEN arg_min_null({f}, record) END AS {f}" for f in shared)
    workspace.duck.execute(f"""
        CREATE OR REPLACE TABLE partly_stated AS
        SELECT order_id, {", ".join(first)}
        FROM {lines} WHERE order_id NOT NULL GROUP BY 1
        HAVING {" OR ".join(f"count({field}) BETWEEN 1 AND count(*) - 1" for field in shared)}
    """)
    filled = {field: f"coalesce(line.{field}, partly_stated.{field})" for field in shared}
    filled['"user_id"'] = f"""coalesce({filled['"user_id"']}, {guest}, {text(GUEST)} || order_id)"""
    return f"""
        SELECT line.* REPLACE ({", ".join(f"{sql} AS {field}" for field, sql in filled.items())})
        FROM {lines} AS line LEFT JOIN partly_stated USING (order_id)
    """


def undoing_type(read_as: Mapping[str, str], purchases: tuple[str, ...]) -> str:
    """SQL for the type of a line that is no purchase after all, and NULL for the others.

    It reads `quantity_read`, `price_read` and `type`, of which `purchases` are those that a status can overrule.
    """
    branches = [
        f"WHEN regexp_full_match(lower(status), {text(f'(wc-|order.)?({pattern})')}) THEN '{kind}'"
        for kind, pattern in _STATUSES.items()
        if "status" in read_as
    ]
    branches += [
        f"WHEN NOT {_among(f'lower({field})', _FALSE)} AND NOT regexp_matches({field}, {text(NO_TIME)}) THEN '{kind}'"
        for field, kind in (("cancelled", "cancel"), ("returned", "return"))
        if field in read_as
    ]
    return f"""
        CASE WHEN quantity_read < 0 THEN 'return'
             WHEN type NOT NULL AND NOT {_among("type", purchases)} THEN NULL
             WHEN price_read < 0 THEN 'return'
             WHEN quantity_read = 0 AND type IS NULL THEN 'cancel'
             {" ".join(branches)}
        END
    """


def _stand_in_customer(workspace: Workspace, table: str) -> str:
    """The id that the shop gives to all its guests, or else an empty text."""
    if not workspace.rows(f"SELECT 1 FROM {table} WHERE {_among('user_id', _PERHAPS_NOBODY)} LIMIT 1"):
        return ""
    most = workspace.rows(
        f"SELECT user_id, count(DISTINCT order_id) FROM {table} WHERE user_id NOT NULL "
        "GROUP BY 1 ORDER BY 2 DESC LIMIT 2"
    )
    stands_out = len(most) == 2 and most[0][1] > most[1][1]
    return str(most[0][0]) if stands_out and most[0][0] in _PERHAPS_NOBODY else ""


def _among(cell: str, values: tuple[str, ...]) -> str:
    return f"{cell} IN ({', '.join(map(text, values))})"
