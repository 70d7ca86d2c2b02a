"""What filters and boosts cost a request, and what changes of price and stock do. Needs wrk and Postgres."""

import itertools
import statistics
import threading
import time
from contextlib import contextmanager, nullcontext

import duckdb
import numpy as np

from benchmarks import generated
from benchmarks.generated import TARGET
from benchmarks.load import wrk

WORKERS, SECONDS, REQUESTS, CHANGES_A_SECOND = 2, 6, 600, 100
BOOSTS = [{"filter": "brand IN ('Brand1', 'Brand2', 'Brand3', 'Brand4', 'Brand5', 'Brand6')", "factor": 2}]
FILTERS = {
    "half pass": "price < {high} AND NOT colour = 'colour3' AND 'de' IN regions",
    "0.1% pass": "price < {low} AND colour = 'colour3' AND 'de' IN regions",
}


def write_attributes(size, path):
    duckdb.sql(f"""
        SELECT 'item-' || n AS item_id, hash(n || '-3') % 10000 / 100 AS price, hash(n || '-4') % 50 AS stock,
               'Brand' || hash(n) % 300 AS brand, 'colour' || hash(n || '-1') % 20 AS colour,
               'size' || hash(n || '-2') % 8 AS size,
               ['de|at', 'de|fr|nl', 'de', 'fr'][1 + (hash(n || '-5') % 4)::INT] AS regions,
               hash(n || '-6') % 9 = 0 AS sale,
               'product' || n // 3 AS variant_of, DATE '2020-01-01' + (hash(n || '-7') % 2000)::INT AS released,
               'https://example.com/items/' || n AS url
        FROM range({size}) AS items(n)
    """).to_csv(str(path))
    return path


def latencies(http, users):
    """Median milliseconds. The kinds take turns, so that each meets the same state of the machine."""
    rng, times = np.random.default_rng(0), {}
    for n in range(REQUESTS):
        kinds = {"plain": {}}
        for name, text in FILTERS.items():
            kinds[name] = {"filter": text.format(high=70, low=2.67), "boosts": BOOSTS}
        if n >= REQUESTS * 2 // 3:
            kinds = {"plain, beside new filters": {}} | {
                f"{name}, a new filter each time": {
                    "filter": text.format(high=70 + n / 1e6, low=2.67 + n / 1e6),
                    "boosts": BOOSTS,
                }
                for name, text in FILTERS.items()
            }
        for name, controls in kinds.items():
            body, start = {"domain": TARGET, "user_id": f"user-{rng.integers(users)}"} | controls, time.perf_counter()
            assert len(http.post("/v1/recommendations", json=body).json()["items"]) == 10
            times.setdefault(name, []).append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(each) for name, each in times.items()}


@contextmanager
def changing(http, size, batch):
    """Half of the changes are prices and half are stock. Gives a list that gets an entry for each one made."""
    stop, rng, made = threading.Event(), np.random.default_rng(1), []

    def change():
        start = time.perf_counter()
        for n in itertools.count():
            if stop.wait(start + n * batch / CHANGES_A_SECOND - time.perf_counter()):
                return
            items = [
                {"domain": TARGET, "item_id": f"item-{rng.integers(size)}"}
                | (
                    {"attributes": {"price": 100 * rng.random()}}
                    if rng.random() < 0.5
                    else {"available": bool(rng.random() < 0.5)}
                )
                for _ in range(batch)
            ]
            http.post("/v1/items", json={"items": items}).raise_for_status()
            made.extend(items)

    thread = threading.Thread(target=change)
    thread.start()
    try:
        yield made
    finally:
        stop.set()
        thread.join()


def run(options):
    shop = generated.trained_shop(options)
    users = len(shop.dataset.interactions)
    with generated.installed(shop, options) as installation:
        attributes = write_attributes(shop.size, options.scratch / "attributes.csv")
        installation.run("import", "items", attributes, "--domain", TARGET)
        start = time.perf_counter()
        with installation.serving("--workers", WORKERS, "--no-worker") as http:
            ready = time.perf_counter() - start
            controls = {"filter": FILTERS["half pass"].format(high=70), "boosts": BOOSTS}
            http.put("/v1/admin/placements", json={"name": "row", "controls": controls}).raise_for_status()
            time.sleep(1)

            def rate(seed):
                return wrk(http, options.scratch, f"{TARGET}&placement=row", users, SECONDS, seed)["requests/s"]

            rate(9)
            ms, rates, made = latencies(http, users), {}, {}
            for seed, batch in enumerate((0, 25, 1, 1, 25, 0)):
                with changing(http, shop.size, batch) if batch else nullcontext(()) as changes:
                    rates.setdefault(batch, []).append(rate(seed))
                made[batch] = len(changes) / SECONDS
    rows = [{"work": name, "ms": each} for name, each in ms.items()]
    rates = {batch: statistics.fmean(each) for batch, each in rates.items()}
    names = {0: "no changes", 25: "changes in batches of 25", 1: "changes one by one"}
    rows += [{"work": names[batch], "requests/s": each, "changes/s": made[batch]} for batch, each in rates.items()]
    return rows, {
        "ratio": ms["plain"] / max(ms[name] for name in FILTERS),
        "rate_kept": {names[batch]: rates[batch] / rates[0] for batch in (25, 1)},
        "ready_s": ready,
    }
