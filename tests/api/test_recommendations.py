import pytest

from crossrec.schemas import RecommendationQuery
from crossrec.storage.events import add_events
from crossrec.storage.rows import EventRow
from crossrec_app.recommendations.batches import recommend_together
from tests.support.api import ids, running_api
from tests.support.processes import wait_for
from tests.support.shops import TASTES, catalog, event, taste_of

FILMS = [item["item_id"] for item in catalog(["films"])]


def tastes(ranking):
    return {taste_of(item_id) for item_id in ids(ranking)}


def books(*item_ids):
    return [{"domain": "books", "item_id": item_id} for item_id in item_ids]


def test_groups_with_disjoint_tastes_get_different_lists(shop):
    red, blue = (shop.ok("GET", "/v1/recommendations", domain="films", user_id=user) for user in ("u0", "u1"))
    assert (red["strategy"], tastes(red), tastes(blue)) == ("personalized", {"red"}, {"blue"})
    assert red["items"][0]["title"] == "films " + ids(red)[0].replace("-", " ")


def test_a_newcomers_books_change_their_films_at_once(shop):
    assert shop.recommend("films", "new")["strategy"] == "popular"
    shop.send(*(event("new", "books", f"green-{n}", type="purchase") for n in range(3)))
    films = shop.recommend("films", "new", k=5)
    assert (films["strategy"], tastes(films)) == ("cross_domain", {"green"})


def test_a_guests_inline_history_counts_like_stored_events(shop):
    history = books("blue-1", "blue-2")
    shop.send(*({"user_id": "stored"} | entry for entry in history))
    assert shop.recommend("films", history=history) == shop.recommend("films", "stored")


def test_with_no_model_the_service_is_ready_and_answers_by_popularity(api):
    assert api.ok("GET", "/readyz") == {"status": "ok"}
    api.send(event("a", "books", "rare"), *(event(user, "books", "hit") for user in "abc"))
    ranking = api.recommend("books", "nobody")
    assert (ranking["model_version"], ranking["strategy"], ids(ranking)) == (None, "popular", ["hit", "rare"])


def test_one_user_counts_once_toward_popularity(api):
    api.send(
        *(event("fan", "books", "a", timestamp=n) for n in range(5)), event("x", "books", "b"), event("y", "books", "b")
    )
    assert ids(api.recommend("books")) == ["b", "a"]


def test_recent_popularity_follows_the_last_days(api):
    api.send(*(event(user, "books", "classic", timestamp="2020-01-01") for user in "abc"), event("d", "books", "fad"))
    assert ids(api.recommend("books")) == ["classic", "fad"]
    assert ids(api.recommend("books", popularity="recent")) == ["fad", "classic"]


def test_a_domain_that_appears_after_training_is_served_by_popularity(shop):
    shop.send(event("u0", "games", "chess"), event("u1", "games", "go"))
    ranking = shop.recommend("games", "u0")
    assert (ranking["strategy"], ids(ranking)) == ("popular", ["go"])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("events", "shown", "shown_with_seen"),
    [
        ([{}], False, True),
        ([{"type": "view"}], True, True),
        ([{"type": "dislike"}], False, False),
        ([{"rating": 1}], False, False),
        ([{"type": "dislike"}, {"type": "view"}], False, False),
        ([{"type": "dislike"}, {"type": "purchase"}], False, True),
        ([{"type": "purchase", "quantity": 6}, {"type": "return", "quantity": 1}], False, True),
    ],
)
def test_what_a_user_has_stays_out_unless_asked_for_and_what_they_rejected_always_does(
    any_shop, events, shown, shown_with_seen
):
    best = ids(any_shop.recommend("films", "new"))[0]
    any_shop.send(*(event("new", "films", best, **details) for details in events))
    lists = [any_shop.recommend("films", "new", k=1000, include_seen=each) for each in (False, True)]
    assert [best in ids(each) for each in lists] == [shown, shown_with_seen]


@pytest.mark.parametrize("order", [1, -1])
def test_the_latest_rating_wins_in_either_order_of_arrival(shop, order):
    popularity = shop.rerank("books", None, ["red-0"])
    for rating, time in [(5, 100), (1, 200)][::order]:
        shop.send(event("fickle", "books", "red-0", rating=rating, timestamp=time))
    assert shop.rerank("books", None, ["red-0"]) == popularity
    shop.send(event("steady", "books", "red-0", rating=1))
    assert shop.recommend("films", "fickle")["strategy"] == "popular"
    assert shop.predict("fickle", ("books", "red-1")) == shop.predict("steady", ("books", "red-1"))


