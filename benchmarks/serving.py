"""Requests a second for top-10 lists, against a hand-built service. Needs wrk and Postgres."""

import re
import time
from pathlib import Path

import numpy as np

from benchmarks import generated
from benchmarks.generated import TARGET
from benchmarks.load import peer_service, wrk
from crossrec.scoring.ranker import hidden_positions
from crossrec.scoring.scan import Filter

WORKERS, SECONDS = 2, 15


def recall(shop, users=200):
    """The share of the scan's top 10 that exact scoring of every item puts in its own."""
    ranker, histories = shop.checkpoint.model.rankers[TARGET], shop.dataset.histories
    blend, found = ranker.blend, 0
    for user in np.random.default_rng(0).choice(len(histories), users, replace=False):
        history = histories.of_users(np.array([user]))
        queries, hidden = (
            blend.queries(likes := blend.likes(history), blend.groups(likes)),
            hidden_positions(history, blend.target),
        )
        positions, _ = ranker.top(queries, Filter(np.zeros(blend.size, np.int32), np.array([True]), *hidden), 10)
        exact = blend.scores(queries, np.arange(blend.size)[None])[0]
        exact[hidden[1]] = -np.inf
        found += (exact[positions[0]] >= np.partition(exact, -10)[-10]).sum()
    return float(found / (10 * users))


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
            wrk(http, options.scratch, TARGET, len(shop.dataset.histories), 5, seed=1)
            return wrk(http, options.scratch, TARGET, len(shop.dataset.histories), SECONDS)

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
