"""`crossrec train` and `worker`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from crossrec.errors import InvalidInputError
from crossrec_app.cli.reports import print_report
from crossrec_app.cli.terminal import AsJson, print_json, progress_bar, say

if TYPE_CHECKING:
    from crossrec.settings import Settings

Device = Annotated[
    Literal["auto", "cpu", "cuda"] | None,
    typer.Option(help="`auto` takes a GPU that passes a self-check. [default: CROSSREC_DEVICE, or auto]"),
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1)]
Recipe = Annotated[Literal["fast", "paper"], typer.Option(help="`paper` trains ETL as published, slowly.")]
EtlVariant = Annotated[
    str | None, typer.Option(metavar="VARIANT", help="A variant of ETL or its settings, as `etl-jrl,prior=laplace`.")
]
IsgdVariant = Annotated[
    str | None, typer.Option(metavar="VARIANT", help="A variant of ISGD-MF or its settings, as `rmgm,gd,width=20`.")
]


def train(
    more_files: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    device: Device = None,
    budget: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1e6,
            metavar="SECONDS",
            help="Cut the search of settings short after this time; 0 for no search. [default: no limit]",
        ),
    ] = None,
    retune: Annotated[
        bool, typer.Option("--retune", help="Tune and report anew, even if the log has changed little.")
    ] = False,
    ranker: Annotated[Literal["blend", "etl"], typer.Option(help="Serve the best blend, or ETL alone.")] = "blend",
    recipe: Recipe = "fast",
    etl: EtlVariant = None,
    isgd: IsgdVariant = None,
    process_count: Annotated[
        int, typer.Option("--processes", min=1, max=256, help="Share the users out over this many.")
    ] = 1,
    seed: Seed = 0,
    files: Annotated[
        list[Path] | None, typer.Option("--from", metavar="FILE...", help="Train on exported events, with no database.")
    ] = None,
    items: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="With --from: exported items, for their words.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="With --from: the folder for the checkpoint.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit, evaluate, export and activate a model."""
    if bool(files) != bool(out) or ((more_files or items) and not files):
        raise InvalidInputError("to train on files, give both --from FILE... and --out DIR")

    from crossrec.checkpoint.format import require_vacant, write_checkpoint
    from crossrec.reports import as_json as to_json
    from crossrec.settings import load_settings
    from crossrec_training.options import Options
    from crossrec_training.release import pipeline
    from crossrec_training.run import Run
    from crossrec_training.runtime.distributed import open_processes
    from crossrec_training.runtime.progress import Progress
    from crossrec_training.tuning.variants import read_variants

    settings = load_settings()
    options = Options(device or settings.device, seed, budget, ranker, recipe, read_variants(etl, isgd), retune)
    with open_processes(options.device, process_count) as processes, progress_bar() as report:
        if files and out:
            from crossrec.files.offline import read_dataset

            require_vacant(out)
            report(0, "reading events")
            paths = [*files, *(more_files or ())]
            if processes.size > 1 and any(path == Path("-") or path.is_fifo() for path in paths):
                raise InvalidInputError("each process reads the events itself, so give a file and not a pipe")
            dataset = processes.read_shards(partial(read_dataset, paths, settings.event_types, items or ()))
            trained, activated = pipeline.train(Run(dataset, options, processes), Progress(report)), False
            write_checkpoint(trained.checkpoint, out.resolve())
        else:
            from crossrec_app.cli.resources import open_releases
            from crossrec_training.jobs.release import train_and_release

            with open_releases(settings) as releases:
                trained, activated = train_and_release(releases, settings, options, processes, Progress(report))
    provenance = trained.checkpoint.provenance
    if as_json:
        print_json(to_json(provenance) | {"live": activated, "refusal": trained.refusal})
    else:
        print_report(provenance.report)
        if not trained.refusal:
            say(
                f"Version {provenance.version} is "
                + ("live." if activated else f"in {out}; `crossrec models add` registers it.")
            )
    if trained.refusal:
        sys.exit(f"Version {provenance.version} was kept but refused: {trained.refusal}")


def worker(
    device: Device = None,
    health_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Touch this every second while the database answers.")
    ] = None,
) -> None:
    """Run training jobs, as they are queued or fall due."""
    from crossrec.settings import load_settings

    run_job_worker(load_settings(device=device) if device else load_settings(), health_file)


def run_job_worker(settings: "Settings", health_file: Path | None = None) -> None:
    from crossrec_training.jobs.worker import run_worker

    run_worker(settings, health_file)
