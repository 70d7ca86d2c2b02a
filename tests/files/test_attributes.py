"""Attributes from files of items, and back."""

import json
from pathlib import Path

import pytest

from crossrec.errors import InvalidInputError
from tests.support.api import cli, exported

SHEET = """SKU;Name;Price;Brand;Image URL;Regions;On sale;Size;EAN;Notes;Empty
a;Mug;1.299,50 €;Elm;https://example.com/a.png;de|fr;yes;38;4006381333931;{long};
b;Cup;7,00 €;=007;;de;No;XL;4006381333932;;
c;Jug;N/A;;;;;;;;
;;;;https://example.com/c2.png;;;;;;
""".format(long="x" * 2_001)
EXPECTED = [
    {
        "price": 1299.5,
        "brand": "Elm",
        "image_url": "https://example.com/a.png",
        "regions": ["de", "fr"],
        "on_sale": True,
        "size": "38",
        "ean": "4006381333931",
    },
    {"price": 7, "brand": "=007", "regions": ["de"], "on_sale": False, "size": "XL", "ean": "4006381333932"},
    {},
]


def imported(settings, name, content, *options):
    Path(name).write_text(content, encoding="utf-8")
    cli(settings, "import", "items", name, "--domain", "gifts", *options)
    return [each["attributes"] for each in exported(settings, "items")]


def test_other_columns_become_typed_attributes_and_survive_every_export(settings):
    assert imported(settings, "items.csv", SHEET) == EXPECTED
    for name in ("out.csv", "out.parquet", "out.jsonl"):
        cli(settings, "export", "items", "--out", name)
        cli(settings, "delete", "domain", "gifts")
        cli(settings, "import", "items", name)
        assert [each["attributes"] for each in exported(settings, "items")] == EXPECTED


def test_a_later_file_is_read_by_the_stored_types_and_can_be_undone(settings):
    imported(settings, "items.csv", SHEET)
    later = imported(settings, "later.csv", "sku,size,regions,stock\nc,40,at,3\n")
    assert later[2] == {"size": "40", "regions": ["at"], "stock": 3}
    with pytest.raises(InvalidInputError, match="line 2: price is a number, and 'ask' is not"):
        imported(settings, "bad.csv", "sku,price\na,ask\n")
    cli(settings, "import", "undo", 2)
    assert imported(settings, "last.csv", "sku,stock\nc,few\n") == [*EXPECTED[:2], {"stock": "few"}]


def test_columns_can_be_renamed_and_left_out(settings):
    content = "sku,Preis,cost,description\na,5,2,Long\n"
    assert imported(settings, "a.csv", content, "--columns", "attributes=") == [{}]
    columns = "attributes.price=Preis,attributes.cost=,description="
    assert imported(settings, "a.csv", content, "--columns", columns) == [{"price": 5}]


def test_json_fields_become_attributes_unless_they_are_nested(settings):
    row = {"id": "a", "imageUrl": "u", "tags2": ["x"], "sale": True, "rank": {"all": 1}, "attributes": {"zip": "123"}}
    assert imported(settings, "a.jsonl", json.dumps(row)) == [
        {"zip": "123", "imageUrl": "u", "tags2": ["x"], "sale": True}
    ]
