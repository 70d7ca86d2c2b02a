"""Generated shops of any size, as files, as trained models and as running services."""

import os
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import duckdb
import numpy as np
from threadpoolctl import threadpool_limits

from crossrec.checkpoint.contents import Checkpoint, Provenance
from crossrec.checkpoint.format import read_checkpoint, write_checkpoint
from crossrec.data.dataset import Dataset
from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.files.offline import read_dataset
from crossrec.reports import Report
from crossrec_app.demo.generator import DOMAINS, THEMES, generate
from crossrec_training.evaluation.splits import split_log
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.options import Options
from crossrec_training.run import Run
from crossrec_training.runtime.processes import ONE_PROCESS
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.ranking import tune_ranking
from tests.support import postgres
from tests.support.processes import Installation
from tests.support.shops import train_on, write_generated

TARGET = DOMAINS[0]


@contextmanager
def empty_postgres():
    """With Postgres's default settings, so every commit is flushed to disk."""
    with ExitStack() as stack:
        server = os.environ.get("CROSSREC_TEST_DATABASE_URL") or stack.enter_context(postgres.Cluster(durable=True)).url
        yield stack.enter_context(postgres.empty_database(server))


def write_items(size, domains, folder):
    duckdb.sql(f"""
        SELECT domain, 'item-' || n AS item_id, 'The title of item ' || n AS title,
               'theme-' || n * {THEMES} // {size} AS category
        FROM range({size}) AS items(n), unnest({list(domains)}) AS domains(domain)
    """).to_csv(str(path := folder / "items.csv"))
    return path


@dataclass(frozen=True)
class TrainedShop:
    size: int
    events: object
    folder: object
    dataset: Dataset
    checkpoint: Checkpoint


def trained_shop(options):
    """Two domains of 50,000 items, or one of any other size. Every item has an event, so the model holds them all."""
    size = options.size or 50_000
    domains, users = (2, 50_000) if size == 50_000 else (1, size // 8)
    shop = generate(users, size, max(16 * users, 3 * size * domains), domains=domains)
    first = np.random.default_rng(0).choice(len(shop.items), size * domains, replace=False)
    # Handing them out in the order of what these events had picked keeps each near its user's taste.
    first = first[np.lexsort((shop.items[first], shop.domains[first]))]
    shop.domains[first], shop.items[first] = np.divmod(np.arange(len(first)), size)
    events, folder = write_generated(shop, options.scratch / "events.csv"), options.cache / f"model-{size}"
    dataset = read_dataset([events], DEFAULT_EVENT_TYPES)
    if not folder.exists():
        write_checkpoint(train_on(dataset).checkpoint if size == 50_000 else ranking_only(dataset), folder)
    return TrainedShop(size, events, folder, dataset, read_checkpoint(folder))


def ranking_only(dataset):
    """The default blend without the report and the rating model, which would only add to the wait."""
    with threadpool_limits(1, "blas"):
        run, split = Run(dataset, Options(budget=0), ONE_PROCESS), split_log(dataset, ONE_PROCESS, 0)
        plan, everything = tune_ranking(run, split, Progress()).plan, TrainingSet.of(dataset, ONE_PROCESS)
        return Checkpoint(
            Provenance("ranking", 0, 0, {}, Report()), everything.model(plan.fit(run, everything, Progress()))
        )


def served_histories(shop, users):
    """Some users' histories in the model's numbering."""
    return shop.dataset.histories.of_users(users).renumbered(shop.dataset.items.numbers_in(shop.checkpoint.model.items))


@contextmanager
def installed(shop, options):
    """On Postgres, with a title and a category for every item."""
    items = write_items(shop.size, shop.dataset.items.domains, options.scratch)
    with empty_postgres() as url:
        installation = Installation(options.scratch / "home", url)
        installation.run("import", "events", shop.events)
        installation.run("import", "items", items)
        installation.run("models", "add", shop.folder)
        postgres.settle(url)
        yield installation
