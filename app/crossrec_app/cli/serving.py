"""`crossrec serve`, `demo` and `migrate`."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossrec.errors import InvalidInputError
from crossrec_app.cli.terminal import progress_bar, say
from crossrec_app.cli.training import run_job_worker

if TYPE_CHECKING:
    from crossrec.settings import Settings

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65_535)]


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="The number of API processes.")] = 1,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave training jobs to `crossrec worker`.")] = False,
) -> None:
    """Serve the HTTP API."""
    from crossrec.settings import load_settings
    from crossrec_app import server

    server.serve(load_settings(), host, port, workers, None if no_worker else run_job_worker)


def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Generate a small shop, train on it and serve it.

    It lives in the folder `demo` inside the home folder, apart from any data of yours.
    """
    from crossrec.settings import load_settings
    from crossrec_app import server
    from crossrec_app.demo.stocking import books_only_user, demo_shop
    from crossrec_app.keys import resolve_keys

    server.require_free(host, port)
    home = load_settings().private_home() / "demo"
    settings = load_settings(home=home, database_url=None, model_store=None, access_log=False)
    _prepare_demo(settings)
    keys, url = resolve_keys(settings), f"http://{host}:{port}"
    say(f"The demo shop is generated. It is being served at {url}, and the API is described at {url}/docs")
    say(f"  console:    {url}/console#?ticket={(ticket := secrets.token_urlsafe(24))}  (it signs in once)")
    say(f"  API key:    {keys.api[0]}")
    say(f"  admin key:  {keys.admin[0]}")
    say("Films for a customer who has only ever chosen books:")
    query = f"user_id={books_only_user(demo_shop())}&domain=films&k=5&explain=true"
    print(f"  curl -H 'Authorization: Bearer {keys.api[0]}' '{url}/v1/recommendations?{query}'", flush=True)
    server.serve(settings, host, port, 1, run_job_worker, ticket)


def migrate(
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="FILE|URL", help="Copy all of this database into the new, empty one on Postgres."
        ),
    ] = None,
) -> None:
    """Create the database's schema, or bring it and the stats up to date."""
    from crossrec.storage import schema
    from crossrec.storage.counting import count_events
    from crossrec.storage.database import Database
    from crossrec.storage.transfer import copy_database
    from crossrec_app.cli.resources import open_configured_database

    with open_configured_database() as database:
        if source is None:
            count_events(database)
            say("The schema is up to date.")
            return
        path = source.removeprefix("sqlite:///")
        if "://" not in path and not Path(path).is_file():
            raise InvalidInputError(f"there is no database file {path}", field="--from")
        with Database(path if "://" in path else f"sqlite:///{path}") as old, progress_bar() as report:
            schema.migrate(old)
            count = copy_database(old, database, lambda share: report(share, "copying"))
    say(f"Copied {count:,} events, with the catalog, the merges, the erasures, the imports and the model versions.")


def _prepare_demo(settings: "Settings") -> None:
    from crossrec.storage import changes, versions
    from crossrec_app.cli.resources import open_releases
    from crossrec_app.demo.stocking import demo_shop, stock

    with open_releases(settings) as releases:
        with releases.database.read() as connection:
            if versions.live_and_previous(connection):
                return
            is_empty = not changes.read_changes(connection).last_seq
        with progress_bar() as report:
            report(0, "generating a shop")
            if is_empty:
                stock(releases.database, demo_shop())
            from crossrec_training.jobs.release import train_and_release
            from crossrec_training.options import Options
            from crossrec_training.runtime.processes import Processes
            from crossrec_training.runtime.progress import Progress

            options = Options(settings.device, budget=0)
            train_and_release(releases, settings, options, Processes.on(options.device), Progress(report))
