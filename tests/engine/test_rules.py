"""Filters, boosts, pins and caps on trained models, beside ranking the whole catalog and applying them by hand."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossrec.data.item_features import ItemGroup
from crossrec.data.words import ItemText
from crossrec.engine.controls import Boost, Pin
from crossrec.engine.filters import read_filter
from tests.support.storefront import IDS, Front, at_the_end

TYPES = {"price": "number", "brand": "text"}
ATTRIBUTES = {item_id: {"price": n * 37 % 480, "brand": f"brand-{n // 30}"} for n, item_id in enumerate(IDS)}


@pytest.fixture(scope="module", params=["reranker", "blend", "popular"])
def front(request, gift_checkpoint, gift_log):
    model = gift_checkpoint.model
    rankers = {
        "reranker": model.rankers,
        "blend": {"gifts": replace(model.rankers["gifts"], reranker=None)},
        "popular": {},
    }
    engine = Front.of(replace(model, rankers=rankers[request.param]), gift_log).engine
    return Front(engine.with_attributes("gifts", ATTRIBUTES, TYPES))


def where(text):
    return read_filter(text, [TYPES])


def whole_ranking(front, seen, **controls):
    ranked = front.engine.rerank("gifts", front.history(seen), IDS, at_the_end(**controls))[0]
    return {
        key: score for key, score in zip(front.ids(ranked), ranked.of_user(0)[1].tolist(), strict=True) if key != seen
    }


@given(
    seen=st.sampled_from(IDS),
    below=st.sampled_from([0, 1, 4, 30, 480]),
    cap=st.sampled_from([1, 2, 99]),
    k=st.integers(1, 25),
)
def test_a_list_is_the_best_that_the_filter_and_the_caps_allow(front, seen, below, cap, k):
    used, expected = Counter(), []
    for key in whole_ranking(front, seen):
        if ATTRIBUTES[key]["price"] < below and used[ATTRIBUTES[key]["brand"]] < cap:
            used[ATTRIBUTES[key]["brand"]] += 1
            expected.append(key)
    listed = front.recommend(seen, k=k, filter=where(f"price < {below}"), max_per={"brand": cap})
    assert len(listed) == len(expected[:k])
    assert max(Counter(ATTRIBUTES[key]["brand"] for key in listed).values(), default=0) <= cap
    is_exact = not (front.gifts.ranker and front.gifts.ranker.reranker) or below < 480
    assert listed == expected[:k] if is_exact else listed[0] == expected[0]


@pytest.mark.parametrize("factors", [(1_000, 1), (3, 0.2), (0.001, 0.01)])
def test_top_k_finds_the_boosted_items_that_reranking_everything_does(front, factors):
    boosts = [
        Boost(where(text), factor) for text, factor in zip(("brand = 'brand-9'", "price > 20"), factors, strict=True)
    ]
    shares = [
        np.isin(front.recommend(seen, boosts=boosts), list(whole_ranking(front, seen, boosts=boosts))[:10]).mean()
        for seen in IDS[::60]
    ]
    assert np.mean(shares) >= 0.95


def test_a_boost_multiplies_the_odds_of_its_items_alone(front):
    plain, twice, four_times = (
        whole_ranking(front, "mug-3", boosts=[Boost(where("price < 240"), f)]) for f in (1, 2, 4)
    )
    for key in IDS[100:120]:
        if ATTRIBUTES[key]["price"] >= 240:
            assert plain[key] == twice[key]
        elif not front.gifts.ranker:
            assert twice[key] == pytest.approx(2 * plain[key])
        else:
            step = np.log(2) if front.gifts.ranker.reranker else four_times[key] - twice[key]
            assert 0 < twice[key] - plain[key] == pytest.approx(step, rel=1e-3)


def test_pins_take_their_places_unless_they_may_not_be_shown(front):
    front = Front(front.engine.with_items("gifts", [ItemGroup((), False, ["kite-2"])]))
    pins = [Pin(key, n + 1) for n, key in enumerate(["kite-2", "kite-1", "nothing", "mug-3", "clock-0", "vase-1"])]
    controls = {"filter": where("price > 0"), "k": 6}
    rest = [key for key in front.recommend("mug-3", **controls) if key not in ("kite-1", "vase-1")]
    assert front.recommend("mug-3", pins=pins, **controls) == [rest[0], "kite-1", *rest[1:4], "vase-1"]
    assert front.recommend("mug-3", pins=pins[1:2], filter=where("item_id = 'kite-1'")) == ["kite-1"]


def test_all_the_controls_hold_together_and_a_batch_gets_what_each_user_does(front):
    engine = front.engine.with_items("gifts", [ItemGroup((), True, ["new-1", "new-2"])])
    front = Front(engine.with_attributes("gifts", {key: {"brand": "fresh"} for key in ("new-1", "new-2")}, TYPES))
    controls = at_the_end(k=8, pins=[Pin("mug-9", 3)], max_per={"brand": 1}, new_items=2, diversity=0.5)
    history = front.history("mug-3")
    listed = front.ids(front.engine.recommend("gifts", history, controls))
    assert (len(listed), listed[2], sum(key.startswith("new") for key in listed)) == (8, "mug-9", 1)
    assert len({ATTRIBUTES.get(key, {}).get("brand") for key in listed}) == 8
    batch = front.engine.recommend("gifts", history.of_users(np.zeros(3, int)), controls)
    assert front.gifts.ids(batch.of_user(2)[0]) == listed


def test_a_change_of_price_or_stock_leaves_the_tables_of_new_items_alone(front):
    engine = front.engine.with_items("gifts", [ItemGroup((), True, ["new"])])
    engine = engine.with_texts("gifts", {"new": ItemText("red mug")})
    tables = engine.catalog["gifts"].new_items, engine.catalog.new_words
    later = engine.with_items("gifts", [ItemGroup((), False, ["new"])]).with_texts(
        "gifts", {"new": ItemText("red mug")}
    )
    later = later.with_attributes("gifts", {"new": {"price": 3}}, TYPES)
    assert later.catalog["gifts"].new_items is tables[0]
    assert later.catalog.new_words is tables[1]
    assert later.with_texts("gifts", {"new": ItemText("blue kite")}).catalog.new_words is not tables[1]
