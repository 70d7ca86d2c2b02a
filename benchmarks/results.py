"""What recording lists costs, and how quickly the performance of 20 million is read. Needs wrk and Postgres."""

import itertools
import json
import statistics
import time

from benchmarks import generated
from benchmarks.generated import TARGET
from benchmarks.load import wrk
from crossrec import clock
from crossrec.storage.database import Database
from crossrec.storage.results.lists import ListRecord, add_lists, new_list_id
from crossrec.storage.results.totals import add_to_totals

WORKERS, SECONDS = 2, 5
LISTS, DAYS, PLACEMENTS, STRATEGIES = 20_000_000, 365, 20, ("personalized", "cross_domain", "popular")


def fill(database):
    """A year of totals with a new version each day, and the last day's records, since only those are ever read."""
    today, a_day = clock.now() // clock.DAY, LISTS // DAYS
    keys = list(itertools.product(range(today - DAYS, today - 1), range(PLACEMENTS), STRATEGIES))
    each = a_day // (PLACEMENTS * len(STRATEGIES))
    database.commit(add_to_totals, [(day, f"p{p}", f"v{day}", s, each, each // 20, 5, 99.5) for day, p, s in keys])
    times, items = (
        range((today - 1) * clock.DAY, today * clock.DAY, clock.DAY // a_day),
        json.dumps([[TARGET, "i"]] * 10),
    )
    records = [
        ListRecord(new_list_id(t), t, f"p{n % PLACEMENTS}", "v", "popular", f"u{n}", items) for n, t in enumerate(times)
    ]
    database.commit(add_lists, records)


def run(options):
    shop = generated.trained_shop(options)
    users = len(shop.dataset.interactions)
    with generated.installed(shop, options) as installation:
        with Database(installation.env["CROSSREC_DATABASE_URL"]) as database:
            fill(database)
        for name in ("row", "tested"):
            installation.run("placements", "put", name, "{}")
        arms = ("--arm", '{"name": "a"}', "--arm", '{"name": "b"}')
        installation.run("experiments", "start", "equal", "--placement", "tested", *arms)
        with installation.serving("--workers", WORKERS, "--no-worker") as http:
            kinds, rates = (
                {"not recorded": "", "recorded": "&placement=row", "in an experiment": "&placement=tested"},
                {},
            )
            wrk(http, options.scratch, TARGET, users, SECONDS, 9)
            for seed, name in enumerate([*kinds, *reversed(kinds)]):
                rate = wrk(http, options.scratch, TARGET + kinds[name], users, SECONDS, seed)["requests/s"]
                rates.setdefault(name, []).append(rate)
            rows = [{"work": name, "requests/s": statistics.fmean(each)} for name, each in rates.items()]
            since = clock.to_datetime(clock.now() - clock.DAY).replace(hour=0, minute=1).isoformat()
            time.sleep(2)
            for name, path, query in (
                ("performance, all", "performance", {}),
                ("performance, from a time of day", "performance", {"from": since}),
                ("the experiment's result", "experiments/equal", {}),
            ):
                start = time.perf_counter()
                http.get(f"/v1/admin/{path}", params=query).raise_for_status()
                rows.append({"work": name, "s": time.perf_counter() - start})
    return rows, {"ratio": rows[1]["requests/s"] / rows[0]["requests/s"], "performance_s": rows[3]["s"]}
