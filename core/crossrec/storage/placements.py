"""Placements: controls that are saved under a name."""

from sqlalchemy import Connection, delete, func, select

from crossrec import limits
from crossrec.errors import ConflictError, InvalidInputError, NotFoundError
from crossrec.rules import check_placement
from crossrec.schemas import Placement, PlacementControls
from crossrec.storage.attributes import read_types_of_all_domains
from crossrec.storage.changes import count_rule_change
from crossrec.storage.database import upsert
from crossrec.storage.tables import experiments, placements


def read_placements(connection: Connection) -> dict[str, PlacementControls]:
    rows = connection.execute(select(placements).order_by(placements.c.name))
    return {name: PlacementControls.model_validate_json(controls) for name, controls in rows}


def put_placement(connection: Connection, placement: Placement) -> None:
    """Adds or replaces one, if its controls suit the domains and attributes that there are."""
    count_rule_change(connection)
    check_placement(placement.controls, read_types_of_all_domains(connection))
    row = {"controls": placement.controls.model_dump_json()}
    statement = upsert(connection, placements).values(name=placement.name, **row)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=row))
    if connection.execute(select(func.count()).select_from(placements)).scalar_one() > limits.PLACEMENTS:
        raise InvalidInputError(f"there can be at most {limits.PLACEMENTS:,} placements")


def delete_placement(connection: Connection, name: str) -> None:
    count_rule_change(connection)
    require_no_experiment(connection, name)
    if not connection.execute(delete(placements).where(placements.c.name == name)).rowcount:
        raise NotFoundError(f"there is no placement {name!r}", field="name")


def require_no_experiment(connection: Connection, placement: str) -> None:
    running = select(experiments.c.name).where(experiments.c.placement == placement, experiments.c.stopped_at.is_(None))
    if name := connection.scalar(running):
        raise ConflictError(f"the experiment {name!r} is running on this placement; stop it first")
