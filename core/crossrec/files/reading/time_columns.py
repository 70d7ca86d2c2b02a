"""Finds the column that says when each event happened, whatever it is called."""

import re
from collections.abc import Sequence

from crossrec import clock
from crossrec.errors import InvalidInputError
from crossrec.files.reading.amounts import NO_NUMBER
from crossrec.files.reading.layouts import plain, words
from crossrec.files.reading.times import COMPACT, NO_TIME

_DAY, _MINUTE, _SECOND = 1, 2, 3
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(\d{4}|\d\d)"
    r"|([a-z]+,? )?(\d\d?[- ][a-z]{3,9}|[a-z]{3,9} \d\d?),?[- ](\d{4}|\d\d))"
    r"([T, ]+(?P<clock>\d\d?:\d\d(:\d\d)?).{0,25})?",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_EPOCH = re.compile(r"(\d{9}|1\d{9})(\d{3}){0,3}(\.\d+)?")
_DAY_NUMBER = re.compile(r"[34]\d{4}([.,]\d+)?")  # a spreadsheet's, from 1982 to 2036
_OF_A_MOMENT = {"date", "day", "datetime", "timestamp", "when", "at", "on", "datum", "am", "fecha", "placed", "ordered"}
_EARLIEST_EPOCH = 8e8  # seconds, in 1995; smaller numbers are more likely ids or counts
_OTHER_MOMENT = re.compile(
    r"birth|dob\b|signup|regist|ship|deliver|updat|modif|expir|releas|publish|export|first|last|previous|\bdue|joined"
    r"|since|receiv|\bsent|load|fulfil|refund|cancel|return|closed|durat|spent|offset"
)
_OF_SOMETHING_ELSE = {"user", "customer", "account", "member", "product", "item", "session"}
_NUMBERING = {"id", "ids", "no", "nr", "number", "code", "phone", "ean", "gtin", "upc", "isbn", "sku", "session"}
_TIME_OF_DAY = re.compile(r"(event|order|invoice|purchase|transaction|sale)?time(ofday)?|(uhr)?zeit|heure|h?ora|tijd")


def choose_time_columns(
    header: Sequence[str], cells: Sequence[Sequence[str]], named: list[int], free: list[int], is_given: bool
) -> list[int]:
    """The finest column of times, or a date's and a clock's. Empty if there is none.

    `cells` has a sample of each column, `named` the columns with a usual name, and `free` those with no other field.
    With `is_given`, the user has named the column.
    """
    others = [n for n in free if n not in named and not is_given and _may_be_the_events(header[n])]
    if named:
        others = [n for n in others if re.search("time|stamp", plain(header[n]))]
    fineness = {n: _fineness(header[n], cells[n]) for n in (*named, *others)}
    finest = [n for n, each in fineness.items() if each and each == max(fineness.values())]
    if named and not fineness[named[0]] and cells[named[0]] and not _is_clock(cells[named[0]]):
        return named[:1]  # in a format that only --time-format or the parser knows
    if not finest:
        return named[:1]
    if len(finest) > 1 and finest[0] not in named:
        raise InvalidInputError(
            f"the columns {[header[n] for n in finest]} all hold times; "
            "say which is the event's with --columns timestamp=COLUMN"
        )
    clocks = [n for n in free if _TIME_OF_DAY.fullmatch(plain(header[n])) and _is_clock(cells[n])]
    has_room = fineness[finest[0]] == _DAY and not any(":" in cell or cell.isdigit() for cell in cells[finest[0]])
    return [finest[0], *(clocks[:1] if has_room and not is_given else ())]


def may_date_events(name: str, cells: Sequence[str]) -> bool:
    """Whether a column holds times, and its name does not say that they are those of something else."""
    return _may_be_the_events(name) and _fineness(name, cells) > 0


def _may_be_the_events(name: str) -> bool:
    return not _OTHER_MOMENT.search(name.casefold()) and _OF_SOMETHING_ELSE.isdisjoint(words(name))


def _is_clock(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(_CLOCK.fullmatch(cell)) for cell in cells) > len(cells)


def _fineness(name: str, cells: Sequence[str]) -> int:
    """0 unless most of the cells are times."""
    if cells and not _OF_A_MOMENT.isdisjoint(words(name)) and all(map(_DAY_NUMBER.fullmatch, cells)):
        return _DAY  # the parser asks what they are
    may_be_number = _NUMBERING.isdisjoint(words(name))
    found = [
        _fineness_of(cell, may_be_number) for cell in cells if cell not in NO_NUMBER and not re.match(NO_TIME, cell)
    ]
    return max(found) if 2 * found.count(0) < len(found) else 0


def _fineness_of(cell: str, may_be_number: bool) -> int:
    if date := _DATE.fullmatch(cell):
        digits = (date["clock"] or "").replace(":", "")
        return _DAY if not digits.strip("0") else _SECOND if len(digits) > 4 else _MINUTE
    if may_be_number and re.fullmatch(COMPACT, cell):
        return _DAY if len(cell) == len("20240301") else _SECOND
    if may_be_number and (epoch := _EPOCH.fullmatch(cell)):
        seconds = int(epoch[1])
        if _EARLIEST_EPOCH < seconds < (clock.now() + 365 * clock.DAY) / 1e6:
            return _SECOND if seconds % 86_400 else _DAY
    return 0
