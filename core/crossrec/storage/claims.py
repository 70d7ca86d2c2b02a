"""Keeps an undo from removing events that someone else was told are stored.

An event belongs to the import that stored it. A request or another import that brings it again is told that it is a
duplicate, and so has a claim on it. Undoing the first import then passes the event on to a claimant.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, exists, select, update

from crossrec.storage.bulk import among, insert_rows
from crossrec.storage.tables import claims, events, imports

Claimant = int | None  # an import's id, or None for a request

# A claim covers a run of events, so that importing a file again adds few rows. A limit on its length lets an index
# find the claims on a given event.
_LONGEST_RUN = 10_000


def add_claims(connection: Connection, claimant: Claimant, seqs: Iterable[int]) -> None:
    runs: list[tuple[Claimant, int, int]] = []
    for seq in sorted(set(seqs)):
        continues = runs and seq == runs[-1][2] + 1 and seq - runs[-1][1] < _LONGEST_RUN
        runs.append((claimant, runs.pop()[1] if continues else seq, seq))
    insert_rows(connection, claims, ("import_id", "first_seq", "last_seq"), runs, "DO NOTHING")


def find_claims(connection: Connection, seqs: Sequence[int]) -> dict[Claimant, list[int]]:
    """For each claimant, those of some events that it has a claim on. `seqs` is sorted, and not empty."""
    found: dict[Claimant, list[int]] = defaultdict(list)
    withdrawn = exists().where(imports.c.id == claims.c.import_id, imports.c.status.in_(("undoing", "undone")))
    nearby = select(claims).where(claims.c.first_seq.between(seqs[0] - _LONGEST_RUN, seqs[-1]), ~withdrawn)
    for claimant, first, last in connection.execute(nearby):
        found[claimant] += seqs[bisect_left(seqs, first) : bisect_right(seqs, last)]
    return {claimant: claimed for claimant, claimed in found.items() if claimed}


def pass_to_claimants(connection: Connection, import_id: int, seqs: Sequence[int]) -> None:
    """Gives those of an import's events that have a claim on them to a request if one has, or else to an import."""
    unclaimed = set(seqs)
    for claimant, claimed in sorted(find_claims(connection, seqs).items(), key=lambda entry: entry[0] or 0):
        if passed := unclaimed.intersection(claimed):
            unclaimed -= passed
            chosen = update(events).where(among(connection, events.c.seq, passed), events.c.import_id == import_id)
            connection.execute(chosen.values(import_id=claimant))


def drop_claims(connection: Connection, import_id: int) -> None:
    connection.execute(delete(claims).where(claims.c.import_id == import_id))
