"""The same two events, as people's files have them."""

import csv
import gzip
import io
import json
import zipfile
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossrec import clock
from crossrec.errors import InvalidInputError
from crossrec.schemas import Event
from tests.support.files import read_events as read

T1, T2 = 1_709_287_200, 1_710_892_800  # 2024-03-01 10:00 and 2024-03-20 00:00, UTC
EXPECTED = [("007", "é1", 4.5, T1), ("NA", "7", 2.0, T2)]
HEADER, ROWS = "user_id,item_id,rating,timestamp\n", f"007,é1,4.5,{T1}\nNA,7,2,{T2}\n"
CLEAN = HEADER + ROWS


def with_times(first, second):
    return f'{HEADER}007,é1,4.5,"{first}"\nNA,7,2,"{second}"\n'


def json_lines(*names, factor=1, **others):
    return "".join(
        json.dumps(others | dict(zip(names, (*row[:3], row[3] * factor), strict=True))) + "\n" for row in EXPECTED
    )


def xlsx(*sheets):
    """The least that a spreadsheet needs. A string is a text cell and a number a number cell."""
    buffer, space = io.BytesIO(), "http://schemas.openxmlformats.org"
    relations = f"{space}/officeDocument/2006/relationships"
    with zipfile.ZipFile(buffer, "w") as book:
        numbers = range(1, len(sheets) + 1)
        listed = "".join(f'<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{relations}"><sheets>{listed}</sheets></workbook>')
        links = "".join(
            f'<Relationship Id="r{n}" Type="{relations}/worksheet" Target="worksheets/{n}.xml"/>' for n in numbers
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        book.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="r" Type="{relations}/officeDocument" '
            'Target="xl/workbook.xml"/></Relationships>',
        )
        for n, rows in enumerate(sheets, 1):
            cells = (
                "".join(
                    f'<c t="inlineStr"><is><t>{v}</t></is></c>' if isinstance(v, str) else f"<c><v>{v}</v></c>"
                    for v in row
                )
                for row in rows
            )
            book.writestr(
                f"xl/worksheets/{n}.xml",
                f"<worksheet><sheetData>{''.join(f'<row>{row}</row>' for row in cells)}</sheetData></worksheet>",
            )
    return buffer.getvalue()


SHEET = [["Orders"], [], HEADER.strip().split(","), EXPECTED[0], ["NA", 7, 2, T2]]

