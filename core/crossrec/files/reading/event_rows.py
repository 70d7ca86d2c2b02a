"""Parses and checks files of events, by the rules that `crossrec.schemas.Event` sets for requests."""

from collections.abc import Collection, Sequence
from pathlib import Path

from crossrec import clock, limits
from crossrec.data.scales import RatingScale, infer_scale, off_scale
from crossrec.errors import InvalidInputError
from crossrec.files.reading.amounts import NO_NUMBER, parse_amounts
from crossrec.files.reading.layouts import EVENTS
from crossrec.files.reading.sources import ReadOptions, reading
from crossrec.files.reading.staging import Staging, load_raw, other_domain, plain_name
from crossrec.files.reading.times import parse_times
from crossrec.files.workspace import Workspace, text, trimmed
from crossrec.storage.domains import Scales
from crossrec.storage.rows import CONTENT

_NO_VALUE = f"({', '.join(map(text, NO_NUMBER))})"
_AMOUNTS = ("quantity", "price")


def stage_events(workspace: Workspace, paths: Sequence[Path], options: ReadOptions) -> Staging:
    workspace.duck.execute("""
        CREATE TABLE staged (
            file INTEGER, record BIGINT, user_id TEXT, domain TEXT, item_id TEXT, type TEXT, rating DOUBLE,
            occurred_at BIGINT, event_id TEXT, received_at BIGINT, scale TEXT, order_id TEXT,
            quantity DOUBLE, price DOUBLE, type_in_file TEXT, problem TEXT, original TEXT
        )
    """)
    tables = []
    for number, path in enumerate(paths):
        tables.append(load_raw(workspace, path, EVENTS, options))
        with reading(path):
            _parse_raw(workspace, number, tables[-1].read_as, options)
    workspace.duck.execute("DROP TABLE IF EXISTS cells")
    _flag_reused_ids(workspace)
    return Staging(workspace, paths, tables)


def settle_scales(
    staging: Staging, stored: Scales, declared: RatingScale | None, provisional: Collection[str] = ()
) -> Scales:
    """The scale of each domain in the files. Ratings outside it become problems.

    It is the declared one, or else the stored one, or else that of an export, or else the smallest that fits.
    The stored scale of a `provisional` domain gives way to ratings that it does not hold.
    """
    workspace, scales = staging.workspace, {}
    extremes = (
        "SELECT domain, min(rating), max(rating), max(scale) FROM staged WHERE problem IS NULL GROUP BY 1 ORDER BY 1"
    )
    domains = workspace.rows(f"{extremes} LIMIT {limits.DOMAINS + 1}")
    if len(stored.keys() | {domain for domain, *_ in domains}) > limits.DOMAINS:
        raise InvalidInputError(f"there can be at most {limits.DOMAINS} domains; is the domain column the right one?")
    for domain, lowest, highest, exported in domains:
        scale = scales[domain] = declared or stored.get(domain) or (RatingScale.parse(exported) if exported else None)
        if lowest is not None:
            if scale is None or (domain in provisional and not declared):
                scale = scales[domain] = infer_scale(lowest, highest)
            if lowest not in scale or highest not in scale:
                workspace.rows(
                    "UPDATE staged SET problem = printf(?, rating) "
                    "WHERE domain = ? AND problem IS NULL AND rating NOT BETWEEN ? AND ?",
                    *(off_scale("%g", domain.replace("%", "%%"), scale), domain, scale.low, scale.high),
                )
    return scales


def _parse_raw(workspace: Workspace, file: int, found: Collection[str], options: ReadOptions) -> None:
    given = text(plain_name(options.domain)) if options.domain else "NULL"

    def optional(field: str) -> str:
        return f"CASE WHEN {field} NOT IN {_NO_VALUE} THEN {field} END AS {field}"

    values = ", ".join(map(optional, ("rating", '"timestamp"', "received_at", *_AMOUNTS)))
    workspace.duck.execute(f"CREATE OR REPLACE VIEW tidy AS SELECT * REPLACE ({values}) FROM raw")
    occurred_at = parse_times(workspace, "tidy", '"timestamp"', options.time_format)
    received_at = parse_times(workspace, "tidy", "received_at", None) if "received_at" in found else "NULL::BIGINT"
    domain, kind = (_names(workspace, field) if field in found else field for field in ("domain", "type"))
    lengths = dict.fromkeys(("user_id", "item_id", "event_id", "order_id"), limits.ID_LENGTH) | dict.fromkeys(
        ("domain", "type"), limits.NAME_LENGTH
    )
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
        SELECT {file}, record, user_id, domain, item_id, CASE WHEN quantity_read < 0 THEN 'return' ELSE type END,
            number, occurred_at, event_id, arrived_at, scale,
            order_id, abs(quantity_read), price_read, CASE WHEN quantity_read < 0 THEN coalesce(type, '') END,
            CASE WHEN malformed NOT NULL THEN malformed
                 WHEN user_id IS NULL THEN 'user_id is empty'
                 WHEN item_id IS NULL THEN 'item_id is empty'
                 WHEN domain IS NULL THEN 'the domain is empty'
                 WHEN domain <> {given} THEN {text(other_domain(options.domain or ""))}
                 {too_long}
                 {not_amounts}
                 WHEN rating NOT NULL AND (abs(number) <= {limits.RATING}) IS NOT TRUE
                     THEN 'the rating ''' || left(rating, 50) || ''' is not a number within ±{limits.RATING:,.0f}'
                 WHEN "timestamp" NOT NULL
                      AND (occurred_at BETWEEN {clock.EARLIEST} AND {clock.LATEST - 1}) IS NOT TRUE
                     THEN 'the timestamp ''' || left("timestamp", 50) || ''' is not ISO 8601, or seconds or '
                         || 'milliseconds since 1970, between 1900 and 2200; --time-format reads other kinds'
            END AS problem,
            CASE WHEN problem NOT NULL
                 THEN concat_ws(',', user_id, domain, item_id, type, rating, "timestamp", event_id, order_id,
                                quantity, price)
            END
        FROM (
            SELECT * REPLACE (coalesce({domain}, {given}) AS domain, {kind} AS type),
                   try_cast(replace(rating, ',', '.') AS DOUBLE) AS number, {occurred_at} AS occurred_at,
                   {quantity} AS quantity_read, {price} AS price_read,
                   CASE WHEN ({received_at}) BETWEEN 0 AND {clock.now()} THEN {received_at} END AS arrived_at
            FROM tidy
        )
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
