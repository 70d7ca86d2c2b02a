import csv
import json
from pathlib import Path

import pytest

from crossrec.errors import ConflictError, InvalidInputError
from crossrec.files.importing import storing
from crossrec.settings import Settings
from crossrec.storage.domains import read_domains
from tests.support.api import cli, exported, ids, running_api
from tests.support.processes import wait_for
from tests.support.shops import event

ODD_IDS = ["007", "7", "NA", "a/b", "é", " padded ", "=1+1", "'quoted", '"a,\nb"', "\\N"]


def imported(settings, what, content, *options):
    Path("input").write_text(content, encoding="utf-8")
    return json.loads(cli(settings, "import", what, "input", "--json", *options)[0])


def domains(database):
    with database.read() as connection:
        return {name: scale and str(scale) for name, scale in read_domains(connection).items()}


def test_importing_twice_doubles_nothing_and_the_last_rating_in_the_file_wins(settings, monkeypatch):
    monkeypatch.setattr(storing, "_BATCH", 2)
    content = "user,item,rating\nu,a,5\nv,a,3\nu,a,1\nu,a,5\n"
    first, second = (imported(settings, "events", content, "--domain", "Books") for _ in range(2))
    assert (first["stored"], first["duplicates"], second["stored"], second["duplicates"]) == (3, 1, 0, 4)
    assert first["domains"] == {"books": {"users": 2, "items": 1, "scale": "1-5", "shared_users": {}}}
    assert [row["rating"] for row in exported(settings, "events")] == [1, 5, 3]


def test_files_and_requests_find_each_others_duplicates(settings):
    with running_api(settings) as api:
        api.send(event("u", "books", "a", type="View", timestamp="2024-03-01T12:00+02:00"))
        content = "user,item,type,time,event_id\nu,a,view,1709287200000,\nu,b,,,e1\n"
        assert imported(settings, "events", content, "--domain", "books")["duplicates"] == 1
        assert api.send(event("u", "books", "b", event_id="e1"))["duplicates"] == 1


def test_a_dry_run_shows_the_reading_and_stores_nothing(settings, database):
    Path("input").write_text("Customer ID,sku\n[bold]\x1b[2J,007\n")
    out, _ = cli(settings, "import", "events", "input", "--domain", "books", "--dry-run")
    assert "user_id from 'Customer ID'" in out
    assert "[bold]\\x1b[2J" in out
    assert domains(database) == {}


def test_a_domain_that_shares_no_user_is_warned_of(settings):
    imported(settings, "events", "user,item\nu,a\n", "--domain", "books")
    assert imported(settings, "events", "user,item\nu,a\n", "--domain", "films")["domains"]["films"][
        "shared_users"
    ] == {"books": 1}
    Path("input").write_text("user,item\nstranger,a\n")
    assert "shares no user" in cli(settings, "import", "events", "input", "--domain", "music")[1]


@pytest.mark.parametrize(
    ("bad", "cause"), [("z,b,five,", "the rating 'five'"), ("z,b,4,e1", "a stored event has this event_id")]
)
def test_a_bad_row_stores_nothing_unless_it_is_skipped(settings, database, monkeypatch, bad, cause):
    monkeypatch.setattr(storing, "_BATCH", 1)
    imported(settings, "events", "user,item,event_id\nu,a,e1\n", "--domain", "books")
    content = f"user,item,rating,event_id\nv,a,4,\nw,a,4,\n{bad}\n"
    with pytest.raises(InvalidInputError, match=f"line 4: {cause}"):
        imported(settings, "events", content, "--domain", "films")
    assert (len(exported(settings, "events")), domains(database)) == (1, {"books": None})

    summary = imported(settings, "events", content, "--domain", "films", "--skip-bad-rows", "bad.csv")
    (row,) = csv.DictReader(Path("bad.csv").read_text().splitlines())
    assert (summary["stored"], summary["bad_rows"], row["place"], row["row"]) == (2, 1, "line 4", bad)


def test_undo_takes_back_one_imports_events_domain_and_scale(settings, database):
    imported(settings, "events", "user,item,rating\nu,a,4\n", "--domain", "books")
    wrong = imported(
        settings, "events", "user,item,rating,domain\nu,a,4,books\nu,b,80,books\nu,a,9,boks\n", "--scale", "0-100"
    )
    cli(settings, "import", "undo", wrong["import_id"])
    assert ([row["item_id"] for row in exported(settings, "events")], domains(database)) == (["a"], {"books": "1-5"})
    with pytest.raises(ConflictError, match="undone already"):
        cli(settings, "import", "undo", wrong["import_id"])


