"""Parses and checks files of events, by the rules that `crossrec.schemas.Event` sets for requests."""

from collections.abc import Sequence
from pathlib import Path

from crossrec import clock, limits
from crossrec.data.event_types import DEFAULT_EVENT_TYPES, PURCHASES
from crossrec.files.reading.amounts import NO_NUMBER, parse_amounts
from crossrec.files.reading.layouts import EVENTS
from crossrec.files.reading.order_lines import complete_lines, undoing_type
from crossrec.files.reading.sources import ReadOptions, reading
from crossrec.files.reading.staging import Staging, load_raw, other_domain, plain_name
from crossrec.files.reading.table import Table
from crossrec.files.reading.times import NO_TIME, parse_times
from crossrec.files.workspace import Workspace, text, trimmed
from crossrec.storage.rows import CONTENT

_NO_VALUE = f"({', '.join(map(text, NO_NUMBER))})"
_NO_ITEM = "item_id is empty"
_AMOUNTS = ("quantity", "price")


def stage_events(workspace: Workspace, paths: Sequence[Path], options: ReadOptions) -> Staging:
    workspace.duck.execute("""
        CREATE TABLE staged (
            file INTEGER, record BIGINT, user_id TEXT, domain TEXT, item_id TEXT, type TEXT, rating DOUBLE,
            occurred_at BIGINT, event_id TEXT, received_at BIGINT, scale TEXT, order_id TEXT,
            quantity DOUBLE, price DOUBLE, type_in_file TEXT, recommendation_id TEXT, problem TEXT, original TEXT
        )
    """)
    tables = []
    for number, path in enumerate(paths):
        tables.append(load_raw(workspace, path, EVENTS, options))
        with reading(path):
            _parse_raw(workspace, number, tables[-1], options)
    workspace.duck.execute("DROP TABLE IF EXISTS cells")
    weighty = [name for name, kind in DEFAULT_EVENT_TYPES.items() if kind.weight or kind.hides]
    without_item = workspace.value(
        "DELETE FROM staged WHERE problem = ? AND type NOT IN ? AND rating IS NULL", _NO_ITEM, weighty
    )
    _flag_reused_ids(workspace)
    return Staging(workspace, paths, tables, without_item)


def _tidy(workspace: Workspace, table: Table) -> None:
    """Makes the view `tidy` from `raw`: what stands for no value is NULL, and order lines are complete."""
    meant = {field: f"{field} NOT IN {_NO_VALUE}" for field in ("rating", "received_at", *_AMOUNTS)}
    time = '"timestamp"'
    meant[time] = f"{time} NOT IN {_NO_VALUE} AND NOT regexp_matches({time}, {text(NO_TIME)})"
    meant["item_id"] = "item_id <> '(not set)'"
    values = (f"CASE WHEN {is_meant} THEN {field} END AS {field}" for field, is_meant in meant.items())
    query = f"SELECT * REPLACE ({', '.join(values)}) FROM raw"
    query = query if table.is_export else complete_lines(workspace, f"({query})", table.read_as)
    workspace.duck.execute(f"CREATE OR REPLACE VIEW tidy AS {query}")


