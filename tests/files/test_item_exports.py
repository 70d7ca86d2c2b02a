"""What catalog exports mean by their rows."""

import json
from pathlib import Path

import pytest

from crossrec.errors import InvalidInputError
from tests.support.api import cli
from tests.support.files import read_items
from tests.support.processes import Installation


def field(name, content, **options):
    return [item.get(name) for item in read_items(content, **options).values()]


def table(names, *rows):
    return f"sku\t{names}\n" + "".join(f"i{n}\t{row}\n" for n, row in enumerate(rows))


@pytest.mark.parametrize(
    ("names", "rows", "available"),
    [
        ("stock", ("0", "12", "-1", ""), [False, True, False, None]),
        ("availability", ("PreOrder", "back order", "https://schema.org/OutOfStock"), [True, True, False]),
        ("IsHidden", ("true", "false"), [False, True]),
        ("status\tqty", ("draft\t3", "active\t3", "active\t0"), [False, True, False]),
        ("stock status\tstock", ("onbackorder\t0", "outofstock\t4"), [True, False]),
        ("qty\tinventory policy", ("0\tcontinue", "0\tdeny"), [True, False]),
        ("qty\tVariant Inventory Tracker", ("0\t", "0\tshopify"), [True, False]),
        ("published\tstatus", ("1999\tReleased", "2004\tRumored"), [None, None]),
    ],
)
def test_stock_and_flags_decide_what_is_available(names, rows, available):
    assert field("available", table(names, *rows)) == available


def test_an_unknown_flag_is_a_bad_row():
    with pytest.raises(InvalidInputError, match=r"line 4: status: 'soon' is neither.*--columns status="):
        read_items(table("status", "active", "draft", "soon"))


@pytest.mark.parametrize(
    ("name", "cell", "options", "categories"),
    [
        ("tags", "Mugs, Home & Garden", {}, ["Mugs", "Home & Garden"]),
        ("categories", r"A > B\, C, D", {}, ["A > B, C", "D"]),
        ("category", "Clothing, Shoes & Bags > Men", {}, ["Clothing, Shoes & Bags > Men"]),
        ("genre", "Crime,Drama", {}, ["Crime", "Drama"]),
        ("genres", "Crime, true|Drama", {}, ["Crime, true", "Drama"]),
        ("tags", "Pots &amp; Pans; Gifts", {}, ["Pots & Pans", "Gifts"]),
        ("class:token_seq", "Crime Drama", {}, ["Crime", "Drama"]),
        ("genres", "['Crime, true', \"Kid's\"]", {}, ["Crime, true", "Kid's"]),
        ("tags", "a, b/c", {"category_separator": "/"}, ["a, b", "c"]),
        ("tags", "a, b", {"category_separator": "none"}, ["a, b"]),
        ("tags", "a b", {"category_separator": "space"}, ["a", "b"]),
    ],
)
def test_categories_are_divided_as_the_column_shows_or_as_told(name, cell, options, categories):
    assert field("categories", table(name, cell), **options) == [categories]


VARIANTS = """sku,title,tags,published,stock,Variant Price
a,Mug,x,true,0,5
b,Cup,,false,,2
a,Becher,y,,3,6
b,,,,9,
a,,,,0,7
"""


def test_an_items_rows_make_one_item():
    mug, cup = read_items(VARIANTS).values()
    assert (mug["title"], mug["categories"], mug["attributes"]) == ("Mug", ["x", "y"], {"stock": 3, "price": 5})
    assert (mug["available"], cup["available"]) == (True, False)


def test_rows_that_differ_are_told_of(settings):
    Path("input").write_text(VARIANTS)
    out, warnings = cli(settings, "import", "items", "input", "--domain", "gifts", "--json")
    assert json.loads(out)["differing_rows"] == {"title": 1, "price": 1, "stock": 1, "available": 1}
    assert "several rows that differ" in warnings


