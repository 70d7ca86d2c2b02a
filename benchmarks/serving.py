"""Requests a second for top-10 lists, against a hand-built service. Needs wrk and Postgres."""

import re
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import generated
from benchmarks.generated import TARGET
from benchmarks.load import peer_service, wrk
from crossrec import clock
from crossrec.engine.controls import Controls

WORKERS, SECONDS = 2, 15


def recall(shop, users=200):
    """The share of a top 10 that is also in the top 10 when every item is re-ranked."""
    active = np.unique(shop.dataset.interactions.likes.users)
    histories = generated.served_histories(shop, np.random.default_rng(0).choice(active, users, replace=False))
    engine, controls = generated.engine_of(shop), Controls(at=clock.now())
    items, shares = engine.catalog[TARGET], []
    ids = items.ids(np.arange(items.size))
    for user in range(users):
        history = histories.of_users(np.array([user]))
        exact, rows = engine.rerank(TARGET, history, ids, controls)[0].positions[0], history.interactions
        exact = exact[~np.isin(exact, engine.catalog.positions(TARGET, rows.items[rows.owned | rows.rejected]))][:10]
        shares.append(np.isin(engine.recommend(TARGET, history, controls).positions[0], exact).mean())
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
    ranker = shop.checkpoint.model.rankers[TARGET]
    assert ranker.reranker, "the shop's model must have a re-ranker"
    print("models:", ", ".join(ranker.blend.models), file=sys.stderr)
    width = sum(table.shape[1] for table in ranker.blend.tables)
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
