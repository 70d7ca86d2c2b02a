"""Requests a second for top-10 lists, against a hand-built service. Needs wrk and Postgres."""

import re
import time
from pathlib import Path

import numpy as np

from benchmarks import generated
from benchmarks.generated import TARGET
from benchmarks.load import peer_service, wrk
from crossrec.engine.engine import Engine

WORKERS, SECONDS = 2, 15


def recall(shop, users=200):
    """The share of the scan's top 10 that exact scoring of every item puts in its own."""
    active = np.unique(shop.dataset.interactions.likes.users)
    histories = generated.served_histories(shop, np.random.default_rng(0).choice(active, users, replace=False))
    engine, blend = Engine.of(shop.checkpoint.model), shop.checkpoint.model.rankers[TARGET].blend
    shares = []
    for user in range(users):
        history = histories.of_users(np.array([user]))
        if (listed := engine.recommend(TARGET, history)).strategies != ["popular"]:
            exact = blend.scores(blend.queries(history), np.arange(blend.size)[None])[0]
            exact[history.items[history.hides & history.within(blend.target)] - blend.target.start] = -np.inf
            shares.append(np.mean(exact[listed.positions[0]] >= np.partition(exact, -10)[-10]))
    return float(np.mean(shares))


def memory_mb(pid):
    """Of a process's children. A page that several share is divided among them."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return (
        sum(int(re.search(r"Pss: +(\d+)", Path(f"/proc/{child}/smaps_rollup").read_text())[1]) for child in children)
        / 1024
    )


def run(options):
    shop = generated.trained_shop(options)
    width = sum(table.shape[1] for table in shop.checkpoint.model.rankers[TARGET].blend.tables)
    ours = {"service": f"crossrec, width {width}", "recall@10": recall(shop)}
    with generated.installed(shop, options) as installation:

        def measure(http):
            wrk(http, options.scratch, TARGET, len(shop.dataset.interactions), 5, seed=1)
            return wrk(http, options.scratch, TARGET, len(shop.dataset.interactions), SECONDS)

        with installation.serving("--workers", WORKERS, "--no-worker") as http:
            ours |= measure(http) | {"memory MB": memory_mb(http.process.pid)}
        start = time.perf_counter()
        with installation.serving("--no-worker"):
            ours["ready s"] = time.perf_counter() - start
        # The peer's speed does not depend on the values of its factors.
        np.save(
            installation.home / "factors.npy",
            np.random.default_rng(0).standard_normal((shop.size, 256), np.float32) / 100,
        )
        with peer_service(installation, WORKERS) as http:
            theirs = {"service": "hand-built, width 256", **measure(http)}
    return [ours, theirs], {
        "ratio": ours["requests/s"] / theirs["requests/s"],
        "p99_ratio": theirs["p99 ms"] / ours["p99 ms"],
        "recall": ours["recall@10"],
    }
