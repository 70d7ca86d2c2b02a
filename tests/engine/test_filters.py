"""Filters beside a slow, obviously right evaluator, on catalogs that change."""

import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossrec.data.item_features import ItemGroup
from crossrec.engine.domain_catalog import DomainCatalog
from crossrec.engine.filters import read_filter
from crossrec.errors import InvalidInputError
from crossrec.models.model import empty_model

TYPES = {"price": "number", "brand": "text", "on sale": "boolean", "regions": "list", "released": "text"}
SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
prices = st.sampled_from([-1, 0, 0.1, 19.99, 20, 2**53])
texts = st.sampled_from(["", "de", "DE", "O'Neil", "a AND b", "é", "木", "20"])
dates = st.sampled_from(["1950-01-01", "2026-12-31", "2027-01-01"])
ids = st.sampled_from("abcdefgh")
attributes = st.fixed_dictionaries(
    {},
    optional={
        "price": prices,
        "brand": texts,
        "on sale": st.booleans(),
        "regions": st.lists(texts, max_size=3),
        "released": dates | st.just("soon"),
    },
)
changes = st.dictionaries(ids, st.tuples(st.lists(texts, max_size=2, unique=True), attributes), min_size=1)


def literal(value):
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def compared(name, sign, value):
    def test(item):
        return item.get(name, "soon") != "soon" and SIGNS[sign](item[name], value)

    return f'"{name}" {sign} {literal(value)}', test


def one_of(name, values, negated):
    return (
        f"{name} {'not ' * negated}in ({', '.join(map(literal, values))})",
        lambda item: (item.get(name) in values) != negated,
    )


def in_list(name, value):
    return f"{literal(value)} IN {name}", lambda item: value in item.get(name, [])


def is_null(name):
    return f'"{name}" IS NULL', lambda item: item.get(name) in (None, [])


def joined(word, parts):
    combine = all if word == "AND" else any
    return f" {word} ".join(f"({text})" for text, _ in parts), lambda item: combine(test(item) for _, test in parts)


terms = st.one_of(
    st.builds(compared, st.just("price"), st.sampled_from(list(SIGNS)), prices),
    st.builds(compared, st.just("released"), st.sampled_from(list(SIGNS)), dates),
    st.builds(compared, st.just("brand"), st.just("="), texts),
    st.builds(compared, st.just("on sale"), st.just("="), st.booleans()),
    st.builds(one_of, st.just("brand"), st.lists(texts, min_size=1, max_size=7), st.booleans()),
    st.builds(one_of, st.just("price"), st.lists(prices, min_size=1, max_size=7), st.booleans()),
    st.builds(one_of, st.just("item_id"), st.lists(ids, min_size=1), st.booleans()),
    st.builds(in_list, st.sampled_from(["regions", "categories"]), texts),
    st.builds(is_null, st.sampled_from([*TYPES, "categories"])),
)
expressions = st.recursive(
    terms,
    lambda parts: (
        parts.map(lambda part: (f"NOT ({part[0]})", lambda item: not part[1](item)))
        | st.builds(joined, st.sampled_from(["AND", "OR"]), st.lists(parts, min_size=2, max_size=3))
    ),
    max_leaves=6,
)


def changed(catalog, change):
    groups = [ItemGroup(tuple(categories), True, [item_id]) for item_id, (categories, _) in change.items()]
    return catalog.with_items(groups).with_attributes({item_id: each for item_id, (_, each) in change.items()}, TYPES)


def matching(catalog, text):
    return set(catalog.ids(catalog.matching(read_filter(text, [TYPES])).positions))


@settings(max_examples=200)
@given(expressions, st.lists(changes, min_size=1, max_size=4))
def test_a_filter_admits_what_the_slow_evaluator_does_in_every_state_of_the_catalog(expression, history):
    (text, test), catalog, items, states = expression, DomainCatalog.of("gifts", empty_model()), {}, []
    for change in history:
        catalog = changed(catalog, change)
        items |= {key: each | {"categories": categories, "item_id": key} for key, (categories, each) in change.items()}
        states.append((catalog, {key for key, item in items.items() if test(item)}))
    for state, expected in (*states, states[0], states[-1]):
        assert matching(state, text) == expected


WORDS = "price brand regions AND or NOT IN IS NULL true 1 2e999 'de' '2027-13-01' é"
PIECES = [*"()'\",<>=!.-\\ \n", *WORDS.split()]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map(" ".join) | st.text(max_size=20))
def test_any_text_is_a_filter_or_a_mistake_with_a_place(text):
    catalog = changed(DomainCatalog.of("gifts", empty_model()), {"a": ([], {"price": 1})})
    try:
        found = matching(catalog, text) if text.strip() else set()
    except InvalidInputError as error:
        found = error.message
    assert found in (set(), {"a"}) or found.startswith(("at character", "at the end"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("price < 20 and not brand = 'O''Neil' or 'fr' in regions", "ac"),
        ("not price < 20 and brand is null", "d"),
        ("brand != 'Elm'", "bcd"),
        ("20 > price", "ab"),
        ("20 <> price", "abd"),
        ("regions IN ('de', 'at')", "ab"),
        ('"on sale"', "b"),
        ("domain = 'gifts' AND in_catalog", "abcd"),
    ],
)
def test_precedence_and_short_forms(text, expected):
    items = {
        "a": {"price": 5, "brand": "Elm", "regions": ["de"]},
        "b": {"price": 5, "brand": "O'Neil", "regions": ["at"], "on sale": True},
        "c": {"price": 20, "brand": "Ash", "regions": ["fr"], "on sale": False},
        "d": {},
    }
    catalog = changed(DomainCatalog.of("gifts", empty_model()), {key: ([], each) for key, each in items.items()})
    assert matching(catalog, text) == set(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("price <", "at the end: expected a value"),
        ("price < 20 AND colour = 'red'", "character 16 .*unknown attribute 'colour'; known attributes: brand"),
        ("price = '20'", "character 1 .*price is a number, not text"),
        ("'de' IN brand", "character 9 .*brand is text, not a list"),
        ("regions = 'de'", "test it with 'value' IN regions"),
        ("brand < 'M'", "character 9 .*needs a number, or a date"),
        ("brand = 'Elm", "character 9 .*never closed"),
        ('brand = "Elm"', "double quotes are for names"),
        ("brand = NULL", "write IS NULL"),
        ("price IN (1, 'a')", "character 14"),
        ("price < 1; DROP TABLE items", "character 10 .*cannot be read"),
        ("NOT " * 2_000 + "price < 1", "nested at most 20 deep"),
        (" OR ".join(["price < 1"] * 101), "at most 100 terms"),
        ("(" * 9_000, "at the end"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_with_its_place(text, message):
    with pytest.raises(InvalidInputError, match=message):
        read_filter(text, [TYPES])