def test_a_refund_takes_back_the_like(shop):
    shop.send(event("new", "books", "red-0", type="purchase"), event("new", "books", "red-0", type="refund"))
    assert shop.recommend("films", "new")["strategy"] == "popular"


def test_with_all_but_one_item_seen_exactly_that_one_comes_back(any_shop):
    any_shop.send(*(event("buff", "films", item_id) for item_id in FILMS if item_id != "blue-29"))
    assert ids(any_shop.recommend("films", "buff")) == ["blue-29"]


def test_excluded_and_unknown_ids_do_not_shorten_the_list(any_shop):
    top = ids(any_shop.recommend("films", "u0", k=5))
    assert ids(any_shop.recommend("films", "u0", k=3, exclude=[*top[:2], "no-such-id"])) == top[2:]


def test_no_item_repeats_when_an_event_arrives_between_pages(any_shop):
    first = ids(any_shop.recommend("films", "u0"))
    any_shop.send(event("u0", "films", "blue-3"))
    assert len({*first, *ids(any_shop.recommend("films", "u0", exclude=first))}) == 20


def test_a_filter_is_applied_before_the_top_k_is_cut(any_shop):
    ranking = any_shop.recommend(
        "films", "u0", categories=["green"], exclude_categories=["odd"], include_seen=True, k=15
    )
    assert sorted(ids(ranking)) == sorted(f"green-{n}" for n in range(0, 30, 2))


def test_an_unavailable_item_is_gone_at_once_from_every_route(any_shop):
    def everywhere():
        rankings = [
            any_shop.recommend("films", "u1", k=1000, include_seen=True),
            any_shop.recommend("films", k=1000),
            any_shop.similar("books", "red-1", target_domain="films", k=1000),
            any_shop.rerank("films", "u1", FILMS),
            {"items": any_shop.exported("recommendations", "--domain", "films")},
        ]
        return ["red-0" in ids(ranking) for ranking in rankings]

    assert everywhere() == [True] * 5
    any_shop.put_items({"domain": "films", "item_id": "red-0", "available": False})
    assert everywhere() == [False] * 5


def test_another_process_sees_catalog_changes_within_two_seconds(shop, settings):
    with running_api(settings) as other:
        first, second = ids(other.recommend("films", "u0", k=2))
        shop.put_items(
            {"domain": "films", "item_id": first, "available": False},
            {"domain": "films", "item_id": second, "title": "New"},
        )
        assert wait_for(lambda: other.recommend("films", "u0")["items"][0]["title"] == "New", seconds=2)


def test_changed_categories_replace_the_old_ones_and_other_fields_stay(any_shop):
    for categories in (["a", "b"], ["b", "c"]):
        any_shop.put_items({"domain": "films", "item_id": "red-9", "categories": categories})
        found = {
            name: any_shop.recommend("films", "u1", categories=[name], include_seen=True)["items"] for name in "abc"
        }
        assert [name for name in "abc" if found[name]] == categories
    assert found["c"][0]["title"] == "films red 9"


def test_top_k_rerank_and_export_agree(any_shop):
    any_shop.put_items({"domain": "films", "item_id": "debut", "categories": ["red"]})
    any_shop.send(
        event("reader", "books", "red-3"), event("critic", "films", "red-0", rating=1), event("u0", "films", "obscure")
    )
    rows = any_shop.exported("recommendations", "--domain", "films", "-k", "40")
    for user in ("u0", "u1", "reader", "critic"):
        top = any_shop.recommend("films", user, k=40)
        assert any_shop.rerank("films", user, ids(top)[::-1]) == top
        exported = [row for row in rows if row["user_id"] == user]
        assert [(row["item_id"], row["title"], row["strategy"]) for row in exported] == [
            (item["item_id"], item["title"], top["strategy"]) for item in top["items"]
        ]
        assert [row["score"] for row in exported] == pytest.approx([item["score"] for item in top["items"]], rel=1e-6)


def test_rerank_gives_each_id_once_with_seen_ones_kept_and_unknown_ones_last(any_shop):
    seen = next(each["item_id"] for each in any_shop.events("u0") if each["domain"] == "films")
    ranked = ids(any_shop.rerank("films", "u0", ["what", seen, "blue-29", "ever", seen]))
    assert (sorted(ranked[:2]), ranked[2:]) == (sorted([seen, "blue-29"]), ["what", "ever"])


