"""Rewrites delimited text with standard quoting, however its writer treated quotes. Each line keeps its number.

The standard doubles a quote inside a quoted cell. Some writers put a backslash before it, some leave it bare, and those
of tab-separated files often quote nothing, so that a cell may begin with a quote that is only text.
"""

import mmap
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from crossrec import limits
from crossrec.errors import InvalidInputError

_RARE_IN_TEXT = (b"\t", b"|")
_SKIPPED_AT_ONCE = 2 * limits.ROW_BYTES


class _Style(NamedTuple):
    cell: re.Pattern[bytes]  # its groups are a quoted cell's inside, a bare cell, and what ends either
    unescape: Callable[[bytes], bytes]


class _Record(NamedTuple):
    cells: list[bytes]
    end: int


def standardize_quotes(path: Path, delimiter: str, width: int, quotes: str | None) -> bool:
    """Returns whether any cell holds a line break. `width` is the header's, and `quotes` is the option --quotes."""
    mended, spans_lines = path.with_suffix(".mended"), False
    with (
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
        mended.open("wb") as out,
    ):
        reader, place = _Reader(text, delimiter.encode(), width, quotes), 0
        while place < len(text):
            if (end := reader.skip_plain_lines(place)) > place:
                out.write(text[place:end])
            else:
                cells, end = reader.record(place)
                line = delimiter.encode().join(b'"%s"' % cell.replace(b'"', b'""') for cell in cells)
                spans_lines |= b"\n" in line
                out.write(line + b"\n")
            place = end
    mended.replace(path)
    return spans_lines


class _Reader:
    def __init__(self, text: mmap.mmap, delimiter: bytes, width: int, quotes: str | None) -> None:
        self._text, self._delimiter, self._width, self._quotes = text, delimiter, width, quotes
        self._is_rare = delimiter in _RARE_IN_TEXT
        d = re.escape(delimiter)
        unquoted, anything = rb'(?! *")[^%s\n]*+' % d, rb"[^%s\n]*+" % d

        def style(inside: bytes, bare: bytes, escape: bytes) -> _Style:
            cell = re.compile(rb'(?: *"(%s)" *|(%s))(%s|\n|\Z)' % (inside, bare, d), re.DOTALL)
            return _Style(cell, lambda found: re.sub(escape, rb"\1", found))

        # Each group before a `*+` is atomic, since Python before 3.11.5 would keep what a failed try had taken.
        self._standard = style(rb'(?>[^"]++|"")*+', unquoted, rb'"(")')
        self._backslashes = style(rb'(?>[^"\\]++|\\.)*+', unquoted, rb'\\(["\\])')
        self._bare_inside = style(rb"[^\n]*?", unquoted, rb'[\\"](")')
        self._quote_as_text = style(
            rb'(?>[^"\n]++|"")*+', rb'(?! *"[^"%s\n]*+(?:%s|\n|\Z))%s' % (d, d, anything), rb'"(")'
        )
        self._whole_cells_only = style(rb'(?>[^"%s\n]++|"")*+' % d, anything, rb'"(")')
        self._literal = style(rb"(?!)", anything, rb"((?!))")
        cell = rb'[^"%s\n]*+' % d if quotes == "none" else rb'(?:"[^"%s\n]*+(?<!\\)"|[^"%s\n]*+)' % (d, d)
        self._plain_lines = re.compile(rb'(?>[^"\n]*+\n|%s(?>%s%s)*+\n)*+' % (cell, d, cell))

    def skip_plain_lines(self, start: int) -> int:
        """Past the lines that every style reads alike."""
        found = self._plain_lines.match(self._text, start, start + _SKIPPED_AT_ONCE)
        return found.end() if found else start

    def record(self, start: int) -> _Record:
        """In the first style that gives a row of the header's width, or else in the first that gives any."""
        first = None
        for style in self._styles(start):
            record = self._read(style, start)
            if record and (self._quotes or not self._swallows_rows(record, start)):
                if len(record.cells) == self._width:
                    return record
                first = first or record
        if first is None:
            raise self._refusal(
                start, "a cell begins with a quote that is not closed; if quotes are text, give --quotes none"
            )
        return first

    def _styles(self, start: int) -> list[_Style]:
        if self._quotes:
            return [self._literal if self._quotes == "none" else self._standard]
        quotes_cells = not self._is_rare or self._text[start : start + 1] == b'"'
        lenient = [*[self._bare_inside] * quotes_cells, self._quote_as_text, *[self._whole_cells_only] * self._is_rare]
        return [self._standard, self._backslashes, *lenient]

    def _read(self, style: _Style, start: int) -> _Record | None:
        cells, place = [], start
        while found := style.cell.match(self._text, place, start + limits.ROW_BYTES):
            inside, bare, after = found.groups()
            cells.append(bare if inside is None else style.unescape(inside) if b'"' in inside else inside)
            place = found.end()
            if after != self._delimiter:
                if not after and place < len(self._text):
                    raise self._refusal(start, f"the row is longer than {limits.ROW_BYTES // 2**20} MiB")
                return _Record(cells, place)
        return None

    def _swallows_rows(self, record: _Record, start: int) -> bool:
        """Whether its lines are whole rows, which two quotes that are only text have joined."""
        text = self._delimiter.join(record.cells)
        if b"\n" not in text:
            return False
        # In prose, a space follows a comma.
        lines = (text if self._is_rare else text.replace(self._delimiter + b" ", b"")).split(b"\n")
        swallows = 2 * sum(line.count(self._delimiter) == self._width - 1 > 0 for line in lines) > len(lines)
        if swallows and not self._is_rare:
            raise self._refusal(
                start,
                f"a quoted cell runs over {len(lines)} lines that look like rows of their own; "
                "give --quotes none if they are, and --quotes standard if it is one cell",
            )
        return swallows

    def _refusal(self, start: int, cause: str) -> InvalidInputError:
        breaks = sum(self._text[at : min(at + 2**20, start)].count(b"\n") for at in range(0, start, 2**20))
        return InvalidInputError(f"line {breaks + 1}: {cause}")
