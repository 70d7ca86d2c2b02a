"""`crossrec export`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from crossrec import limits
from crossrec.errors import CheckpointError
from crossrec_app.cli.results import Placement, Since, Until, settled_results
from crossrec_app.cli.terminal import command_group, progress_bar, validated, warn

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
    k: Annotated[
        int | None,
        typer.Option("--k", "-k", min=1, max=limits.K, help="Items in each list. [default: the placement's, or 10]"),
    ] = None,
    placement: Annotated[str | None, typer.Option(metavar="NAME", help="Apply its controls.")] = None,
    condition: Annotated[str | None, typer.Option("--filter", metavar="TEXT", help="Such as `price < 20`.")] = None,
    users: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only the users in its column user_id, known or not.")
    ] = None,
    without: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Leave out what this earlier export gave each user.")
    ] = None,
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
    from crossrec.files.exporting.recommendations import Mailing, Served, export_recommendations
    from crossrec.files.exporting.tables import chosen_domains
    from crossrec.schemas import RecommendationRequest
    from crossrec.settings import load_settings
    from crossrec_app.service import Service

    mailing = Mailing(Shard.parse(shard), users, without or ())
    request = validated(RecommendationRequest, {"placement": placement, "filter": condition} | ({"k": k} if k else {}))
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
        live, rulebook = service.live, service.live.rulebook
        saved = rulebook.placement(request.placement) if request.placement else request
        if not domain and (saved.domain or saved.domains):
            plans = [rulebook.plan(request)]
        else:
            # A filter need only suit one of the domains.
            domains = chosen_domains(live.scales, domain)
            plans = [
                rulebook.plan(request.model_copy(update={"domains": domains}))._replace(domains=[each])
                for each in domains
            ]
        served = Served(live.engine, live.version, settings.event_types)
        export_recommendations(
            workspace, database, served, plans, mailing, destination, lambda done: report(done, "ranking")
        )


@app.command()
def performance(
    placement: Placement = None, since: Since = None, until: Until = None, out: Out = None, file_format: Format = None
) -> None:
    """Export lists, clicks, purchases and revenue, a row for each day, placement, version and strategy."""
    from crossrec.files.exporting.tables import export_performance
    from crossrec.results.schemas import PerformanceQuery

    query = validated(PerformanceQuery, {"placement": placement, "from": since, "to": until})
    with _exporting(out, file_format) as (workspace, _, destination), settled_results() as connection:
        export_performance(workspace, connection, query, destination)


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