READABLE = {
    "clean": (CLEAN, {}),
    "gzip": (gzip.compress(CLEAN.encode()), {}),
    "BOM and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "semicolons and decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "padding": (CLEAN.replace(",", " , "), {}),
    "title and empty rows": ("Orders, March\n\n" + CLEAN.replace("\n", "\n,,,\n\n"), {}),
    "a row of totals": (CLEAN + "Total,,6.5,\n", {}),
    "joined files": (CLEAN.replace("NA,", HEADER + "NA,"), {}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-16": (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
    "shop names": ("Customer ID,SKU,Stars,Order Date\n" + ROWS, {}),
    "mapped names": ("Kunde,Artikel,rating,time\n" + ROWS, {"columns": "user_id=Kunde,item_id=Artikel"}),
    "listed columns": (
        ROWS.replace(",", ",x,", 1).replace("NA,", "NA,x,"),
        {"columns": "user_id,_,item_id,rating,timestamp"},
    ),
    "u.data": (ROWS.replace(",", "\t"), {"format": "movielens"}),
    "ratings.dat": (ROWS.replace(",", "::"), {"format": "movielens"}),
    "ratings.csv": ("userId,movieId,rating,timestamp\n" + ROWS, {}),
    "ratings.csv with its format": ("userId,movieId,rating,timestamp\n" + ROWS, {"format": "movielens"}),
    "Amazon 2014": (ROWS, {"format": "amazon-2014"}),
    "Amazon 2018": (f"é1,007,4.5,{T1}\n7,NA,2,{T2}\n", {"format": "amazon-2018"}),
    "Amazon 2023": (json_lines("user_id", "parent_asin", "rating", "timestamp", factor=1000, asin="variant"), {}),
    "Amazon reviews": (
        json_lines("reviewerID", "asin", "overall", "unixReviewTime", reviewTime="03 1, 2024", helpful=[0, 1]),
        {},
    ),
    "Fine Food": (f'Id,ProductId,UserId,Score,Time,Text\n1,é1,007,4.5,{T1},"a, ""b""\nc"\n2,7,NA,2,{T2},12" pie\n', {}),
    "RecBole": (
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\n" + ROWS.replace(",", "\t").replace("\n", ".0\n"),
        {},
    ),
    "JSON array": ("[\n" + json_lines("user", "item", "rating", "ts").replace("\n", ",", 1) + "]", {}),
    "xlsx": (xlsx([["Notes"]], SHEET), {}),
    "one of two sheets": (xlsx(SHEET, SHEET), {"sheet": "S2"}),
    "offsets": (with_times("2024-03-01T12:00+02:00", "2024-03-20"), {}),
    "day first": (with_times("01.03.2024 10:00", "20.03.2024"), {}),
    "month first": (with_times("3/1/24 10:00 AM", "3/20/24 12:00 AM"), {}),
    "month names": (with_times("Mar 1, 2024 10:00", "20-Mar-2024"), {}),
    "compact": (with_times("20240301100000", "20240320"), {}),
    "a pattern": (with_times("10h 1/3 2024", "00h 20/3 2024"), {"time_format": "%Hh %d/%m %Y"}),
    "day numbers": (with_times("45352.41666667", "45371"), {"time_format": "excel"}),
    "date and time apart": ("user,item,rating,date,time\n007,é1,4.5,2024-03-01,10:00\nNA,7,2,2024-03-20,\n", {}),
}


@pytest.mark.parametrize(("content", "options"), READABLE.values(), ids=READABLE)
def test_a_file_as_people_save_it_gives_the_same_events(content, options):
    assert read(content, **options) == EXPECTED


def test_parquet_keeps_whole_numbers_whole():
    duckdb.sql(
        "COPY (SELECT 7::DOUBLE AS userId, '007' AS sku, 4.5::FLOAT AS rating, "
        f"to_timestamp({T1}) AS ts) TO 'e.parquet'"
    )
    assert read(Path("e.parquet").read_bytes()) == [("7", "007", 4.5, T1)]


@pytest.mark.parametrize(
    "content",
    [
        f"EVENT_VALUE,TIMESTAMP,ITEM_ID,EVENT_TYPE,USER_ID\n19.99,{T1},i,Purchase,u\n",
        '{"FeedbackType":"Purchase","UserId":"u","ItemId":"i","Timestamp":"2024-03-01T10:00:00Z"}',
    ],
    ids=["Personalize", "Gorse"],
)
def test_types_are_read_and_a_price_is_no_rating(content):
    assert read(content, "user_id, item_id, type, rating, occurred_at / 1e6") == [("u", "i", "purchase", None, T1)]


REFUSED = {
    "no header": (ROWS, {}, r"(?s)007,é1,4.5.*--columns.*--format"),
    "empty": ("", {}, "empty"),
    "another encoding": (CLEAN.encode("cp1252"), {}, "--encoding"),
    "no domain": (CLEAN, {"domain": None}, "--domain"),
    "another domain": ("user,item,domain\nu,i,films\n", {}, "line 2: the domain column differs"),
    "a header against the format": (CLEAN, {"format": "amazon-2018"}, "contradicts"),
    "twin columns": ("user_id,UserId,item\n1,2,3\n", {}, "could each be user_id"),
    "day or month": (with_times("01/03/2024", "02/03/2024"), {}, "--time-format dmy or mdy"),
    "day and month": (with_times("13/03/2024", "03/13/2024"), {}, "has the day first"),
    "day numbers": (with_times("45352", "45371"), {}, "--time-format excel"),
    "day numbers under another name": ("user,item,Bought on\nu,i,45352\n", {}, "--time-format excel"),
    "a rounded time": (with_times("1.71E+09", T2), {}, "line 2: the timestamp"),
    "a bad rating": (f'Title\n\n{HEADER}"a\nb",i,1,1\n\nu,i,five,1\n', {}, "line 7: the rating 'five'"),
    "NaN": (CLEAN + "u,i,NaN,1\n", {}, "line 4: the rating 'NaN'"),
    "off every scale": (CLEAN + "u,i,-1,1\n", {}, "line 4: the rating -1 is outside"),
    "no item": (CLEAN + "u,,1,1\n", {}, "line 4: item_id is empty"),
    "an unquoted comma": (CLEAN + "u,i,4,5,1\n", {}, "line 4: the row has more than 4 fields"),
    "a footer": (CLEAN + "2 rows\n", {}, "line 4: the row has no delimiter"),
    "a long id": (CLEAN + "u" * 257 + ",i,1,1\n", {}, "line 4: user_id is longer"),
    "NUL": (CLEAN + "u\0v,i,1,1\n", {}, "line 4: user_id holds a NUL"),
    "an open quote": (CLEAN + '"u,i,1,1\nv,j,1,1\n', {}, "(?i)line:? 4"),
    "a reused id": ("user,item,event_id\nu,a,e\nu,b,e\n", {}, "line 3: an earlier row has this event_id"),
    "broken JSON": (
        '{"user":"u","item":"i"}\n\n{"user":"u",\n{"user":"v","item":"i"}\n',
        {},
        "line 3: not a JSON object",
    ),
    "a list for an id": ('{"user":["u"],"item":"i"}\n', {}, "line 1: user_id cannot be"),
    "two sheets": (xlsx(SHEET, SHEET), {}, "--sheet"),
    "a bad cell": (xlsx([*SHEET, ["u", "i", "five"]]), {}, "row 6: the rating"),
    "a rounded id": (xlsx([["user", "item"], [1234567890123450000, "i"]]), {}, "row 2: the user_id .* loses digits"),
    "a cut gzip": (gzip.compress(CLEAN.encode())[:-12], {}, "cannot be read"),
    "a cut Parquet file": (b"PAR1 and no more", {}, "cannot be read"),
}


@pytest.mark.parametrize(("content", "options", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_or_ambiguous_file_is_refused_with_the_cause(content, options, message):
    with pytest.raises(InvalidInputError, match=message):
        read(content, **options)


texts = st.text(
    st.characters(codec="utf-8", exclude_categories=["Cc", "Zs"]) | st.sampled_from(',;"|\t\n'), min_size=1, max_size=6
)
moments = st.integers(clock.EARLIEST // 10**6, clock.LATEST // 10**6 - 1).map(
    lambda seconds: clock.to_datetime(seconds * 10**6)
)
times = moments.map(lambda moment: moment.isoformat()) | st.integers(10**5, 10**9) | st.integers(10**11, 10**12)


@given(st.lists(st.tuples(texts, texts, st.sampled_from(["Buy", "ΟΔΟΣ"]), times), min_size=1), st.sampled_from(",;\t"))
def test_a_file_gives_the_events_that_a_request_would(rows, delimiter):
    names, content = ("user_id", "item_id", "type", "timestamp"), io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([names, *rows])
    events = [Event(domain="books", **dict(zip(names, row, strict=True))) for row in rows]
    expected = [(each.user_id, each.item_id, each.type, clock.from_datetime(each.timestamp)) for each in events]
    assert read(content.getvalue(), "user_id, item_id, type, occurred_at", time_format="epoch") == expected


def order_lines(*prices):
    return "user;item;Invoice;Qty;Unit Price\n" + "".join(f"u;i;A1;-2;{price}\n" for price in prices)


@pytest.mark.parametrize(
    "prices",
    [
        ("1234.5", "3"),
        ("1234,50", "3"),
        ("$1,234.50", "$3"),
        ("1.234,50 €", "3,00 €"),
        ("CHF 1'234.50", "3 CHF"),
        ("1 234,5", "3"),
    ],
)
def test_order_lines_are_read_as_shops_write_them(prices):
    rows = read(order_lines(*prices, "n/a"), "order_id, type, quantity, price")
    assert rows == [("A1", "return", 2, price) for price in (1234.5, 3, None)]


@pytest.mark.parametrize(
    ("prices", "cause"),
    [
        (("1,234", "3"), "decimals or thousands"),
        (("1,5", "2.5"), "decimal comma"),
        (("free",), "line 2: the price 'free'"),
    ],
)
def test_a_price_that_cannot_be_read_for_certain_is_refused(prices, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(order_lines(*prices))
