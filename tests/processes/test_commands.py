"""Evaluation, studies and exports, each at least once through the installed command."""

import json

import numpy as np
import pytest

from crossrec.errors import CrossrecError
from crossrec.settings import Settings
from tests.support.api import cli, exported
from tests.support.processes import Installation
from tests.support.shops import checkerboard, event, write_events


def settings_of(shop):
    """For running a command in this process, which saves the seconds that its imports take."""
    return Settings(home=shop.home)


@pytest.fixture(scope="module")
def shop(tmp_path_factory, checkpoint_folder):
    installation = Installation(tmp_path_factory.mktemp("shop"))
    cli(settings_of(installation), "import", "events", write_events(installation.home / "events.jsonl", checkerboard()))
    cli(settings_of(installation), "models", "add", checkpoint_folder)
    return installation


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_evaluate_gives_the_figures_that_requests_do(shop, tmp_path):
    known = {(each["user_id"], each["item_id"]) for each in checkerboard() if each["domain"] == "books"}
    pairs = [(f"u{user}", f"red-{user % 7}") for user in range(90)] + [("u0", "brand-new")]
    tests = [event(user, "books", item, rating=4) for user, item in pairs if (user, item) not in known]
    file = write_events(tmp_path / "test.jsonl", [*tests, event("stranger", "books", "red-0", rating=5)])
    report = shop.json("evaluate", file)

    with shop.serving("--no-worker") as http:
        gains, errors = [], []
        for user, domain, item, rating in (each.values() for each in tests):
            listed = http.get("/v1/recommendations", params={"user_id": user, "domain": domain}).json()["items"]
            gains.append(sum(1 / np.log2(place + 2) for place, each in enumerate(listed) if each["item_id"] == item))
            answer = http.post(
                "/v1/predictions", json={"user_id": user, "items": [{"domain": domain, "item_id": item}]}
            )
            errors.append(answer.json()["predictions"][0]["rating"] - rating)
    assert [entry["group"] for entry in report["ranking"]] == ["warm", "empty"]
    assert report["ranking"][0]["model"]["ndcg"]["value"] == pytest.approx(np.mean(gains), abs=1e-6)
    assert report["ratings"][0]["model"]["mae"]["value"] == pytest.approx(np.mean(np.abs(errors)), abs=1e-3)
    assert report["seen_in_training"] == 0


def test_evaluate_names_what_is_wrong_with_its_input(shop, tmp_path):
    assert "give either test files" in shop.attempt("evaluate").stderr
    elsewhere = write_events(tmp_path / "test.jsonl", [event("u0", "music", "m1")])
    with pytest.raises(CrossrecError, match="this version's domains: books, films"):
        cli(settings_of(shop), "evaluate", elsewhere)


def test_a_protocol_scores_a_configuration(shop):
    options = ("--protocol", "ten-fold", "--folds", 2, "--isgd", "svd,width=8", "--json")
    rows = json.loads(cli(settings_of(shop), "evaluate", *options)[0])["tables"]["ratings"]["rows"]
    assert all(row["training MSE"] < row["MSE"] < 1 for row in rows)


def test_studies_are_listed_and_write_to_a_folder(shop, tmp_path):
    assert "sensitivity" in cli(settings_of(shop), "study", "--list")[0]
    with pytest.raises(CrossrecError, match="name one of the studies"):
        cli(settings_of(shop), "study", "nothing")
    assert "laplace" in shop.run("study", "priors", "--seeds", 2, "--etl", "epochs=1,width=8", "--out", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"priors.md", "priors.json", "priors-ranking.png"}


def test_neighbours_share_their_taste(shop):
    items = lines(shop.run("export", "neighbors", "--of", "items", "-k", 2))
    users = exported(settings_of(shop), "neighbors", "--of", "users", "-k", 2)
    assert (len(items), [row["rank"] for row in users]) == (2 * 180, [1, 2] * 300)
    assert np.mean([row["item_id"][:3] == row["neighbor_item_id"][:3] for row in items]) > 0.95
    assert all((int(row["user_id"][1:]) - int(row["neighbor_user_id"][1:])) % 3 == 0 for row in users)


def test_the_shards_of_an_export_make_up_the_whole(shop):
    whole = lines(shop.run("export", "recommendations", "-k", 2))
    shards = [exported(settings_of(shop), "recommendations", "-k", 2, "--shard", n) for n in ("1/2", "2/2")]
    assert sorted(shards[0] + shards[1], key=str) == sorted(whole, key=str)
    assert min(map(len, shards)) > len(whole) / 3
    assert "1/4, 2/4" in shop.attempt("export", "recommendations", "--shard", "0/2").stderr
