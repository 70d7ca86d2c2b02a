import asyncio
from datetime import UTC, datetime

import httpx
import pytest

from crossrec import ApiError, AsyncClient, Client
from tests.support.processes import ADMIN_KEY, API_KEY
from tests.support.shops import event


@pytest.fixture
def client(shop):
    with Client(str(shop.http.base_url), ADMIN_KEY) as client:
        yield client


def test_the_client_covers_a_shops_day(client):
    assert client.put_items([{"domain": "films", "item_id": "red-0", "title": "Scarlet"}]) == 1
    client.add_events([event("guest/é", "books", "red-1", timestamp=datetime(2024, 3, 1, tzinfo=UTC))])
    assert client.merge_users("guest/é", "ann") == 1
    assert client.events("ann")[0].timestamp == datetime(2024, 3, 1, tzinfo=UTC)
    assert client.recommend("films", "ann", k=3, explain=True).items[0].because[0].item_id == "red-1"
    assert client.rerank("films", ["blue-9", "red-0"], "ann").items[0].title == "Scarlet"
    assert client.similar_items("books", "red-1", "films", categories=["blue", "green"], k=2).strategy == "similar"
    assert len(client.predict([{"domain": "films", "item_id": "red-0"}] * 5_001, "ann")) == 5_001
    assert (len(client.items("films", limit=7).items), client.domains()[0].scale.max) == (7, 5)
    assert client.job(client.retrain()).status == "queued"
    client.erase_user("ann")
    assert client.events("ann") == []
    with pytest.raises(ValueError, match="item_id is None"):
        client.delete_events({"user_id": "u0", "item_id": None})
    client.delete_events({"user_id": "u0", "domain": "films"})
    assert {each.domain for each in client.events("u0")} == {"books"}
    client.delete_domain("books")
    assert client.events("u0") == []


def test_pages_run_through_the_catalog_with_no_repeat(client):
    shown = [item.item_id for page in client.pages("films", "u0", k=25, include_seen=True) for item in page.items]
    assert len(shown) == len(set(shown)) == 90 - 3  # the user has rated three badly


def test_a_large_batch_is_split_and_a_lost_answer_stores_nothing_twice(client, monkeypatch):
    sent, send = [], httpx.Client.send

    def lose_first_answer(http, request):
        sent.append(send(http, request))
        if len(sent) == 1:
            raise httpx.ReadError("the connection broke")
        return sent[-1]

    monkeypatch.setattr(httpx.Client, "send", lose_first_answer)
    answer = client.add_events(event("ann", "books", f"i{n}") for n in range(2_500))
    assert (len(sent), answer.accepted + answer.duplicates, len(client.events("ann"))) == (4, 2_500, 2_500)


def test_the_async_client_answers_alike_and_raises_the_services_problem(shop, client):
    async def ask():
        async with AsyncClient(str(shop.http.base_url), API_KEY) as other:
            with pytest.raises(ApiError, match="known domains: books, films") as raised:
                await other.recommend("toys")
            return raised.value.status, await anext(other.pages("films", "u0"))

    assert asyncio.run(ask()) == (404, client.recommend("films", "u0"))
