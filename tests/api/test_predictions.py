from tests.support.shops import event


def test_ratings_follow_the_users_taste_in_the_order_asked(shop):
    disliked, liked = shop.predict("u0", ("films", "blue-5"), ("films", "red-5"))
    assert (disliked["item_id"], liked["basis"]) == ("blue-5", "personalized")
    assert 1 <= disliked["rating"] < 2.5 < 4 < liked["rating"] <= 5


def test_a_user_known_only_from_unrated_events_elsewhere_gets_ratings_of_their_own(shop):
    shop.send(*(event("buyer", "books", f"green-{n}", type="purchase") for n in range(6)))
    liked, other = shop.predict("buyer", ("films", "green-5"), ("films", "red-5"))
    assert liked["basis"] == "cross_domain"
    assert liked["rating"] > other["rating"] + 1


def test_unknown_users_and_items_get_averages_that_say_so(shop):
    assert [each["basis"] for each in shop.predict("nobody", ("films", "red-1"), ("films", "nope"))] == [
        "item_average",
        "domain_average",
    ]


def test_with_no_model_the_answer_is_the_domains_average_or_null(api):
    api.send(event("u", "books", "a", rating=2), event("v", "books", "a", rating=5), event("u", "games", "go"))
    assert [each["rating"] for each in api.predict("u", ("books", "b"), ("games", "go"))] == [3.5, None]


def test_an_inline_rating_off_the_scale_is_refused(shop):
    body = {"history": [{"domain": "books", "item_id": "red-1", "rating": 9}], "items": []}
    assert shop.refused(422, "POST", "/v1/predictions", body).startswith("history.0.rating")
