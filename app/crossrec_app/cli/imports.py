"""`crossrec import`."""

from pathlib import Path
from typing import Annotated

import typer

from crossrec_app.cli.terminal import AsJson, command_group, print_json, print_table, say

app = command_group("Read events and items from CSV, TSV, JSON Lines, Parquet or xlsx files, gzipped or not.")

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="`-` is standard input.")]
Domain = Annotated[str | None, typer.Option(help="The domain, unless the file has a column for it.")]
Columns = Annotated[
    str | None,
    typer.Option(
        help="Unusual names, as `user_id=Kunde,item_id=Artikel`; or with no header, each column's field, "
        "as `user_id,_,item_id`."
    ),
]
TimeFormat = Annotated[str | None, typer.Option(help="dmy, mdy, epoch, excel, or a strptime pattern.")]
Encoding = Annotated[str, typer.Option(help="Of a text file.")]
Sheet = Annotated[str | None, typer.Option(help="Of a spreadsheet that has several.")]
Quotes = Annotated[
    str | None, typer.Option(help="standard, or none if quotes are only text. [default: as each row shows]")
]
FloatIds = Annotated[
    str | None,
    typer.Option(help="whole reads the id 17850.0 as 17850, and keep as it is. [default: as the column shows]"),
]
SkipBadRows = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Store the good rows, and write the bad ones here.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show how the files are read, and store nothing.")]


@app.command()
def events(
    files: Files,
    domain: Domain = None,
    columns: Columns = None,
    file_format: Annotated[
        str | None, typer.Option("--format", help="A layout with no header: movielens, amazon-2014 or amazon-2018.")
    ] = None,
    scale: Annotated[
        str | None,
        typer.Option(metavar="LOW-HIGH", help="The rating scale. [default: the smallest usual one that fits]"),
    ] = None,
    unrated: Annotated[
        str | None, typer.Option(metavar="VALUE", help='The rating that means "not rated", or none if all are meant.')
    ] = None,
    time_format: TimeFormat = None,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    quotes: Quotes = None,
    float_ids: FloatIds = None,
    skip_bad_rows: SkipBadRows = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Import events. Importing a file twice doubles nothing."""
    from crossrec.data.scales import RatingScale
    from crossrec.files.reading.sources import ReadOptions
    from crossrec_app.cli.importing import Import

    options = ReadOptions(domain, columns, file_format, encoding, time_format, sheet, quotes, float_ids, unrated)
    Import(files, options, skip_bad_rows, dry_run, as_json).events(RatingScale.parse(scale) if scale else None)


@app.command()
def items(
    files: Files,
    domain: Domain = None,
    columns: Columns = None,
    file_format: Annotated[
        str | None, typer.Option("--format", help="A layout with no header: movielens or movielens-100k.")
    ] = None,
    category_separator: Annotated[
        str | None,
        typer.Option(help="What divides a cell's categories: a sign, space or none. [default: as the column shows]"),
    ] = None,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    quotes: Quotes = None,
    float_ids: FloatIds = None,
    skip_bad_rows: SkipBadRows = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Import the catalog. Other columns become attributes. An empty cell leaves its field as it was."""
    from crossrec.files.reading.sources import ReadOptions
    from crossrec_app.cli.importing import Import

    options = ReadOptions(
        domain, columns, file_format, encoding, None, sheet, quotes, float_ids, None, category_separator
    )
    Import(files, options, skip_bad_rows, dry_run, as_json).items()


@app.command()
def undo(
    import_id: Annotated[int, typer.Argument(metavar="ID", min=0, max=2**31 - 1)], as_json: AsJson = False
) -> None:
    """Take back what one import stored."""
    from crossrec.storage.imports import undo_import
    from crossrec_app.cli.resources import open_configured_database

    with open_configured_database() as database:
        rows = undo_import(database, import_id)
    if as_json:
        print_json({"import_id": import_id, "undone": rows})
    else:
        say(
            f"Import {import_id} is undone: {rows:,} rows. "
            "A model that was trained on them stays as it is until the next training."
        )


@app.command("list")
def list_imports(as_json: AsJson = False) -> None:
    """List the imports with their ids."""
    from crossrec.storage.imports import read_imports
    from crossrec_app.cli.resources import open_configured_database
    from crossrec_app.releases.views import with_datetimes

    with open_configured_database() as database, database.read() as connection:
        listed = [with_datetimes(row) for row in read_imports(connection)]
    if as_json:
        print_json(listed)
    else:
        rows = (
            (each["id"], each["kind"], each["status"], f"{each['started_at']:%F %T}", each["source"]) for each in listed
        )
        print_table(("id", "kind", "status", "started (UTC)", "files"), rows)
