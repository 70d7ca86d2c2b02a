"""The time of one call of each route, through the Python client, and of the small commands."""

import statistics
import time

import numpy as np

from benchmarks import generated
from benchmarks.generated import TARGET
from benchmarks.load import peer_service, timed_command
from crossrec import Client
from tests.support.processes import ADMIN_KEY

COMMANDS = (
    *("placements put row {}", "placements list", "performance --by day", "experiments list", "experiments show e0"),
    *("export performance", f"delete item item-5 --domain {TARGET}", "delete events --user-id user-9"),
    "delete expired --days 360",
)


def milliseconds(call, repeats=20):
    times = []
    for n in range(repeats):
        start = time.perf_counter()
        call(n)
        times.append(1000 * (time.perf_counter() - start))
    return {"first ms": times[0], "median ms": statistics.median(times)}


def run(options):
    shop = generated.trained_shop(options)
    ids, other = [f"item-{n}" for n in range(shop.size)], shop.dataset.items.domains[-1]
    keys = [{"domain": TARGET, "item_id": item_id} for item_id in ids[:5_000]]
    controls = {"domain": TARGET, "filter": "'theme-1' NOT IN categories", "max_per": {"categories": 4}}
    controls |= {
        "boosts": [{"filter": "'theme-2' IN categories", "factor": 2}],
        "pins": [{"item_id": ids[7], "position": 2}],
    }
    plan = {"arms": [{"name": "model"}, {"name": "plain", "bestsellers": True}], "interleave": True}
    with generated.installed(shop, options) as installation:
        with installation.serving("--no-worker") as http, Client(str(http.base_url), ADMIN_KEY) as client:

            def get(path, **query):
                return http.get(path, params=query).raise_for_status()

            calls = {
                "top 10": lambda n: get("/v1/recommendations", domain=TARGET, user_id=f"user-{n}"),
                "top 10, client": lambda n: client.recommend(TARGET, f"user-{n}"),
                "top 1,000": lambda n: client.recommend(TARGET, f"user-{n}", k=1_000),
                "top 10, a category": lambda n: client.recommend(TARGET, f"user-{n}", categories=["theme-3"]),
                "top 10, 5,000 excluded": lambda n: client.recommend(TARGET, f"user-{n}", exclude=ids[:5_000]),
                "top 10, diversity": lambda n: client.recommend(TARGET, f"user-{n}", diversity=0.5),
                "top 10, explained": lambda n: client.recommend(TARGET, f"user-{n}", explain=True),
                "top 10, a guest": lambda n: client.recommend(other, history=keys[n : n + 5]),
                "similar items": lambda n: client.similar_items(TARGET, ids[n], other),
                "bought together": lambda n: client.bought_together(TARGET, keys[n : n + 3]),
                "buy again": lambda n: client.recommend(TARGET, f"user-{n}", only_repeats=True),
                "rerank 100": lambda n: client.rerank(TARGET, ids[100 * n : 100 * n + 100], f"user-{n}"),
                "rerank 5,000": lambda n: client.rerank(TARGET, ids[:5_000], f"user-{n}"),
                "predict 10": lambda n: client.predict(keys[:10], f"user-{n}"),
                "predict 5,000": lambda n: client.predict(keys, f"user-{n}"),
                "store 1 event": lambda n: client.add_events([keys[n] | {"user_id": "buyer"}]),
                "read a user's events": lambda n: client.events(f"user-{n}"),
                "change 1 item": lambda n: client.put_items([keys[n] | {"available": False}]),
                "change 1,000 items": lambda n: client.put_items([key | {"title": str(n)} for key in keys[:1_000]]),
                "read 100 items": lambda n: client.items(TARGET, ids[n]),
                "merge a guest": lambda n: client.merge_users(f"user-{100 + n}", f"user-{200 + n}"),
                "erase a user": lambda n: client.erase_user(f"user-{300 + n}"),
                "save a placement": lambda n: client.put_placement(f"p{n}", controls),
                "top 10, a placement with rules": lambda n: client.recommend(user_id=f"user-{n}", placement="p0"),
                "top 10, two domains": lambda n: client.recommend(user_id=f"user-{n}", domains=[TARGET, other]),
                "list 20 placements": lambda n: client.placements(),
                "start an experiment": lambda n: client.start_experiment(
                    plan | {"name": f"e{n}", "placement": f"p{n}"}
                ),
                "top 10, interleaved": lambda n: client.recommend(user_id=f"user-{n}", placement="p0"),
                "read an experiment": lambda n: client.experiment(f"e{n}"),
                "stop an experiment": lambda n: client.stop_experiment(f"e{n}"),
                "performance": lambda n: client.performance(),
                "a user's latest events": lambda n: get("/v1/history", user_id=f"user-{n}"),
                "delete an item": lambda n: client.delete_item(TARGET, ids[-1 - n]),
                "bought together, 100 in the cart": lambda n: client.bought_together(TARGET, keys[n : n + 100]),
                "store 1,000 events": lambda n: client.add_events(key | {"user_id": f"b{n}"} for key in keys[:1_000]),
                "models": lambda n: get("/v1/admin/models"),
                "metrics": lambda n: get("/metrics"),
            }
            rows = [{"request": name, **milliseconds(call)} for name, call in calls.items()]
            client.add_events(
                {"user_id": "heavy", "domain": (TARGET, other)[n % 2], "item_id": ids[n % len(ids)]}
                for n in range(50_000)
            )
            heavy = {
                "top 10, a user with 50,000 events": lambda n: client.recommend(TARGET, "heavy"),
                "the same, explained": lambda n: client.recommend(TARGET, "heavy", explain=True),
                "predict 10 for that user": lambda n: client.predict(keys[:10], "heavy"),
                "stats": lambda n: get("/v1/admin/stats"),
                "popular items": lambda n: client.recommend(TARGET),
                "delete a user's events": lambda n: client.delete_events({"user_id": f"user-{400 + n}"}),
            }
            rows += [{"request": name, **milliseconds(call, 9)} for name, call in heavy.items()]
        for command in COMMANDS:
            rows.append({"request": command, "first ms": 1000 * timed_command(installation, *command.split())["s"]})
        np.save(
            installation.home / "factors.npy",
            np.random.default_rng(0).standard_normal((shop.size, 256), np.float32) / 100,
        )
        with peer_service(installation, 1) as http:
            rows.append({"request": "top 10, hand-built", **milliseconds(calls["top 10"])})
            heavy_peer = milliseconds(lambda n: get("/v1/recommendations", domain=TARGET, user_id="heavy"), 9)
            rows.append({"request": "top 10, hand-built, 50,000 events", **heavy_peer})
    return rows, {"ratio": rows[-2]["median ms"] / rows[0]["median ms"]}
