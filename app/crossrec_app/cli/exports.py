"""`crossrec export`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from crossrec import limits
from crossrec.errors import CheckpointError
from crossrec_app.cli.terminal import command_group, progress_bar, warn

if TYPE_CHECKING:
    from crossrec.files.workspace import Workspace
    from crossrec.files.writing import Destination
    from crossrec.storage.database import Database

app = command_group("Write data out, as JSON Lines on stdout unless told otherwise.")

Domain = Annotated[str | None, typer.Option(help="Only this domain.")]
Out = Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write to this file.")]
Format = Annotated[
    Literal["jsonl", "parquet", "csv"] | None, typer.Option("--format", help="[default: by the file's name]")
]


@app.command()
def events(domain: Domain = None, out: Out = None, file_format: Format = None) -> None:
    """Export the events, with their domains' rating scales."""
    from crossrec.files.exporting.tables import export_events

    with _exporting(out, file_format) as (workspace, database, destination):
        export_events(workspace, database, domain, destination)


@app.command()
def items(domain: Domain = None, out: Out = None, file_format: Format = None) -> None:
    """Export the catalog."""
    from crossrec.files.exporting.tables import export_items

    with _exporting(out, file_format) as (workspace, database, destination):
        export_items(workspace, database, domain, destination)


@app.command()
def recommendations(
    domain: Domain = None,
    k: Annotated[int, typer.Option("--k", "-k", min=1, max=limits.K, help="Items for each user and domain.")] = 10,
    shard: Annotated[
        str, typer.Option(metavar="I/N", help="Only the I-th of N parts of the users, for N hosts or processes.")
    ] = "1/1",
    out: Out = None,
    file_format: Format = None,
) -> None:
    """Export every user's recommendations, one row for each item."""
    from threadpoolctl import threadpool_limits

    from crossrec.checkpoint.store import open_store
    from crossrec.data.dataset import Shard
    from crossrec.files.exporting.recommendations import Served, export_recommendations
    from crossrec.settings import load_settings
    from crossrec_app.service import Service

    users = Shard.parse(shard)
    with (
        _exporting(out, file_format) as (workspace, database, destination),
        progress_bar() as report,
        threadpool_limits(1),
    ):
        settings = load_settings()
        service = Service(settings, database, open_store(settings))
        if service.versions.error and not service.live.version:
            raise CheckpointError(service.versions.error)
        if not service.live.version:
            warn("no model is live, so everyone gets the popular items")
        served = Served(service.live.engine, service.live.version, settings.event_types)
        export_recommendations(
            workspace, database, served, domain, users, k, destination, lambda done: report(done, "ranking")
        )


@app.command()
def neighbors(
    of: Annotated[Literal["items", "users"], typer.Option(help="Compare items, or users.")] = "items",
    k: Annotated[int, typer.Option("--k", "-k", min=1, max=limits.K, help="Neighbours for each.")] = 10,
    out: Out = None,
    file_format: Format = None,
) -> None:
    """Export each item's or user's most similar ones, by the cosine of their ratings and likes in all domains."""
    from crossrec.files.exporting.tables import export_neighbors
    from crossrec.files.snapshot import build_dataset, take_snapshot
    from crossrec.settings import load_settings
    from crossrec_training.models.similarities import most_similar

    with _exporting(out, file_format) as (workspace, database, destination):
        dataset = build_dataset(workspace, take_snapshot(workspace, database), load_settings().event_types)
        export_neighbors(workspace, of, most_similar(dataset, of, k), destination)


@contextmanager
def _exporting(out: Path | None, file_format: Format) -> Iterator[tuple["Workspace", "Database", "Destination"]]:
    from crossrec.files.workspace import open_workspace
    from crossrec.files.writing import Destination
    from crossrec_app.cli.resources import open_configured_database

    destination = Destination.of(out, file_format)
    with open_configured_database() as database, open_workspace() as workspace:
        yield workspace, database, destination
