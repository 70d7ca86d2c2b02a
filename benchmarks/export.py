"""Top-10 lists for all users, against `implicit`'s batch `recommend` at the same width."""

import time

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks import generated
from benchmarks.generated import TARGET
from crossrec.engine.controls import Controls
from crossrec.files.exporting.recommendations import USERS_PER_BATCH, batch_ranker
from crossrec.threads import in_parallel

USERS = 20_000


def run(options):
    shop = generated.trained_shop(options)
    model, users = (
        shop.checkpoint.model,
        np.arange(min(USERS, len(shop.dataset.interactions)) // USERS_PER_BATCH * USERS_PER_BATCH),
    )
    engine = generated.engine_of(shop)
    with threadpool_limits(1):
        batch_ranker(engine, [TARGET], shop.dataset, Controls())(0)  # loads the compiled code
        start = time.perf_counter()
        list(in_parallel(batch_ranker(engine, [TARGET], shop.dataset, Controls()), users[::USERS_PER_BATCH].tolist()))
        ours = time.perf_counter() - start

    # The peer is handed our vectors, and its users ready-made.
    blend, histories = model.rankers[TARGET].blend, generated.served_histories(shop, users)
    had = histories.where(histories.hides & histories.within(blend.target)).interactions
    seen = csr_matrix(
        (np.ones(len(had.items), np.float32), had.items - blend.target.start, had.starts), (len(users), blend.size)
    )
    peer = AlternatingLeastSquares()
    peer.item_factors = blend.vectors(slice(None))
    peer.user_factors = blend.queries(blend.prepare(histories)).vectors
    start = time.perf_counter()
    peer.recommend(users, seen, N=10)
    theirs = time.perf_counter() - start

    with generated.installed(shop, options) as installation:
        start = time.perf_counter()
        installation.run("export", "recommendations", "--domain", TARGET, "--out", "lists.parquet")
        whole = time.perf_counter() - start
    rows = [
        {"work": "crossrec, from histories", "users/s": len(users) / ours},
        {"work": f"implicit, from user vectors of width {peer.item_factors.shape[1]}", "users/s": len(users) / theirs},
        {"work": "the whole command, from Postgres to Parquet", "users/s": len(shop.dataset.interactions) / whole},
    ]
    return rows, {"ratio": theirs / ours}
