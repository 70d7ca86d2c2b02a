"""The names that shops and their tools give to the columns of each kind of file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

ATTRIBUTE = "attributes."  # before a name, it makes the field of that attribute

_ITEM_ID = "itemid productid parentasin asin sku movieid bookid articleid stockcode productcode item product isbn"
_GUEST_ID = "userpseudoid anonymousid"
_USER_ID = "userid customerid reviewerid visitorid clientid memberid accountid user customer uid customeremail email"


@dataclass(frozen=True)
class Layout:
    usual_names: Mapping[str, str]  # for each field, as `plain` gives them, the likeliest first
    required: tuple[str, ...]
    formats: Mapping[str, str]  # known files that have no header, as values for --columns
    exported: tuple[str, ...]  # how the header of our own export begins
    of_a_line: tuple[str, ...] = ()  # fields that are also found in `properties.sku` or `Lineitem sku`

    def is_export(self, header: Sequence[str]) -> bool:
        return set(header) >= set(self.exported)


EVENTS = Layout(
    {
        "user_id": f"{_USER_ID} {_GUEST_ID}",
        "guest_id": f"guestid {_GUEST_ID} visitorid cookieid sessionid",
        "item_id": _ITEM_ID,
        "domain": "domain",
        "type": "eventtype feedbacktype type event action eventname interactiontype",
        "rating": "rating overall stars starrating bookrating score",
        "timestamp": "timestamp eventtimestamp unixreviewtime eventtime datetime occurredat createdat "
        "eventdate orderdate invoicedate purchasedate reviewdate date time ts",
        "event_id": "eventid",
        "order_id": "orderid ordernumber orderno invoiceno invoicenumber invoiceid invoice transactionid basketid",
        "quantity": "quantity qty quantityordered qtyordered quantitypurchased itemquantity productquantity",
        "price": "unitprice price priceeach itemprice productprice",
        "status": "orderstatus financialstatus paymentstatus itemstatus linestatus status",
        "cancelled": "cancelledat canceledat iscancelled iscanceled cancelled canceled",
        "returned": "returnedat refundedat isreturned isrefunded returned refunded",
        "recommendation_id": "recommendationid",
        "received_at": "receivedat",
        "scale": "ratingscale",
    },
    ("user_id", "item_id"),
    {
        "movielens": "user_id,item_id,rating,timestamp",
        "amazon-2014": "user_id,item_id,rating,timestamp",
        "amazon-2018": "item_id,user_id,rating,timestamp",
    },
    ("user_id", "domain", "item_id", "type", "rating", "timestamp", "event_id", "received_at", "rating_scale"),
    ("item_id", "rating", "order_id", "quantity", "price"),
)

ITEMS = Layout(
    {
        "item_id": f"{_ITEM_ID} id",
        "domain": "domain",
        "title": "title name productname itemname producttitle movietitle booktitle",
        "categories": "categories category genres genre tags productcategory producttype googleproductcategory class",
        "description": "description productdescription bodyhtml longdescription shortdescription overview comment",
        "available": "available instock isinstock isavailable availability stockstatus active",
        "published": "published ispublished isactive visible isvisible enabled isenabled productonline",
        "status": "status productstatus",
        "hidden": "hidden ishidden disabled isdisabled deleted isdeleted discontinued archived outofstock soldout",
        "stock": "stock stockquantity stockqty stocklevel unitsinstock inventory inventoryquantity "
        "variantinventoryqty quantityavailable onhand qty quantity",
        "stock_tracked": "managestock trackinventory variantinventorytracker",
        "backorders": "backorders backordersallowed allowbackorders inventorypolicy variantinventorypolicy",
        "attributes": "attributes",
    },
    ("item_id",),
    {"movielens": "item_id,title,categories", "movielens-100k": "item_id,title" + ",_" * 22},
    ("domain", "item_id", "title", "categories", "available"),
    ("item_id", "title"),
)
ITEM_PRICE = "price unitprice variantprice regularprice priceeach itemprice productprice lineitemprice"

USERS = Layout({"user_id": f"{_USER_ID} id"}, ("user_id",), {}, ("user_id", "domain"))
LISTS = Layout(
    {name: EVENTS.usual_names[name] for name in ("user_id", "domain", "item_id")},
    ("user_id", "domain", "item_id"),
    {},
    ("user_id", "domain", "rank", "item_id"),
)

Places = dict[str, list[int]]  # for each field, its column; or a date's and a time's


def plain(name: str) -> str:
    """In lower case, with no spaces or punctuation."""
    return re.sub(r"[\W_]", "", without_type(name).casefold())


def words(name: str) -> set[str]:
    """`shipDate` and `Ship date` both give `ship` and `date`."""
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def without_type(name: str) -> str:
    """RecBole puts a column's type after a colon."""
    return re.sub(r":(token|float)(_seq)?\s*$", "", name)
