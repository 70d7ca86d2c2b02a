"""Results go to stdout, and progress to stderr. Users' text is shown, never interpreted."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from crossrec.errors import InvalidInputError

if TYPE_CHECKING:
    from pydantic import BaseModel

Schema = TypeVar("Schema", bound="BaseModel")
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def command_group(summary: str) -> typer.Typer:
    # A pretty traceback would show local variables, and keys are among them.
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )


def validated(schema: type[Schema], given: object) -> Schema:
    """A command's options, checked as the same request would be."""
    from pydantic import ValidationError

    from crossrec.fields import describe

    try:
        return schema.model_validate(given)
    except ValidationError as error:
        raise InvalidInputError(describe(error)) from None


def parsed_json(text: str, name: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"it is not valid JSON: {error}", field=name) from None


def printable(value: object) -> str:
    return re.sub(
        r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], "" if value is None else str(value)
    )


def say(text: str) -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(f"warning: {printable(text)}", file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*map(printable, header), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 1_000).print(table)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Gives a function to call with the share done and the phase. Without a terminal, each phase gets a line."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description:<18}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    live = sys.stderr.isatty()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not live, redirect_stdout=False
    ) as bar:
        task, current = bar.add_task("", total=1), ""

        def report(share: float, phase: str) -> None:
            nonlocal current
            if phase != current and not live:
                print(f"{share:4.0%} {phase}", file=sys.stderr)
            current = phase
            bar.update(task, completed=share, description=phase)

        yield report
