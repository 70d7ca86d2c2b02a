"""The installed command, as real processes."""

import json
import re
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from crossrec.settings import Settings
from crossrec.storage.schema import open_database
from crossrec_app.demo.stocking import demo_shop, stock
from tests.support.api import cli, exported, ids
from tests.support.processes import Installation, finished_job, http_client, wait_for
from tests.support.recipes import check_recipes
from tests.support.shops import checkerboard, event, taste_of, write_events


@pytest.mark.parametrize("database_url", [pytest.param("sqlite", marks=pytest.mark.drill), "postgres"], indirect=True)
def test_import_serve_and_retrain_with_two_processes_and_no_failed_request(installation, tmp_path):
    events = write_events(tmp_path / "events.jsonl", checkerboard(60, ("films",), ratings=False)).read_text()
    assert "420 stored" in installation.run("import", "events", "-", input=events)
    with installation.serving("--workers", 2) as http, ThreadPoolExecutor(1) as pool:

        def ask():
            with http_client(http.base_url.port) as fresh:
                return (
                    fresh.get("/v1/recommendations", params={"user_id": "u0", "domain": "films", "k": 3})
                    .raise_for_status()
                    .json()
                )

        job = pool.submit(finished_job, http, http.post("/v1/admin/retrain").json()["job_id"])
        asked = [ask()["model_version"]]
        wait_for(lambda: asked.append(ask()["model_version"]) or (job.done() and None not in asked[-20:]), 300, 0.1)
        assert (job.result()["status"], asked[0], asked[-1]) == ("succeeded", None, job.result()["model_version"])

        metrics = http.get("/metrics").text
        assert sum(map(float, re.findall(r"crossrec_rankings_total\S+ (\S+)", metrics))) == len(asked)
        assert {taste_of(item_id) for item_id in ids(ask())} == {"red"}
        http.process.send_signal(signal.SIGTERM)
        assert http.process.wait(30) == 0
    assert all(json.loads(line)["time"] for line in installation.output.splitlines())


def test_a_model_can_be_trained_with_no_database_and_added_later(tmp_path):
    shop, elsewhere = (
        Settings(home=tmp_path / "shop"),
        Installation(tmp_path / "elsewhere", "postgresql://127.0.0.1:1/none"),
    )
    odd = [event("u0", domain, item_id) for item_id in ("007", "7", "NA", "a/b", "é") for domain in ("books", "films")]
    cli(shop, "import", "events", write_events(tmp_path / "in.jsonl", checkerboard(90) + odd))
    (tmp_path / "books").write_text(Installation(shop.home).run("export", "events", "--domain", "books"))
    cli(shop, "export", "events", "--domain", "films", "--out", tmp_path / "films")
    report = elsewhere.run(
        "train",
        "--from",
        tmp_path / "books",
        tmp_path / "films",
        "--out",
        tmp_path / "model",
        "--ranker",
        "etl",
        "--budget",
        0,
    )
    assert "popularity" in report
    assert json.loads(cli(shop, "models", "add", tmp_path / "model", "--json")[0])["live"]
    assert "RMSE" in cli(shop, "models", "show")[0]
    rows = exported(shop, "recommendations", "-k", 100, "--domain", "films")
    assert {"007", "7", "NA", "a/b", "é"} <= {
        row["item_id"] for row in rows if row["user_id"] == "u1" and row["score"] > -1e9
    }


def test_a_job_that_cannot_train_fails_with_the_cause(tmp_path):
    with Installation(tmp_path / "home").serving() as http:
        job = finished_job(http, http.post("/v1/admin/retrain").json()["job_id"])
    assert (job["status"], "no events" in job["error"]) == ("failed", True)


def test_an_error_is_one_line_and_no_traceback(tmp_path):
    done = Installation(tmp_path / "home").attempt("import", "events", "missing.csv", "--domain", "books")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "error: missing.csv cannot be read: No such file or directory",
    )


@pytest.mark.parametrize("trains", [False, pytest.param(True, marks=pytest.mark.drill)])
def test_the_demo_keeps_to_its_own_folder_and_its_curl_line_and_the_recipes_work(tmp_path, trains):
    """Unless it `trains`, it finds its shop there with a quicker model."""
    demo = Installation(tmp_path / "home", "postgresql://127.0.0.1:1/production", api_key=None, admin_key=None)
    if not trains:
        with open_database(settings := Settings(home=demo.home / "demo")) as database:
            stock(database, demo_shop())
        cli(settings, "train", "--ranker", "etl", "--budget", 0, "--etl", "width=16,epochs=6", "--isgd", "width=8")
    with demo.serving(command="demo"):
        _, _, header, url = shlex.split(re.search(r"curl .*", demo.output)[0])
        films = httpx.get(url, headers=[header.split(": ")]).json()
        admin_key = re.search(r"admin key: +(\S+)", demo.output)[1]
        check_recipes(url.partition("/v1")[0], admin_key, Settings(home=demo.home / "demo"))
    assert (films["strategy"], films["items"][0]["because"][0]["domain"]) == ("cross_domain", "books")
    assert sorted(path.name for path in demo.home.iterdir()) == ["demo", "output.log"]
