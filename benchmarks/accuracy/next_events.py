"""NDCG@10 on what people did next, against the whole catalog. The ratio is our least gain over the simple peer."""

import sys

import numpy as np

from benchmarks.accuracy.service import listed_ids, trained_service
from benchmarks.accuracy.simple_peers import PEERS
from benchmarks.accuracy.tasks import Task
from benchmarks.public_data import chosen_sets

SETS = ("live-food-kitchen", "next-beauty", "next-ml-1m", "new-beauty", "again-retail", "cart-retail")


class Storefront:
    """Asks the service. But for a `new-` set, an item enters the catalog only with its first event."""

    def __init__(self, task, client, unlisted):
        self._task, self._client = task, client
        self._unlisted = {(row["domain"], row["item_id"]): row for row in unlisted.to_dict("records")}

    def answer(self, question):
        client, (domain, user_id, at, *_) = self._client, question
        if self._task.kind == "cart":
            return listed_ids(client.bought_together(domain, [{"domain": domain, "item_id": i} for i in question.cart]))
        if self._task.kind == "new":
            return listed_ids(client.rerank(domain, [i for own, i in self._unlisted if own == domain], user_id))
        return listed_ids(client.recommend(domain, user_id, at=at, include_seen=self._task.kind == "again"))

    def observe(self, events):
        self._client.add_events(events)
        launched = filter(None, (self._unlisted.pop((each["domain"], each["item_id"]), None) for each in events))
        if items := list(map(as_item, launched)):
            self._client.put_items(items)


def as_item(row):
    item = {"domain": row["domain"], "item_id": row["item_id"], "title": row.get("title") or None}
    item["categories"] = list(filter(None, row.get("categories", "").split("|")))
    return item | ({"attributes": {"price": float(row["price"])}} if row.get("price") else {})


def best_peer(task):
    """Its gains, with the settings that do best on the test rows."""
    peer = PEERS[task.kind]
    tried = {settings: task.gains(peer(task, *settings)) for settings in peer.grid}
    print(peer.__name__, {settings: round(each.mean().item(), 2) for settings, each in tried.items()}, file=sys.stderr)
    return max(tried.values(), key=np.mean)


def run(options):
    rows = []
    for name in chosen_sets(options, SETS):
        task = Task.of(options.data / "timed" / name)
        is_trained, theirs = task.is_trained[task.numbers(task.catalog)], best_peer(task)
        with trained_service(options, task.train, task.catalog[is_trained | (task.kind == "new")]) as client:
            ours = task.gains(Storefront(task, client, task.catalog[~is_trained]))
        error = float(np.std(ours - theirs) / np.sqrt(len(ours)))
        row = {"set": name, "lists": len(ours), "peer": PEERS[task.kind].__doc__, "its NDCG@10": float(theirs.mean())}
        rows.append(row | {"crossrec": float(ours.mean()), "standard error of the gain": error})
        print(rows[-1], file=sys.stderr)
    return rows, {"ratio": min(row["crossrec"] / row["its NDCG@10"] for row in rows)}
