"""Small generated data sets whose right answers are plain to see."""

import json
from dataclasses import replace

import duckdb
import numpy as np

from crossrec.arrays import offsets
from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.data.histories import Histories
from crossrec.files.offline import read_dataset
from crossrec_app.demo.generator import DOMAINS, TYPES, generate
from crossrec_training.options import Options
from crossrec_training.release.pipeline import train
from crossrec_training.run import Run
from crossrec_training.runtime.processes import Processes
from crossrec_training.runtime.progress import Progress

TASTES = ("red", "blue", "green")
ITEMS_PER_TASTE = 30


def event(user, domain, item, **more):
    return {"user_id": user, "domain": domain, "item_id": item, **more}


def taste_of(item_id):
    return item_id.partition("-")[0]


def checkerboard(users=300, domains=("books", "films"), seed=0, ratings=True, shared=True):
    """Each user likes the items of one taste in every domain, and rates a few of the others badly."""
    rng, events = np.random.default_rng(seed), []
    chances = 1 / np.arange(3, ITEMS_PER_TASTE + 3)
    for user in range(users):
        for domain in domains:
            name, taste = f"u{user}" if shared else f"{domain}-u{user}", user % len(TASTES)
            for item in rng.choice(ITEMS_PER_TASTE, 7, replace=False, p=chances / chances.sum()):
                rating = {"rating": int(rng.integers(4, 6))} if ratings else {}
                events.append(event(name, domain, f"{TASTES[taste]}-{item}", **rating))
            for item in rng.choice(ITEMS_PER_TASTE, 3 * ratings, replace=False):
                events.append(
                    event(name, domain, f"{TASTES[taste - rng.integers(1, 3)]}-{item}", rating=int(rng.integers(1, 3)))
                )
    return events


def catalog(domains=("books", "films")):
    return [
        {
            "domain": domain,
            "item_id": f"{taste}-{n}",
            "title": f"{domain} {taste} {n}",
            "categories": [taste, ("even", "odd")[n % 2]],
        }
        for domain in domains
        for taste in TASTES
        for n in range(ITEMS_PER_TASTE)
    ]


def write_events(path, events):
    path.write_text("".join(json.dumps(each) + "\n" for each in events))
    return path


def dataset_of(events, folder):
    return read_dataset([write_events(folder / "events.jsonl", events)], DEFAULT_EVENT_TYPES)


def write_generated(shop, path, end=1_750_000_000):
    """In order of time, as a log is."""
    columns = {name: getattr(shop, name) for name in ("users", "domains", "items", "types", "ratings", "ages")}
    duck = duckdb.connect()
    duck.register("shop", columns)
    duck.sql(f"""
        SELECT 'user-' || users AS user_id, {list(DOMAINS)}[domains + 1] AS domain, 'item-' || items AS item_id,
               {list(TYPES)}[types + 1] AS type, nullif(ratings, 'nan') AS rating,
               {end} - ages // 1000000 AS timestamp
        FROM shop ORDER BY ages DESC
    """).to_csv(str(path))
    return path


def some_events(shop, rows):
    return replace(shop, **{name: column[rows] for name, column in vars(shop).items() if name != "size"})


def generated_dataset(folder):
    """Large enough for figures that are steady to about a percent."""
    return read_dataset(
        [write_generated(generate(10_000, 400, 120_000, domains=2), folder / "events.csv")], DEFAULT_EVENT_TYPES
    )


def mean_figures(report):
    """NDCG@10 and RMSE over the domains, for users with history there."""
    return [
        np.mean([getattr(entry.model, figure).value for entry in entries if entry.group == "warm"])
        for entries, figure in ((report.ranking, "ndcg"), (report.ratings, "rmse"))
    ]


def train_on(dataset, live=None, **options):
    options = Options(**{"device": "cpu", "budget": 0} | options)
    return train(Run(dataset, options, Processes.on(options.device), live), Progress())


def as_version(checkpoint, version, **changes):
    return replace(checkpoint, provenance=replace(checkpoint.provenance, version=version, **changes))


def histories_of(users):
    """From a list, for each user, of liked item numbers or of {item: weight}."""
    rows = [sorted((user if isinstance(user, dict) else dict.fromkeys(user, 1)).items()) for user in users]
    items, weights = (
        np.array([row[n] for user in rows for row in user], kind) for n, kind in enumerate((np.int32, np.float32))
    )
    likes = Histories.of_likes(offsets([len(user) for user in rows]), items)
    return replace(likes, weights=weights, times=np.arange(len(items)))


def interactions_of(users):
    return histories_of(users).interactions