def test_an_order_log_gives_titles_and_prices_and_nothing_of_its_customers():
    content = """Invoice,StockCode,Description,Quantity,UnitPrice,Customer Name
        1,a,damaged,-3,0,
        2,a,TEA TRAY,1,2.5,A customer
        3,a,TEA TRAY,0,2.5,A customer
    """
    assert read_items(content) == {
        "a": {"domain": "books", "item_id": "a", "title": "TEA TRAY", "attributes": {"price": 2.5}}
    }


@pytest.mark.parametrize(
    "content",
    [
        "Customer ID,SKU,Quantity,Price,Product Name,City\nann,a,0,2.5,Tray,Bonn\n",
        "user_id,item_id,quantity,price,title,city\nann,a,0,2.5,Tray,Bonn\nbob,a,0,2.5,Tray,Ulm\n",
        "Name,Email,Financial Status,Lineitem name,Lineitem price,Lineitem sku,Billing City\n"
        "#1,ann@example.com,paid,Tray,2.5,a,Bonn\n",
        "Order ID,Name,SKU,Description,Price,Comment\n1,Ann,a,Tray,2.5,Ring twice\n2,Bob,a,Tray,2.5,\n",
    ],
    ids=["a customer", "several users", "Shopify", "a customer's name"],
)
def test_an_order_log_is_known_in_any_shape(content):
    assert read_items(content) == {
        "a": {"domain": "books", "item_id": "a", "title": "Tray", "attributes": {"price": 2.5}}
    }


def test_an_order_log_in_another_language_is_known_by_its_dates():
    rows = ("Datum;Kunde;Artikel;Preis", "1.3.2024;Ann;a;2,50", "1.3.2024;Ann;b;1,00", "2.3.2024;Bob;a;2,50")
    items = read_items("\n".join(rows), columns="item_id=Artikel,attributes.price=Preis")
    assert [item["attributes"] for item in items.values()] == [{"price": 2.5}, {"price": 1}]


@pytest.mark.parametrize(
    "content",
    [
        "sku,color,added\na,red,2024-03-01\na,red,2024-03-02\nb,red,2024-03-02\n",
        "sku,color,updated\na,red,2024-03-01\nb,red,2024-03-01\na,red,2024-03-02\n",
        "sku,color,date,qty\na,red,2024-03-01,1\nb,red,2024-03-01,1\na,red,2024-03-02,1\n",
    ],
    ids=["variants", "changes", "warehouses"],
)
def test_a_catalog_with_several_dates_for_an_item_keeps_its_attributes(content):
    assert read_items(content)["a"]["attributes"]["color"] == "red"


def test_a_catalog_with_sellers_keeps_its_stock_and_shows_a_seller_only_on_request():
    content = "sku,user_id,qty,color\na,ann,0,red\na,ann,0,red\nb,bob,3,blue\n"
    assert field("available", content) == [False, True]
    assert read_items(content)["b"]["attributes"] == {"qty": 3, "color": "blue"}
    assert read_items(content, columns="attributes.seller=user_id")["b"]["attributes"]["seller"] == "bob"


def test_the_column_of_ids_cannot_be_left_unread():
    with pytest.raises(InvalidInputError, match="item_id needs a column"):
        read_items("sku,name\na,Mug\n", columns="item_id=")


def test_a_nested_value_is_read_when_it_is_named():
    content = json.dumps({"id": "a", "offer": {"amount": 4}, "brand": {"name": "Elm"}})
    assert read_items(content, columns="attributes.price=offer.amount")["a"]["attributes"] == {"price": 4}


def test_a_dry_run_shows_the_columns_even_when_a_row_is_bad(tmp_path):
    Path("input").write_text("Article,Name,In stock\na,Mug,perhaps\n")
    options = ("--domain", "gifts", "--columns", "item_id=Article", "--dry-run")
    done = Installation(tmp_path / "home").attempt("import", "items", tmp_path / "input", *options)
    assert (done.returncode, "title from 'Name'" in done.stdout, "line 2: available" in done.stderr) == (1, True, True)