def test_undo_restores_items_but_keeps_later_changes(settings):
    def catalog():
        return [
            (row["item_id"], row["title"], row["categories"], row["available"]) for row in exported(settings, "items")
        ]

    first = imported(settings, "items", "sku,name,genres\na,A,x | y\nb,B,\n", "--domain", "books")
    second = imported(settings, "items", "sku,name,in stock\na,,no\nb,B2,yes\nc,C,1\n", "--domain", "books")
    assert catalog() == [("a", "A", ["x", "y"], False), ("b", "B2", [], True), ("c", "C", [], True)]
    with running_api(settings) as api:
        api.put_items({"domain": "books", "item_id": "b", "title": "B3"})
        assert len(api.recommend("books")["items"]) == 2
        cli(settings, "import", "undo", second["import_id"])
        api.service.follow_catalog()
        assert [
            item["title"] for item in sorted(api.recommend("books")["items"], key=lambda item: item["item_id"])
        ] == ["A", "B3"]
    cli(settings, "import", "undo", first["import_id"])
    assert catalog() == [("b", "B3", [], True)]


def test_movielens_titles_are_read_in_latin_1(settings):
    Path("movies.dat").write_bytes('1::"Léon", the Pro (1994)::Crime|Drama\n'.encode("latin-1"))
    cli(
        settings, "import", "items", "movies.dat", "--domain", "films", "--format", "movielens", "--encoding", "latin-1"
    )
    assert exported(settings, "items") == [
        {
            "domain": "films",
            "item_id": "1",
            "title": '"Léon", the Pro (1994)',
            "categories": ["Crime", "Drama"],
            "description": None,
            "attributes": {},
            "available": True,
        }
    ]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_an_export_gives_the_same_data_and_scales_in_an_empty_database(settings, tmp_path, suffix):
    source = Settings(home=tmp_path / "source", admin_key=settings.admin_key, access_log=False)
    with running_api(source) as api:
        api.ok("PUT", "/v1/admin/domains", {"domain": "books", "scale": {"min": -2.5, "max": 7}})
        api.send(
            *(
                event(name, domain, name, rating=10 / 3, timestamp=1_700_000_000.25)
                for name in ODD_IDS
                for domain in ("books", "films")
            )
        )
        for rating in (5, 1, 5):
            api.send(event("u", "books", "a", rating=rating, type="review"))
        api.put_items(
            *(
                {"domain": "books", "item_id": name, "title": name, "categories": [name, "a|b"], "available": False}
                for name in ODD_IDS
            )
        )
    for what in ("events", "items"):
        cli(source, "export", what, "--out", f"{what}.{suffix}")
        cli(settings, "import", what, f"{what}.{suffix}")
        assert exported(settings, what) == exported(source, what)
    rows = exported(settings, "events")
    assert (len(rows), {row["user_id"] for row in rows}, {row["rating_scale"] for row in rows}) == (
        23,
        {*ODD_IDS, "u"},
        {"-2.5-7", "1-5"},
    )


def test_a_spreadsheet_would_run_no_cell_of_a_csv_export(settings):
    imported(settings, "items", "sku,title\n=1+1,@SUM(A1)\n-5,+cmd\n", "--domain", "books")
    cli(settings, "export", "items", "--out", "items.csv")
    assert [row[1:3] for row in csv.reader(Path("items.csv").read_text().splitlines())][1:] == [
        ["'-5", "'+cmd"],
        ["'=1+1", "'@SUM(A1)"],
    ]


def test_the_items_of_an_undone_import_leave_the_popular_list(settings):
    with running_api(settings) as api:
        api.send(event("u", "books", "right"))
        wrong = imported(settings, "events", "user,item\nu,wrong\n", "--domain", "books")
        wait_for(lambda: len(api.recommend("books")["items"]) == 2, seconds=10)
        cli(settings, "import", "undo", wrong["import_id"])
        assert wait_for(lambda: ids(api.recommend("books")) == ["right"], seconds=2)
