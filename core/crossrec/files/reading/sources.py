"""Opens a user's file as rows of text, whatever its kind. Nothing is given a type here, or `007` would become 7."""

import codecs
import gzip
import io
import re
import shutil
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import duckdb

from crossrec.errors import InvalidInputError
from crossrec.files.reading import delimited, sheets, structured
from crossrec.files.reading.columns import Columns
from crossrec.files.reading.table import Table
from crossrec.files.workspace import Workspace

STDIN = Path("-")


@dataclass(frozen=True)
class ReadOptions:
    domain: str | None = None
    columns: str | None = None
    format: str | None = None
    encoding: str = "utf-8"
    time_format: str | None = None
    sheet: str | None = None
    quotes: str | None = None
    float_ids: str | None = None
    unrated: str | None = None
    category_separator: str | None = None

    def __post_init__(self) -> None:
        for name, choices in (("quotes", ("standard", "none")), ("float_ids", ("whole", "keep"))):
            if getattr(self, name) not in (None, *choices):
                raise InvalidInputError(f"--{name.replace('_', '-')} is {' or '.join(choices)}")
        if not re.fullmatch(r"none|-?\d{1,9}(\.\d+)?", self.unrated or "none"):
            raise InvalidInputError("--unrated is a number, or none")


def name_of(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong in the block is told with the file's name."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{name_of(path)}: {error}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInputError(
            f"{name_of(path)} cannot be read: {getattr(error, 'strerror', None) or error}"
        ) from None
    except (duckdb.InterruptException, duckdb.ParserException, duckdb.BinderException):
        raise  # not the file's fault
    except (duckdb.Error, UnicodeDecodeError) as error:
        lines = str(error).partition("\nPossible")[0].partition("\n\n")[0].split("\n")
        cause = "; ".join(line[:200] for line in dict.fromkeys((*lines[:2], lines[-1])))
        raise InvalidInputError(f"{name_of(path)} cannot be read: {cause}") from None


def open_table(workspace: Workspace, path: Path, columns: Columns, options: ReadOptions) -> Table:
    """Works on a copy, so that a pipe can be read twice and DuckDB never takes a file's name for a pattern."""
    copy = workspace.folder / uuid.uuid4().hex
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=stream)
        magic = stream.peek(4)[:4]
        if magic in (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            with copy.open("wb") as file:
                shutil.copyfileobj(stream, file)
            if magic == b"PAR1":
                return structured.open_parquet(workspace, copy, columns)
            return sheets.open_sheet(workspace, copy, columns, options.sheet)
        _copy_as_utf8(stream, copy, options.encoding)
    with copy.open(encoding="utf-8") as file:
        start = "".join(file.read(1_000).split())
    if start.startswith(('{"', '[{"')):
        return structured.open_json(workspace, copy, columns, is_array=start.startswith("["))
    return delimited.open_delimited(workspace, copy, columns, options.quotes)


def _copy_as_utf8(stream: IO[bytes], copy: Path, encoding: str) -> None:
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with copy.open("w", encoding="utf-8", newline="") as file:
            shutil.copyfileobj(io.TextIOWrapper(stream, codec), file, 2**20)
    except LookupError:
        raise InvalidInputError(f"--encoding {encoding!r} is not a known encoding") from None
    except UnicodeError:
        raise InvalidInputError(
            f"the text is not {encoding}; name its encoding with --encoding, such as cp1252, latin-1 or utf-16"
        ) from None
