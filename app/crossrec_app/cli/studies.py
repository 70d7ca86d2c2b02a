"""`crossrec evaluate` and `study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from crossrec.errors import InvalidInputError, NotFoundError
from crossrec_app.cli.imports import Columns, Encoding, Sheet, TimeFormat
from crossrec_app.cli.reports import print_figures
from crossrec_app.cli.terminal import AsJson, print_json, print_table, progress_bar, say, warn
from crossrec_app.cli.training import Device, EtlVariant, IsgdVariant, Recipe, Seed

if TYPE_CHECKING:
    from crossrec.files.reading.sources import ReadOptions
    from crossrec_training.options import Options
    from crossrec_training.studies.results import Findings

Domains = Annotated[list[str] | None, typer.Option("--domain", help="Only these domains; give it once for each.")]
Seeds = Annotated[int, typer.Option(min=1, max=100, help="Runs of the leave-one-out protocol to take the mean of.")]
Folds = Annotated[int, typer.Option(min=1, max=10, help="How many of the ten folds to run.")]


def evaluate(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE...]", help="Test events.")] = None,
    version: Annotated[str | None, typer.Option(help="The version to score on them. [default: the live one]")] = None,
    domains: Annotated[
        list[str] | None,
        typer.Option("--domain", help="The files' domain; or for a protocol, only these domains, once for each."),
    ] = None,
    columns: Columns = None,
    time_format: TimeFormat = None,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    protocol: Annotated[
        Literal["leave-one-out", "ten-fold"] | None,
        typer.Option(help="In place of files: fit ETL, or ISGD-MF, on the imported data as its paper does."),
    ] = None,
    recipe: Recipe = "fast",
    etl: EtlVariant = None,
    isgd: IsgdVariant = None,
    seeds: Seeds = 5,
    folds: Folds = 10,
    seed: Seed = 0,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Score a stored version on test files, or a configuration by a paper's protocol."""
    if protocol and not files and not version:
        if isgd if protocol == "leave-one-out" else etl or recipe != "fast":
            raise InvalidInputError("leave-one-out fits ETL, by --etl and --recipe; ten-fold fits ISGD-MF, by --isgd")
        options = _options(device, seed, recipe, etl, isgd)
        findings = _run(protocol.replace("-", "_"), options, domains=domains or (), seeds=seeds, folds=folds)
        _print_findings(findings, options, as_json)
    elif files and not (protocol or etl or isgd or recipe != "fast") and len(domains or ()) < 2:
        from crossrec.files.reading.sources import ReadOptions

        reading = ReadOptions(domains[0] if domains else None, columns, None, encoding, time_format, sheet)
        _score_version(version, files, reading, as_json)
    else:
        raise InvalidInputError(
            "give either test files, with at most --version and one --domain, or a --protocol with its configuration"
        )


def study(
    name: Annotated[str | None, typer.Argument(metavar="NAME")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Name the studies.")] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the table, the JSON and the plots.")] = Path("studies"),
    domains: Domains = None,
    recipe: Recipe = "fast",
    etl: EtlVariant = None,
    isgd: IsgdVariant = None,
    seeds: Seeds = 5,
    folds: Folds = 10,
    corner: Annotated[int, typer.Option(min=8, help="For `convex`: users and items.")] = 30,
    seed: Seed = 0,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Repeat one of the papers' experiments on the imported data."""
    from crossrec_training.studies.catalog import STUDIES

    if listing and as_json:
        print_json({name: shows for name, (_, shows) in STUDIES.items()})
    elif listing:
        print_table(("study", "shows"), ((name, shows) for name, (_, shows) in STUDIES.items()))
    elif name is None or name not in STUDIES:
        raise InvalidInputError(f"name one of the studies: {', '.join(STUDIES)}")
    else:
        from crossrec_training.studies.writing import write_findings

        options = _options(device, seed, recipe, etl, isgd)
        out.mkdir(parents=True, exist_ok=True)
        findings = _run(name, options, domains=domains or (), seeds=seeds, folds=folds, corner=corner)
        _print_findings(findings, options, as_json)
        written, warning = write_findings(findings, options, out / name)
        if warning:
            warn(warning)
        if not as_json:
            say(f"Wrote {', '.join(map(str, written))}.")


def _options(device: Device, seed: int, recipe: Recipe, etl: str | None, isgd: str | None) -> "Options":
    from crossrec.settings import load_settings
    from crossrec_training.options import Options
    from crossrec_training.tuning.variants import read_variants

    return Options(device or load_settings().device, seed, recipe=recipe, pinned=read_variants(etl, isgd))


def _run(name: str, options: "Options", **extent: Any) -> "Findings":
    from crossrec.files.snapshot import read_log
    from crossrec.settings import load_settings
    from crossrec.storage.schema import open_database
    from crossrec_training.runtime.processes import Processes
    from crossrec_training.runtime.progress import Progress
    from crossrec_training.studies.catalog import run_study
    from crossrec_training.studies.results import Setup

    settings, processes = load_settings(), Processes.on(options.device)
    with progress_bar() as report:
        report(0, "reading events")
        with open_database(settings) as database:
            dataset = read_log(database, settings.event_types)
        return run_study(name, Setup(dataset, options, processes, Progress(report), **extent))


def _print_findings(findings: "Findings", options: "Options", as_json: bool) -> None:
    if as_json:
        print_json(findings.as_json(options))
        return
    for note in findings.notes:
        say(note)
    for table in (table for table in findings.tables if table.printed):
        print()
        say(table.caption)
        print_table(list(table.rows[0]), table.cells())


def _score_version(version: str | None, files: list[Path], reading: "ReadOptions", as_json: bool) -> None:
    from crossrec.files.held_out import read_test_rows
    from crossrec.reports import as_json as to_json
    from crossrec.settings import load_settings
    from crossrec.storage import versions
    from crossrec_app.cli.resources import open_releases
    from crossrec_training.evaluation.held_out_files import report_on

    settings = load_settings()
    with open_releases(settings) as releases:
        with releases.database.read() as connection:
            stack = (
                [versions.read_version(connection, version).version]
                if version
                else versions.live_and_previous(connection)
            )
        if not stack:
            raise NotFoundError("no version is live; run `crossrec train`")
        checkpoint = releases.store.load(stack[0])
        trained_at = checkpoint.provenance.snapshot_at
        tested = read_test_rows(releases.database, files, reading, settings.event_types, trained_at)
    report = report_on(checkpoint.model, tested.dataset, tested.events)
    if not report.ranking and not report.ratings:
        raise InvalidInputError(
            f"the files have no like or rating in this version's domains: {', '.join(checkpoint.model.items.domains)}"
        )
    if tested.seen:
        warn(f"{tested.seen:,} of the test pairs were in the log when this version was trained, which flatters it")
    if as_json:
        print_json(
            {
                "version": stack[0],
                "seen_in_training": tested.seen,
                "ranking": to_json(report.ranking),
                "ratings": to_json(report.ratings),
            }
        )
    else:
        pairs = tested.dataset.histories.where(tested.events).interactions
        say(f"Version {stack[0]}, on {len(pairs.items):,} test pairs.")
        print_figures(report)
