"""Requests a second for top-10 lists, against a hand-built service with and without faiss. Needs wrk and Postgres."""

import re
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import generated, peer_index
from benchmarks.generated import TARGET
from benchmarks.load import peer_service, wrk
from crossrec import clock
from crossrec.engine.controls import Controls

WORKERS, SECONDS = 2, 15


def recall(shop):
    """The share of a top 10 that is also in the top 10 when every item is re-ranked."""
    users = min(200, 20_000_000 // shop.size)  # each has the whole catalog re-ranked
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
    peer_recall = peer_index.prepare(shop, TARGET, folder := options.cache / f"peer-{shop.size}")
    with generated.installed(shop, options) as installation:

        def measure(http):
            wrk(http, options.scratch, TARGET, len(shop.dataset.interactions), 5, seed=1)
            return wrk(http, options.scratch, TARGET, len(shop.dataset.interactions), SECONDS)

        with installation.serving("--workers", WORKERS, "--no-worker") as http:
            ours |= measure(http) | {"memory MB": memory_mb(http.process.pid)}
        start = time.perf_counter()
        with installation.serving("--no-worker"):
            ours["ready s"] = time.perf_counter() - start
        (installation.home / "factors.npy").symlink_to(folder / "factors.npy")
        with peer_service(installation, WORKERS) as http:
            plain = {"service": "hand-built, exact", "recall@10": 1.0, **measure(http)}
        installation.env["PEER_INDEX"] = str(folder / "index.faiss")
        with peer_service(installation, WORKERS) as http:
            indexed = {"service": "hand-built, faiss", "recall@10": peer_recall, **measure(http)}
    return [ours, plain, indexed], {
        "ratio": ours["requests/s"] / max(plain["requests/s"], indexed["requests/s"]),
        "ratio_to_exact": ours["requests/s"] / plain["requests/s"],
        "recall": ours["recall@10"],
    }
