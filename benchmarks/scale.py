"""How time and memory grow with the log: every command and the console, on generated shops. Needs wrk and Postgres.

The ratio is ten times the time at a tenth of the size over the time at the whole, for the step that grows most.
"""

import sys
import time

import numpy as np

from benchmarks import generated
from benchmarks.generated import TARGET
from benchmarks.load import peak_mb, timed_command, wrk
from benchmarks.routes import milliseconds
from crossrec_app.demo.generator import DOMAINS, generate, with_order_and_trends
from tests.support import browser, postgres
from tests.support.processes import Installation
from tests.support.shops import some_events, write_generated

EVENTS_PER_USER, EVENTS_PER_ITEM = 20, 40
MOST_FOR_MINOR_COMMANDS = 2_000_000
GROWING = ("import events", "train", "export recommendations")


def run(options):
    largest = options.size or 20_000_000
    sizes, steps = (largest // 10, largest), {}
    for size in sizes:
        for step, figures in measure(size, options.scratch / str(size)):
            print(size, step, figures, file=sys.stderr, flush=True)
            steps.setdefault(step, {}).update({f"{name} at {size:,}": value for name, value in figures.items()})
    ratios = (10 * steps[step][f"s at {sizes[0]:,}"] / steps[step][f"s at {largest:,}"] for step in GROWING)
    rows = [{"step": step, **figures} for step, figures in steps.items()]
    return rows, {
        "ratio": min(ratios),
        "training_peak_mb": steps["train"][f"MB at {largest:,}"],
        "retrain_share": steps["retrain"][f"s at {largest:,}"] / steps["train"][f"s at {largest:,}"],
    }


def write_log(size, folder):
    """A log of that many events, and the hundredth more that came next."""
    users, items = size // EVENTS_PER_USER, size // EVENTS_PER_ITEM // len(DOMAINS)
    shop = with_order_and_trends(generate(users, items, size + size // 100))
    is_next = shop.ages < np.quantile(shop.ages, 1 / 101)
    parts = {"events.csv": ~is_next, "next.csv": is_next}
    return [write_generated(some_events(shop, part), folder / name, int(time.time())) for name, part in parts.items()]


def measure(size, folder):
    users, items = size // EVENTS_PER_USER, size // EVENTS_PER_ITEM // len(DOMAINS)
    with generated.empty_postgres() as url:
        shop = Installation(folder, url, access_log=False)
        events, next_day = write_log(size, folder)
        yield "migrate", timed_command(shop, "migrate")
        yield "import events", timed_command(shop, "import", "events", events)
        yield "import items", timed_command(shop, "import", "items", generated.write_items(items, DOMAINS, folder))
        postgres.settle(url)
        yield "train", timed_command(shop, "train", "--budget", 0, "--device", "cpu")
        report = shop.json("models", "show")["report"]
        print(size, "falls in NDCG@10 without each part:", report["model_gains"], file=sys.stderr)
        yield "import 1% more", timed_command(shop, "import", "events", next_day)
        yield "retrain", timed_command(shop, "train", "--budget", 0, "--device", "cpu")
        assert shop.json("models", "show")["settings"]["updates"] or size < 50_000, "the retrain was no update"
        yield from serve(shop, users)
        lists = ("--domain", TARGET, "--out", "lists.parquet")
        yield "export recommendations", timed_command(shop, "export", "recommendations", *lists)

        version = shop.json("models", "show")["version"]
        commands = ["--help", "study --list", "import list", "models list", "models show", "models prune --keep 1"]
        yield from ((command, timed_command(shop, *command.split())) for command in commands)
        yield "models add", timed_command(shop, "models", "add", folder / "models" / version)
        yield "models activate", timed_command(shop, "models", "activate", version)
        yield "delete a user's events", timed_command(shop, "delete", "events", "--user-id", "user-7")
        if size <= MOST_FOR_MINOR_COMMANDS:
            for what in ("events", "items", "neighbors", "neighbors --of users"):
                yield f"export {what}", timed_command(shop, "export", *what.split(), "--out", "out.parquet")
            tests = write_generated(generate(5_000, items, 10_000, seed=1), folder / "test.csv")
            yield "evaluate 10,000 events", timed_command(shop, "evaluate", tests)
            yield "import undo", timed_command(shop, "import", "undo", 1)


def serve(shop, users):
    start = time.perf_counter()
    with shop.serving("--no-worker") as http:
        yield "serve: ready", {"s": time.perf_counter() - start}
        http.get("/v1/admin/stats", timeout=None).raise_for_status()
        yield "serve: first stats, from the start", {"s": time.perf_counter() - start}
        rate = wrk(http, shop.home, TARGET, users, 10)["requests/s"]
        yield "serve: 1,000 lists", {"s": 1_000 / rate, "MB": peak_mb(http.process.pid)}
        for path in (
            f"recommendations?domain={TARGET}&user_id=user-{{}}",
            "history?user_id=user-{}",
            f"items?domain={TARGET}&search=nothing+{{}}",
            *("domains", "admin/sample-users", "admin/stats", "admin/jobs", "admin/models"),
        ):
            times = milliseconds(lambda n, path=path: http.get(f"/v1/{path.format(n)}").raise_for_status(), 9)
            yield f"GET /v1/{path.partition('?')[0]}", {"s": times["median ms"] / 1_000}
        if browser.find_chromium():
            yield from open_pages(http)


def open_pages(http):
    """From the address to the last list, with nothing in the browser's cache."""
    with browser.chromium() as chromium:
        chromium.new_page().goto(f"{http.base_url}/healthz")  # lets the browser finish starting
        for name in ("explore", "data", "models"):
            page, start = chromium.new_page(), time.perf_counter()
            browser.signed_in(page, http, name)
            browser.settled(page)
            yield f"console: {name}", {"s": time.perf_counter() - start}
            assert not page.get_by_role("alert").count()
            page.close()
