"""A whole `crossrec train` in one process on one core, against two processes on two. Needs Postgres."""

import os
from contextlib import contextmanager

from benchmarks import generated, scale
from benchmarks.load import timed_command
from crossrec_app.demo.generator import DOMAINS
from tests.support import postgres
from tests.support.processes import Installation


@contextmanager
def on_cores(count):
    """For the commands that this process starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def run(options):
    size, rows = options.size or 2_000_000, []
    events, _ = scale.write_log(size, options.scratch)
    items = generated.write_items(size // scale.EVENTS_PER_ITEM // len(DOMAINS), DOMAINS, options.scratch)
    for count in (2, 1):
        with generated.empty_postgres() as url:
            shop = Installation(options.scratch / str(count), url)
            shop.run("import", "events", events)
            shop.run("import", "items", items)
            postgres.settle(url)
            with on_cores(count):
                figures = timed_command(shop, "train", "--budget", 0, "--device", "cpu", "--processes", count)
            warm = [each for each in shop.json("models", "show")["report"]["ranking"] if each["group"] == "warm"]
            ndcg = 100 * sum(each["model"]["ndcg"]["value"] for each in warm) / len(warm)
            rows.append({"processes and cores": count, **figures, "NDCG@10 in its report": ndcg})
    return rows, {"ratio": rows[1]["s"] / rows[0]["s"]}