@pytest.mark.parametrize("target", ["books", "films"])
def test_similar_items_share_the_items_taste_within_and_across_domains(shop, target):
    ranking = shop.similar("books", "blue-4", target_domain=target, k=5)
    assert (ranking["strategy"], tastes(ranking), ranking["items"][0]["domain"]) == ("similar", {"blue"}, target)


def test_an_item_is_not_similar_to_itself_and_an_unknown_one_is_not_found(shop):
    assert "blue-0" not in ids(shop.similar("books", "blue-0", k=1000))
    assert "no item 'nope'" in shop.refused(404, "GET", "/v1/similar-items", domain="books", item_id="nope")


def test_a_reason_is_how_far_the_score_falls_without_that_item(shop):
    film, view = {"domain": "films", "item_id": "red-3"}, {"domain": "books", "item_id": "red-5", "type": "view"}
    for history in (
        books("red-1", "red-2", "blue-7"),
        books("red-1"),
        [film],
        [film, view],
        [*books("red-1", "red-1"), film],
    ):
        item = shop.recommend("films", history=history, explain=True, categories=["red"])["items"][0]
        assert taste_of(item["because"][0]["item_id"]) == "red"
        for reason in item["because"]:
            assert reason["title"] == f"{reason['domain']} {reason['item_id'].replace('-', ' ')}"
            rest = [entry for entry in history if entry["item_id"] != reason["item_id"]]
            without = shop.ok("POST", "/v1/rerank", {"domain": "films", "history": rest, "item_ids": [item["item_id"]]})
            assert item["score"] - without["items"][0]["score"] == pytest.approx(reason["contribution"], abs=1e-4)


def test_one_view_shapes_a_list_as_much_as_one_purchase(shop):
    viewed, bought = ([{"domain": "films", "item_id": "blue-3", "type": kind}] for kind in ("view", "purchase"))
    assert ids(shop.recommend("films", history=viewed, exclude=["blue-3"])) == ids(
        shop.recommend("films", history=bought)
    )


def test_reasons_are_found_in_a_long_history_too(shop):
    history = books(*(f"{taste}-{n}" for taste in ("red", "blue") for n in range(25)))
    for item in shop.recommend("films", history=history, explain=True, k=4)["items"]:
        assert taste_of(item["because"][0]["item_id"]) == taste_of(item["item_id"])


def test_diversity_keeps_the_best_item_and_varies_the_rest(shop):
    plain, varied = (shop.recommend("films", "u0", diversity=diversity) for diversity in (0, 0.9))
    assert (ids(varied)[0], len(set(ids(varied)))) == (ids(plain)[0], 10)
    assert len(tastes(varied)) > len(tastes(plain))


def test_a_new_item_is_scored_by_its_categories_and_can_have_a_place_reserved(shop):
    shop.put_items(
        *({"domain": "films", "item_id": f"{taste}-new", "categories": [taste]} for taste in ("red", "blue"))
    )
    assert ids(shop.rerank("films", "u1", ["unknown", "red-new", "blue-new"])) == ["blue-new", "red-new", "unknown"]
    assert ids(shop.recommend("films", "u1", k=3, new_items=1)) == [
        *ids(shop.recommend("films", "u1", k=2)),
        "blue-new",
    ]
    assert tastes(shop.similar("films", "blue-new", k=5)) == {"blue"}
    shop.send(event("u1", "films", "blue-new"))
    assert "blue-new" not in ids(shop.recommend("films", "u1", new_items=2))


def test_items_that_nothing_is_known_about_still_fill_the_list(shop):
    shop.put_items({"domain": "films", "item_id": "listed"})
    shop.send(event("u5", "films", "unlisted"))
    assert ids(shop.recommend("films", "u0", k=1000))[-2:] == ["listed", "unlisted"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/recommendations", {"domain": "toys"}),
        ("/v1/recommendations", {"domain": "films", "history": [{"domain": "toys", "item_id": "a"}]}),
        ("/v1/rerank", {"domain": "toys", "item_ids": []}),
        ("/v1/predictions", {"items": [{"domain": "toys", "item_id": "a"}]}),
    ],
)
def test_an_unknown_domain_is_a_404_that_lists_the_known_ones(shop, path, body):
    assert "known domains: books, films" in shop.refused(404, "POST", path, body)


