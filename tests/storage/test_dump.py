from sqlalchemy import delete

from crossrec.data.dataset import EVERYONE
from crossrec.storage import dump
from crossrec.storage.events import add_events
from crossrec.storage.rows import EventRow
from crossrec.storage.tables import events


def test_a_dump_in_many_slices_holds_the_log_of_one_moment_in_order(database, tmp_path, monkeypatch):
    monkeypatch.setattr(dump, "_SLICE", 3)
    database.commit(add_events, [EventRow("u", "books", str(n)) for n in range(50)])
    with database.snapshot() as snapshot:
        snapshot.execute(events.select()).all()
        with database.write() as connection:
            connection.execute(delete(events))
        dump.dump_events(database, snapshot, path := tmp_path / "events.csv", EVERYONE)
    assert [line.split(",")[3] for line in path.read_text().splitlines()] == [f'"{n}"' for n in range(50)]
