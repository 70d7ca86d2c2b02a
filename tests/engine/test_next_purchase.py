"""What the lists of a shop with order, trends, words, repeats and baskets hold."""

from dataclasses import replace

import numpy as np
import pytest

from crossrec import clock
from crossrec.data.item_features import ItemGroup
from crossrec.data.words import ItemText
from crossrec.engine.live_counts import LikeChanges
from tests.support.storefront import IDS, KINDS, Front, accessory, at_the_end, kind_of, sequel
from tests.support.timed_shops import DAY, END


@pytest.fixture(scope="module")
def front(gift_checkpoint, gift_log):
    return Front.of(gift_checkpoint.model, gift_log)


def launched(front, titles):
    engine = front.engine.with_items("gifts", [ItemGroup((), True, list(titles))])
    return Front(engine.with_texts("gifts", {item_id: ItemText(title) for item_id, title in titles.items()}))


def sold(front, item_id, buyers):
    items, times = front.engine.catalog.find(["gifts"], [item_id]).repeat(buyers), np.full(buyers, (END - 60) * 10**6)
    return Front(front.engine.counting(LikeChanges(items, np.ones(buyers, np.float32), times)))


def share_of(kind, item_ids):
    return np.mean([kind_of(each) == kind for each in item_ids])


def test_the_reranker_serves_and_the_report_says_what_it_and_each_model_add(gift_checkpoint):
    report = gift_checkpoint.provenance.report
    warm, gains = next(each for each in report.ranking if each.group == "warm"), report.model_gains["gifts"]
    assert (warm.reranked, warm.versus_live_bestsellers) == (True, "better")
    assert gains.keys() == {*gift_checkpoint.model.rankers["gifts"].blend.models, "reranker"}
    assert min(gains["reranker"], gains["trends"]) > 0.02
    assert report.bought_together[0].versus_baseline == "better"
    assert any("include_seen" in note and "only_repeats" in note for note in report.notes)


def test_what_usually_follows_the_last_purchase_is_near_the_top(front):
    pairs = list(zip(IDS[3::20], IDS[210::11], strict=False))
    last, first = (
        np.mean([sequel(pair[n]) in front.recommend((pair[0], 40), (pair[1], 10), k=3) for pair in pairs])
        for n in (1, 0)
    )
    assert last > 0.5
    assert first < last


def test_a_list_follows_a_session_that_changes_its_subject(front):
    earlier = [(f"mug-{n}", 90 - n) for n in range(0, 12, 2)]
    assert share_of("mug", front.recommend(*earlier)) >= 0.5
    listed = front.recommend(*earlier, *((f"kite-{n}", 0.01, "view") for n in (3, 9, 21)))
    assert share_of("kite", listed) > share_of("mug", listed)


def test_a_launch_rises_with_its_buyers_and_fades_with_time(front):
    front = launched(front, {"novelty": "ivory vase deluxe"})
    places = [sold(front, "novelty", n).recommend(("mug-1", 9), k=len(IDS)).index("novelty") for n in (0, 1, 4, 30)]
    assert places == sorted(places, reverse=True)
    assert places[-1] < 3 < places[0]
    hit = sold(front, "novelty", 30)
    assert "novelty" in hit.recommend(k=2)
    for days in (-2, 200):
        assert "novelty" not in hit.recommend(("mug-1", 9), k=3, at=(END + days * DAY) * clock.SECOND)


def test_a_new_item_is_ranked_by_its_words(front):
    front = launched(front, {f"{kind}-new": f"Blue {kind.upper()}" for kind in KINDS})
    for kind in KINDS[:4]:
        history, new = front.history((f"{kind}-4", 9), (f"{kind}-30", 3)), [f"{each}-new" for each in KINDS]
        assert front.ids(front.engine.rerank("gifts", history, new, at_the_end())[0])[0] == f"{kind}-new"


