"""`crossrec delete`."""

from typing import Annotated

import typer

from crossrec.errors import InvalidInputError
from crossrec_app.cli.terminal import AsJson, command_group, print_json, say

app = command_group("Delete what was stored by mistake. This cannot be undone.")

Text = Annotated[str | None, typer.Option()]


@app.command()
def events(
    domain: Text = None,
    user_id: Text = None,
    item_id: Text = None,
    event_id: Text = None,
    kind: Annotated[str | None, typer.Option("--type")] = None,
    rating: Annotated[float | None, typer.Option()] = None,
    since: Annotated[str | None, typer.Option("--from", metavar="TIME", help="From this time on.")] = None,
    until: Annotated[str | None, typer.Option("--to", metavar="TIME", help="Before this time.")] = None,
    as_json: AsJson = False,
) -> None:
    """Delete the events that match all the options. One of --domain, --user-id and --event-id is needed."""
    from pydantic import ValidationError

    from crossrec.fields import describe
    from crossrec.schemas import EventSelection
    from crossrec.storage.deletions import delete_events
    from crossrec_app.cli.resources import open_configured_database

    given = {"domain": domain, "user_id": user_id, "item_id": item_id, "event_id": event_id, "type": kind}
    try:
        selection = EventSelection.model_validate(given | {"rating": rating, "from": since, "to": until})
    except ValidationError as error:
        raise InvalidInputError(describe(error)) from None
    with open_configured_database() as database:
        _print_count(delete_events(database, selection), as_json)


@app.command()
def domain(name: str, as_json: AsJson = False) -> None:
    """Delete a domain with its events, its catalog and its rating scale."""
    from crossrec.storage.deletions import delete_domain
    from crossrec_app.cli.resources import open_configured_database

    with open_configured_database() as database:
        _print_count(delete_domain(database, name.strip().lower()), as_json)


def _print_count(count: int, as_json: bool) -> None:
    if as_json:
        print_json({"deleted_events": count})
    else:
        say(f"Deleted {count:,} events. A model that was trained on them stays as it is until the next training.")
