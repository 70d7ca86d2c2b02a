"""Reads a column of times. The whole column decides between two readings, and where it cannot, nothing is guessed."""

import duckdb

from crossrec.errors import InvalidInputError
from crossrec.files.workspace import Workspace, text

NO_TIME = r"^(?:000[01]-|\d\d?[/.]\d\d?[/.]0001|-62135596800|NaT)"  # the years 0 and 1 stand for none
_NUMBER = r"-?\d+([.,]\d+)?"
_FULL_EXPONENT = r"\d[.,]\d{8,}[eE]\+?\d+"  # with fewer digits, a spreadsheet has rounded the time away
COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(T?\d{6}Z?)?"
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
_YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b"
_CLOCKS = (
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S%z",
    " %H:%M:%S %z",
    " %H:%M:%S %Z",
)
_SPELT_OUT = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y", "%A %B %d %Y", "%A %d %B %Y", "%Y %m %d")
_MILLISECONDS_FROM = 2e10  # as in requests: in seconds, that is the year 2603
_MICROSECONDS_FROM, _NANOSECONDS_FROM = 1e14, 1e17  # in 1973


def parse_times(workspace: Workspace, table: str, cell: str, time_format: str | None) -> str:
    """SQL for a column of text as microseconds since 1970, NULL where it is no time."""
    if time_format and "%" in time_format:
        parsed = f"epoch_us(try_strptime({cell}, {text(time_format)}))"
        try:
            workspace.rows(f"SELECT {parsed} FROM {table} LIMIT 1")
        except duckdb.Error as error:
            raise InvalidInputError(f"--time-format: {str(error).splitlines()[0]}") from None
        return parsed
    if time_format not in (None, "dmy", "mdy", "epoch", "excel"):
        raise InvalidInputError("--time-format is dmy, mdy, epoch, excel, or a pattern such as '%d.%m.%Y %H:%M'")
    number = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"
    ((filled, numbers, lowest, highest, has_exponents),) = workspace.rows(f"""
        SELECT count(cell), count(number), min(number), max(number), bool_or(contains(cell, 'e') OR contains(cell, 'E'))
        FROM (SELECT {cell} AS cell, {number} AS number FROM {table})
    """)
    # The fraction is rounded alone, as a request's is. Otherwise the same event could differ by a microsecond.
    from_seconds = f"floor({number}) * 1e6 + round(({number} - floor({number})) * 1e6)"
    if time_format == "excel":
        from_number = f"round(({number} - 25569) * 86400) * 1e6"
    elif not numbers or max(-lowest, highest) <= _MILLISECONDS_FROM:
        from_number = from_seconds
    else:
        from_number = f"""
            CASE WHEN abs({number}) <= {_MILLISECONDS_FROM} THEN {from_seconds}
                 WHEN abs({number}) < {_MICROSECONDS_FROM} THEN {number} * 1e3
                 WHEN abs({number}) < {_NANOSECONDS_FROM} THEN {number}
                 ELSE coalesce(try_cast({cell} AS BIGINT) // 1000, {number} / 1e3) END
        """
    if time_format is None and numbers and 20_000 < lowest <= highest < 80_000:
        raise InvalidInputError(
            f"times such as {lowest:g} may be a spreadsheet's day numbers or seconds since 1970; "
            "say which with --time-format excel or epoch"
        )
    if time_format is None and not workspace.rows(
        f"SELECT 1 FROM {table} WHERE NOT regexp_full_match({cell}, {text(COMPACT)}) LIMIT 1"
    ):
        return f"epoch_us(try_strptime(regexp_replace({cell}, '[TZ]', '', 'g'), ['%Y%m%d', '%Y%m%d%H%M%S']))"
    if numbers == filled and not has_exponents:
        return f"try_cast({from_number} AS BIGINT)"
    branches = (
        f"WHEN regexp_full_match({cell}, {text(f'{_NUMBER}|{_FULL_EXPONENT}')}) THEN try_cast({from_number} AS BIGINT)"
    )
    return f"CASE {branches} {_from_words(workspace, table, cell, time_format) if numbers < filled else ''} END"


def _from_words(workspace: Workspace, table: str, cell: str, time_format: str | None) -> str:
    order = time_format if time_format in ("dmy", "mdy") else _day_and_month_order(workspace, table, cell)
    day = "%d %m" if order == "dmy" else "%m %d"
    # Only the date's separators become spaces, and a two-digit year must not be tried as a four-digit one.
    tidy = f"regexp_replace(upper({cell}), '[,\\s\\x{{202f}}]+', ' ', 'g')"
    spaced = f"regexp_replace({tidy}, '^(\\w+)[-/.] ?(\\w+)[-/.] ?(\\d+)', '\\1 \\2 \\3')"

    def parse(*dates: str) -> str:
        return f"epoch_us(try_strptime({spaced}, {[date + clock for date in dates for clock in _CLOCKS]}))"

    iso = f"regexp_replace(regexp_replace({cell}, {text(_YEAR_FIRST)}, '\\1-\\2-\\3'), '(:\\d\\d),', '\\1.')"
    iso = f"regexp_replace(regexp_replace({iso}, ' ([-+]\\d)', '\\1'), '([T ]\\d\\d?:\\d\\d)([-+Z])', '\\1:00\\2')"
    return f"""
        WHEN regexp_matches({cell}, '(?i)[ap]m$|^\\D|^\\d+\\W+[a-z]{{3}}')
             AND NOT regexp_matches({cell}, {text(_YEAR_LAST)})
            THEN CASE WHEN regexp_matches({cell}, '\\d{{4}}') THEN {parse(*_SPELT_OUT)} ELSE {parse("%d %b %y")} END
        WHEN regexp_matches({cell}, {text(_YEAR_FIRST)}) THEN
            CASE WHEN try_cast({cell} AS TIMESTAMPTZ) IS NULL THEN epoch_us(try_cast({iso} AS TIMESTAMPTZ))
                 ELSE epoch_us(try_cast({cell} AS TIMESTAMPTZ)) END
        WHEN length(regexp_extract({cell}, {text(_YEAR_LAST)}, 3)) = 4 THEN {parse(f"{day} %Y")}
        WHEN regexp_matches({cell}, {text(_YEAR_LAST)}) THEN {parse(f"{day} %y")}
    """


def _day_and_month_order(workspace: Workspace, table: str, cell: str) -> str:
    first, second = (f"try_cast(regexp_extract({cell}, {text(_YEAR_LAST)}, {n}) AS INTEGER)" for n in (1, 2))
    ((day_first, month_first, either),) = workspace.rows(f"""
        SELECT min({cell}) FILTER ({first} > 12 AND {second} <= 12),
               min({cell}) FILTER ({second} > 12 AND {first} <= 12),
               min({cell}) FILTER ({first} <> {second} AND greatest({first}, {second}) <= 12)
        FROM {table} WHERE regexp_matches({cell}, {text(_YEAR_LAST)})
    """)
    if day_first and month_first:
        raise InvalidInputError(
            f"{day_first!r} has the day first and {month_first!r} the month; mend the file, "
            "or choose with --time-format dmy or mdy"
        )
    if either and not (day_first or month_first):
        raise InvalidInputError(
            f"in dates such as {either!r}, either the day or the month may be first; "
            "say which with --time-format dmy or mdy"
        )
    return "dmy" if day_first else "mdy"