def _parse_raw(workspace: Workspace, file: int, table: Table, options: ReadOptions) -> None:
    _tidy(workspace, table)
    given, found = text(plain_name(options.domain)) if options.domain else "NULL", table.read_as
    unrated = "NULL" if options.unrated in (None, "none") else options.unrated
    occurred_at = parse_times(workspace, "tidy", '"timestamp"', options.time_format)
    received_at = parse_times(workspace, "tidy", "received_at", None) if "received_at" in found else "NULL::BIGINT"
    domain, kind = (_names(workspace, field) if field in found else field for field in ("domain", "type"))
    lengths = dict.fromkeys(
        ("user_id", "item_id", "event_id", "order_id", "recommendation_id"), limits.ID_LENGTH
    ) | dict.fromkeys(("domain", "type"), limits.NAME_LENGTH)
    too_long = "".join(
        f"""WHEN length({field}) > {most} THEN '{field} is longer than {most} characters'
            WHEN contains({field}, chr(0)) THEN '{field} holds a NUL character'"""
        for field, most in lengths.items()
    )
    quantity, price = (parse_amounts(workspace, "tidy", name) if name in found else "NULL::DOUBLE" for name in _AMOUNTS)
    not_amounts = "".join(
        f"""WHEN {name} NOT NULL AND (abs({name}_read) <= {limits.AMOUNT}) IS NOT TRUE
                THEN 'the {name} ''' || left({name}, 50) || ''' is not a number within ±{limits.AMOUNT:,.0f}; '
                    || '--columns {name}= leaves the column unread'"""
        for name in _AMOUNTS
    )
    workspace.duck.execute(f"""
        INSERT INTO staged
        SELECT {file}, record, user_id, domain, item_id, coalesce(undone, type),
            nullif(number, {unrated}), occurred_at, event_id, arrived_at, scale,
            order_id, abs(quantity_read), abs(price_read), CASE WHEN undone NOT NULL THEN coalesce(type, '') END,
            recommendation_id,
            CASE WHEN malformed NOT NULL THEN malformed
                 WHEN item_id IS NULL THEN '{_NO_ITEM}'
                 WHEN user_id IS NULL THEN 'user_id is empty'
                 WHEN domain IS NULL THEN 'the domain is empty'
                 WHEN domain <> {given} THEN {text(other_domain(options.domain or ""))}
                 {too_long}
                 {not_amounts}
                 WHEN rating NOT NULL AND (abs(number) <= {limits.RATING}) IS NOT TRUE
                     THEN 'the rating ''' || left(rating, 50) || ''' is not a number within ±{limits.RATING:,.0f}'
                 WHEN "timestamp" NOT NULL
                      AND (occurred_at BETWEEN {clock.EARLIEST} AND {clock.LATEST - 1}) IS NOT TRUE
                     THEN 'the timestamp ''' || left("timestamp", 50) || ''' is not ISO 8601, or seconds, '
                         || 'ms, µs or ns since 1970, between 1900 and 2200; --time-format reads other kinds'
            END AS problem,
            CASE WHEN problem NOT NULL
                 THEN concat_ws(',', user_id, domain, item_id, type, rating, "timestamp", event_id, order_id,
                                quantity, price)
            END
        FROM (SELECT *, {"NULL" if table.is_export else undoing_type(found, PURCHASES)} AS undone FROM (
            SELECT * REPLACE (coalesce({domain}, {given}) AS domain, {kind} AS type),
                   try_cast(replace(rating, ',', '.') AS DOUBLE) AS number, {occurred_at} AS occurred_at,
                   {quantity} AS quantity_read, {price} AS price_read,
                   CASE WHEN ({received_at}) BETWEEN 0 AND {clock.now()} THEN {received_at} END AS arrived_at
            FROM tidy
        ))
    """)


def _names(workspace: Workspace, field: str) -> str:
    """SQL for a column of names in lower case. Outside ASCII, DuckDB's lower case is not always a request's."""
    accented = workspace.rows(
        f"SELECT DISTINCT {field} FROM raw "
        f"WHERE strlen({field}) <> length({field}) AND length({field}) <= {limits.NAME_LENGTH} LIMIT 1000"
    )
    cases = "".join(
        f"WHEN {field} = {text(name)} THEN {text(name.strip().lower())} " for (name,) in accented if "\0" not in name
    )
    usual = f"lower({trimmed(field)})"
    return f"nullif({f'CASE {cases} ELSE {usual} END' if cases else usual}, '')"


def _flag_reused_ids(workspace: Workspace) -> None:
    content = f"hash({', '.join(CONTENT)})"
    workspace.duck.execute(f"""
        UPDATE staged SET problem = 'an earlier row has this event_id with other content'
        FROM (
            SELECT event_id, arg_min({content}, file * 1e12 + record) AS content FROM staged
            WHERE event_id NOT NULL AND problem IS NULL GROUP BY 1 HAVING min({content}) <> max({content})
        ) AS first
        WHERE staged.event_id = first.event_id AND problem IS NULL AND {content} <> first.content
    """)
