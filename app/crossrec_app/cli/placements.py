"""`crossrec placements`."""

from typing import Annotated

import typer

from crossrec_app.cli.terminal import AsJson, command_group, parsed_json, print_json, print_table, say, validated

app = command_group("Controls that are saved under a name.")


@app.command("list")
def list_placements(as_json: AsJson = False) -> None:
    """List the placements with their controls."""
    from crossrec.storage.placements import read_placements
    from crossrec_app.cli.resources import open_configured_database

    with open_configured_database() as database, database.read() as connection:
        found = read_placements(connection)
    if as_json:
        print_json([{"name": name, "controls": controls.model_dump()} for name, controls in found.items()])
    else:
        print_table(("name", "controls"), ((name, controls.model_dump_json()) for name, controls in found.items()))


@app.command()
def put(name: str, controls: Annotated[str, typer.Argument(help='As JSON, such as {"k": 8}.')]) -> None:
    """Add or replace a placement."""
    from crossrec.schemas import Placement
    from crossrec.storage.placements import put_placement
    from crossrec_app.cli.resources import open_configured_database

    placement = validated(Placement, {"name": name, "controls": parsed_json(controls, "controls")})
    with open_configured_database() as database:
        database.commit(put_placement, placement)
    say(f"Saved {placement.name}.")


@app.command()
def delete(name: str) -> None:
    """Delete a placement. Requests that name it are then refused."""
    from crossrec.storage.placements import delete_placement
    from crossrec_app.cli.resources import open_configured_database

    with open_configured_database() as database:
        database.commit(delete_placement, name.strip().lower())
    say(f"Deleted {name}.")
