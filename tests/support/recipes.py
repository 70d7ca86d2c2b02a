"""docs/recipes.md, run as it stands against the demo shop."""

import csv
import re
import shlex
from pathlib import Path

from tests.support.api import cli

RECIPES = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", RECIPES, re.DOTALL)


def ids(ranking):
    return [item.item_id for item in ranking.items]


def check_recipes(url, key, settings):
    names = {"url": url, "key": key}
    exec("\n".join(blocks("python")), names)
    names["shop"].close()
    home = names["home"].items
    assert (len(home), len({item.domain for item in home}) > 1, home[0].attributes.keys()) == (
        12,
        True,
        {"price", "brand"},
    )
    assert [item.attributes["price"] <= 20 for item in names["alternatives"].items] == [True] * 6
    assert [item.attributes["price"] < 15 for item in names["add_ons"].items] == [True] * 4
    assert "b12" in ids(names["again"])
    assert len({*ids(names["first_page"]), *ids(names["second_page"])}) > 40
    assert sorted(ids(names["hits"])) == ["b51", "b52", "b53", "b54"]
    assert (names["signed_in"].strategy, ids(names["signed_in"])) == ("personalized", ids(names["as_guest"]))
    assert ids(names["launch"])[1] == "b-new"

    Path("subscribers.csv").write_text("user_id\nuser-7\nuser-8\n")
    for command in blocks("sh")[0].splitlines():
        cli(settings, *shlex.split(command)[1:])
    rows = [row for week in (1, 2) for row in csv.DictReader(Path(f"week-{week}.csv").read_text().splitlines())]
    assert len({(row["user_id"], row["item_id"]) for row in rows}) == 48