def test_the_catalog_is_paged_and_searched(shop):
    first = shop.ok("GET", "/v1/items", domain="films", limit=60)
    second = shop.ok("GET", "/v1/items", domain="films", limit=60, cursor=first["next_cursor"])
    assert (ids(first) + ids(second), second["next_cursor"]) == (sorted(FILMS), None)
    assert ids(shop.ok("GET", "/v1/items", domain="films", search="RED 29")) == ["red-29"]
    assert ids(shop.ok("GET", "/v1/items", domain="films", search="%")) == []


def test_a_search_folds_case_and_accents_and_gives_the_best_matches_first(api):
    titles = {"1": "Ещё ВОЙНА", "2": "Война и мир", "3": "война", "4": "Crème brûlée", "5": "STRAẞE", "6": None}
    api.put_items(*({"domain": "books", "item_id": item_id, "title": title} for item_id, title in titles.items()))
    found, cursor = [], {}
    while cursor is not None:
        page = api.ok("GET", "/v1/items", domain="books", search="война", limit=1, **cursor)
        found, cursor = found + ids(page), page["next_cursor"] and {"cursor": page["next_cursor"]}
    assert found == ["3", "2", "1"]
    for search, item_id in (("CREME", "4"), ("bru\u0302l", "4"), ("strasse", "5"), ("6", "6")):
        assert ids(api.ok("GET", "/v1/items", domain="books", search=search)) == [item_id]


def test_the_first_recent_list_after_a_start_is_the_recent_one(shop, settings):
    shop.send(*(event(f"fan{n}", "films", "fad") for n in range(200)))
    with running_api(settings) as other:
        assert ids(other.recommend("films", popularity="recent"))[0] == "fad"


def test_a_large_log_is_counted_from_the_model_and_the_recent_events(shop, settings, monkeypatch):
    shop.send(
        *(event(f"fan{n}", "films", "fad") for n in range(20)), event("u0", "games", "go", timestamp="2020-01-01")
    )
    shop.send(*(event(f"old{n}", "films", "forgotten", timestamp="2020-01-01") for n in range(200)))
    monkeypatch.setattr("crossrec_app.state.likes.LARGE_LOG", 500)
    with running_api(settings) as other:
        assert (taste_of(ids(other.recommend("films"))[0]) in TASTES, ids(other.recommend("games"))) == (True, ["go"])
        assert ids(other.recommend("films", popularity="recent"))[0] == "fad"
        shop.send(*(event(f"fan{n}", "films", "hit") for n in range(200)))
        assert wait_for(lambda: ids(other.recommend("films"))[0] == "hit", seconds=5)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_an_event_that_commits_after_a_later_one_is_counted(api, database):
    api.send(event("a", "books", "first"))
    with database.write() as connection:
        add_events(connection, [EventRow(user, "books", "slow", event_id=user, received_at=1) for user in "bcd"])
        api.send(event("e", "books", "quick"))
        assert ids(api.recommend("books")) == ["first", "quick"]
    assert wait_for(lambda: ids(api.recommend("books")) == ["slow", "first", "quick"], seconds=5)
    assert api.recommend("books")["items"][0]["score"] == pytest.approx(3 / 5)


def test_ratings_of_0_and_1_are_thumbs_until_a_higher_one_arrives(api):
    def scale():
        return api.ok("GET", "/v1/domains")["domains"][0]["scale"]

    api.send(event("a", "books", "up", rating=1), event("b", "books", "up", rating=1), event("a", "books", "plain"))
    assert (ids(api.recommend("books")), scale()) == (["up", "plain"], {"min": 0, "max": 1})
    api.send(event("c", "books", "up", rating=0))
    assert ids(api.recommend("books", "c", include_seen=True)) == ["plain"]
    api.send(event("c", "books", "plain", rating=5))
    assert (ids(api.recommend("books")), scale()) == (["plain", "up"], {"min": 0, "max": 5})


def test_requests_that_wait_together_get_what_each_would_get_alone(shop):
    asked = [{"domain": domain, "user_id": f"u{n}", "k": 3 + n % 2} for n in range(8) for domain in ("books", "films")]
    asked += [{"domain": "books"}, {"domain": "books", "user_id": "stranger"}]
    odd = [{"domain": "boks"}, {"domain": "books", "filter": "no = 1"}, {"domain": "books", "explain": True}]
    answers = recommend_together(shop.service, [(RecommendationQuery(**each), None) for each in odd + asked])
    assert answers[: len(odd)] == [None] * len(odd)
    for query, together in zip(asked, answers[len(odd) :], strict=True):
        alone = shop.recommend(**query, explain=True)
        assert (ids(together), together["strategy"]) == (ids(alone), alone["strategy"])