def test_a_new_item_moves_the_list_of_its_viewer_and_has_similar_items(front):
    front = launched(front, {"alarm": "green alarm clock"} | {f"new{kind}": f"green tin {kind}" for kind in KINDS})
    assert np.mean([share_of(kind, front.recommend((f"new{kind}", 0, "view"))) for kind in KINDS]) >= 0.5
    similar = front.engine.similar("gifts", front.gifts.positions(["alarm"]), "gifts", at_the_end())
    assert share_of("clock", front.ids(similar)) >= 0.7


def test_the_buy_again_row_has_only_what_the_user_has_had_and_kept(front):
    history = [("mug-1", days) for days in (200, 120, 60, 20)] + [
        ("kite-2", 150),
        ("vase-3", 90),
        ("vase-3", 80, "return"),
    ]
    assert front.recommend(*history, ("clock-4", 1, "view"), only_repeats=True) == ["mug-1", "kite-2"]
    assert front.recommend(only_repeats=True) == []
    assert "mug-1" in front.recommend(*history, include_seen=True, k=3)
    assert "mug-1" not in front.recommend(*history, k=len(IDS))


def test_a_cart_gets_what_shares_its_orders_and_never_its_own_items(front):
    found = []
    for item_id in IDS[::12]:
        listed = front.ids(front.engine.bought_together("gifts", front.history(item_id), at_the_end(k=len(IDS))))
        assert item_id not in listed
        found.append(accessory(item_id) in listed[:2])
    assert np.mean(found) > 0.8


def test_top_k_finds_what_reranking_the_whole_catalog_would_with_the_same_scores(front, gift_log):
    histories, shares = gift_log.histories.renumbered(front.engine.catalog.renumbering(gift_log.items)), []
    for user in range(0, len(histories), 12):
        history = histories.of_users(np.array([user]))
        listed = front.engine.recommend("gifts", history, at_the_end(include_seen=True))
        whole = front.engine.rerank("gifts", history, IDS, at_the_end())[0]
        scores = dict(zip(*(each.tolist() for each in whole.of_user(0)), strict=True))
        assert listed.scores[0] == pytest.approx([scores[each] for each in listed.positions[0].tolist()], abs=1e-4)
        shares.append(np.isin(whole.positions[0, :10], listed.positions[0]).mean())
    assert np.mean(shares) >= 0.95


def test_a_batch_of_users_gets_the_lists_that_each_would_alone(front, gift_log):
    histories = gift_log.histories.renumbered(front.engine.catalog.renumbering(gift_log.items)).of_users(np.arange(9))
    histories = histories.where(histories.users != 4)
    together = front.engine.recommend("gifts", histories, at_the_end())
    for user in range(9):
        alone = front.engine.recommend("gifts", histories.of_users(np.array([user])), at_the_end())
        assert together.scores[user] == pytest.approx(alone.scores[0], abs=1e-4)


def test_a_reason_is_what_the_reranked_score_loses_without_it(front):
    events = [("mug-1", 50), ("kite-7", 30), ("clock-4", 2)]
    listed = front.engine.recommend("gifts", front.history(*events), at_the_end())
    reasons, _ = front.engine.explain("gifts", front.history(*events), listed, at_the_end())
    assert front.engine.catalog.key(reasons[front.ids(listed).index("clock-5")][0].item)[1] == "clock-4"
    for item_id, score, own in zip(front.ids(listed), listed.scores[0], reasons, strict=True):
        for reason in own:
            rest = front.history(*(each for each in events if each[0] != front.engine.catalog.key(reason.item)[1]))
            without = front.engine.rerank("gifts", rest, [item_id], at_the_end())[0].scores[0, 0]
            assert reason.contribution == pytest.approx(score - without, abs=1e-3)


def test_without_a_reranker_the_blend_still_ranks_new_items_and_repeats(gift_checkpoint, gift_log):
    model = gift_checkpoint.model
    plain = replace(model, rankers={"gifts": replace(model.rankers["gifts"], reranker=None)})
    front = launched(Front.of(plain, gift_log), {"mug-new": "red mug", "kite-new": "red kite"})
    assert "mug-new" in front.recommend(("mug-1", 3), new_items=1)
    assert front.recommend(("kite-2", 9), ("mug-1", 30), ("mug-1", 20), only_repeats=True) == ["mug-1", "kite-2"]
