"""`crossrec models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossrec.errors import NotFoundError
from crossrec_app.cli.reports import print_report
from crossrec_app.cli.terminal import AsJson, command_group, print_json, print_table, progress_bar, say, warn

if TYPE_CHECKING:
    from crossrec_app.releases.views import ModelVersion

app = command_group("See model versions, and choose the live one.")


@app.command("list")
def list_versions(as_json: AsJson = False) -> None:
    """List the kept versions, newest first."""
    listed = _read_versions()
    if as_json:
        print_json([version.model_dump(mode="json") for version in listed])
    else:
        rows = ((v.version, v.status, f"{v.created_at:%F %T}", f"{v.report.events:,}", v.refusal) for v in listed)
        print_table(("version", "status", "created (UTC)", "events", "refusal"), rows)


@app.command()
def show(
    version: Annotated[str | None, typer.Argument(help="[default: the live one]")] = None, as_json: AsJson = False
) -> None:
    """Print a version's report."""
    found = next((v for v in _read_versions() if (v.version == version if version else v.status == "live")), None)
    if found is None:
        raise NotFoundError(
            f"there is no model version {version!r}" if version else "no version is live; run `crossrec train`"
        )
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        print_report(found.report)
        say(f"Version {found.version} is {found.status}{f': {found.refusal}' if found.refusal else ''}.")


@app.command()
def add(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made by `crossrec train --from FILE --out DIR`.")],
    activate: Annotated[
        bool, typer.Option("--activate", help="Make it live, and say whether the release gate would have.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Verify a checkpoint, copy it to the model store and register it. A first version goes live."""
    from crossrec_app.cli.resources import open_releases

    with open_releases() as releases:
        version, refusal = releases.add(folder), None
        replaces = any(each.status == "live" for each in _read_versions())
        if activate and replaces:
            from crossrec.settings import load_settings
            from crossrec_training.jobs.release import judge_added_version
            from crossrec_training.runtime.progress import Progress

            with progress_bar() as report:
                refusal = judge_added_version(releases, load_settings(), version, Progress(report))
        if live := activate or not replaces:
            releases.activate(version)
    if refusal:
        warn(f"the release gate would refuse this version: {refusal}. `crossrec models rollback` takes it back")
    elif activate and replaces and not as_json:
        say("The release gate would let this version through.")
    _print_status(version, live, as_json, refusal=refusal)


@app.command()
def activate(version: str, as_json: AsJson = False) -> None:
    """Make a version live. This overrides a refusal by the release gate."""
    from crossrec_app.cli.resources import open_releases

    with open_releases() as releases:
        releases.activate(version)
    _print_status(version, True, as_json)


@app.command()
def rollback(
    to: Annotated[str | None, typer.Option(metavar="VERSION", help="Refuse if it would be another.")] = None,
    as_json: AsJson = False,
) -> None:
    """Return to the version that was live before. Scheduled retrains then stay inactive until one is activated."""
    from crossrec_app.cli.resources import open_releases

    with open_releases() as releases:
        _print_status(releases.roll_back(to), True, as_json)


@app.command()
def prune(
    keep: Annotated[int, typer.Option(min=0, help="How many of the newest to keep.")], as_json: AsJson = False
) -> None:
    """Delete old versions, but never the live one, the one before it, or one in a running experiment."""
    from crossrec_app.cli.resources import open_releases

    with open_releases() as releases:
        deleted = releases.prune(keep)
    if as_json:
        print_json({"deleted": deleted})
    else:
        say(f"Deleted {', '.join(deleted) or 'nothing'}.")


def _read_versions() -> "list[ModelVersion]":
    from crossrec.storage.versions import read_versions
    from crossrec_app.cli.resources import open_configured_database
    from crossrec_app.releases.views import ModelVersion, with_datetimes

    with open_configured_database() as database, database.read() as connection:
        return [ModelVersion(**with_datetimes(row)) for row in read_versions(connection)]


def _print_status(version: str, live: bool, as_json: bool, **more: str | None) -> None:
    if as_json:
        print_json({"version": version, "live": live, **more})
    else:
        say(
            f"Version {version} is "
            + ("live." if live else f"registered; `crossrec models activate {version}` makes it live.")
        )
