"""However a file's writer treated quotes, every row is read, and none is mixed with another."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossrec.errors import InvalidInputError
from tests.support.files import read_events, read_items

STRAY = [["a", '"Hello', "1"], ["b", "Plain", "2"], ["c", 'Mix 12"', "3"], ["d", '"odd" one', "4"]]


def titles(content, **options):
    return [(item_id, item["title"]) for item_id, item in read_items(content, **options).items()]


def joined(rows, delimiter):
    return "".join(delimiter.join(row) + "\n" for row in [["sku", "title", "rank"], *rows])


@pytest.mark.parametrize("delimiter", "\t|")
def test_quotes_that_are_only_text_swallow_no_row(delimiter):
    assert titles(joined(STRAY, delimiter)) == [(sku, title) for sku, title, _ in STRAY]


@pytest.mark.parametrize("delimiter", ",;")
def test_where_quoting_is_the_custom_such_quotes_are_asked_about(delimiter):
    content = joined(STRAY[:3], delimiter)
    with pytest.raises(InvalidInputError, match=r"line 2: a quoted cell runs over 3 lines.*--quotes none"):
        titles(content)
    assert titles(content, quotes="none") == [(sku, title) for sku, title, _ in STRAY[:3]]
    assert len(titles(content, quotes="standard")) == 1


def test_a_stray_quote_in_the_first_row_of_a_file_with_no_header():
    assert read_events('u\ta\t"x\t1\nv\tb\ty\t2\n', "user_id, item_id", columns="user_id,item_id,_,_") == [
        ("u", "a"),
        ("v", "b"),
    ]


@pytest.mark.parametrize(
    ("cell", "title"),
    [
        (r'"A \"Fine\" Day"', 'A "Fine" Day'),
        (r'"12\""', '12"'),
        ('"Two\\"\nlines"', 'Two"\nlines'),
        (r'"C:\dir\"', "C:\\dir\\"),
        ('"A "Fine" Day"', 'A "Fine" Day'),
        ('"A "Fine" Day; or not"', 'A "Fine" Day; or not'),
        ('"Fine" day', '"Fine" day'),
        (' "Padded; both sides" ', "Padded; both sides"),
        ('"Red; blue\nor green; pink; grey"', "Red; blue\nor green; pink; grey"),
    ],
)
def test_each_way_to_put_a_quote_in_a_cell_is_understood(cell, title):
    content = joined([['"a"', cell, '"1"'], ['"b"', '"Next"', '"2"']], ";")
    assert titles(content) == [("a", title), ("b", "Next")]


def test_a_file_that_is_cut_inside_a_quoted_cell_is_refused_with_its_line():
    with pytest.raises(InvalidInputError, match="line 3: a cell begins with a quote that is not closed"):
        titles('sku,title\na,One\nb,"Two, and')


@given(st.lists(st.text('ab"\\ ,', min_size=1, max_size=5).filter(lambda each: each == each.strip()), min_size=1))
def test_a_tab_separated_file_keeps_its_rows_with_or_without_quoting(cells):
    rows, quoted = [[f"i{n:03}", cell, str(n)] for n, cell in enumerate(cells)], io.StringIO()
    csv.writer(quoted, delimiter="\t").writerows([["sku", "title", "rank"], *rows])
    assert titles(quoted.getvalue()) == [(sku, title) for sku, title, _ in rows]
    bare = read_items(joined(rows, "\t"))
    assert [(sku, item["attributes"]["rank"]) for sku, item in bare.items()] == [(row[0], int(row[2])) for row in rows]
