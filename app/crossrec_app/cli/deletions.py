"""`crossrec delete`."""

from typing import Annotated

import typer

from crossrec.errors import InvalidInputError
from crossrec_app.cli.terminal import AsJson, command_group, print_json, say, validated

app = command_group("Delete events, items and domains. This cannot be undone.")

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
    from crossrec.schemas import EventSelection
    from crossrec.storage.deletions import delete_events
    from crossrec_app.cli.resources import open_configured_database

    given = {"domain": domain, "user_id": user_id, "item_id": item_id, "event_id": event_id, "type": kind}
    selection = validated(EventSelection, given | {"rating": rating, "from": since, "to": until})
    with open_configured_database() as database:
        _print_count(delete_events(database, selection), as_json)


@app.command()
def domain(name: str, as_json: AsJson = False) -> None:
    """Delete a domain with its events, its catalog and its rating scale."""
    from crossrec.storage.deletions import delete_domain
    from crossrec_app.cli.resources import open_configured_database

    with open_configured_database() as database:
        _print_count(delete_domain(database, name.strip().lower()), as_json)


@app.command()
def item(item_id: str, domain: Annotated[str, typer.Option()]) -> None:
    """Take an item out of the catalog and of every list, until it is added again. Its events stay."""
    from crossrec.schemas import ItemKey
    from crossrec.storage.items import delete_item
    from crossrec_app.cli.resources import open_configured_database

    key = validated(ItemKey, {"domain": domain, "item_id": item_id})
    with open_configured_database() as database:
        database.commit(delete_item, key.domain, key.item_id)
    say(f"Deleted {key.item_id} from {key.domain}.")


@app.command()
def expired(
    days: Annotated[float | None, typer.Option(help="Their age. [default: CROSSREC_RETENTION_DAYS]")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count them, and delete nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete the events that are past an age."""
    from crossrec.settings import load_settings
    from crossrec.storage.retention import count_expired, delete_expired
    from crossrec_app.cli.resources import open_configured_database

    if not (age := load_settings(**({} if days is None else {"retention_days": days})).retention_days):
        raise InvalidInputError("give --days, or set CROSSREC_RETENTION_DAYS")
    with open_configured_database() as database:
        if not dry_run:
            _print_count(delete_expired(database, age), as_json)
            return
        with database.read() as connection:
            counts = count_expired(connection, age)
    if as_json:
        print_json({"expired_events": sum(counts.values()), "domains": counts})
    else:
        by_domain = "".join(f", {count:,} in {name}" for name, count in counts.items())
        say(f"{sum(counts.values()):,} events are over {age:g} days old{by_domain}. This was a dry run.")


def _print_count(count: int, as_json: bool) -> None:
    if as_json:
        print_json({"deleted_events": count})
    else:
        say(f"Deleted {count:,} events. A model that was trained on them stays as it is until the next training.")
