"""Generated shops of any size, as files, as trained models and as running services."""

import os
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from unittest import mock

import duckdb
import numpy as np
from threadpoolctl import threadpool_limits

from crossrec.checkpoint.contents import Checkpoint, Provenance
from crossrec.checkpoint.format import read_checkpoint, write_checkpoint
from crossrec.data.dataset import Dataset
from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.engine.live_counts import LikeChanges
from crossrec.files.offline import read_dataset
from crossrec.reports import Report
from crossrec_app.demo.generator import DOMAINS, THEMES, generate, with_order_and_trends
from crossrec_training.evaluation.replay import with_catalog
from crossrec_training.evaluation.splits import split_log
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.models.registry import MODELS
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.options import Options
from crossrec_training.run import Run
from crossrec_training.runtime.processes import ONE_PROCESS
from crossrec_training.runtime.progress import Progress
from crossrec_training.tuning.plans import RankingPlan, RatingPlan
from crossrec_training.tuning.ranking import tune_ranking
from tests.support import postgres
from tests.support.processes import Installation
from tests.support.shops import write_generated

TARGET, USUAL_SIZE = DOMAINS[0], 50_000


@contextmanager
def empty_postgres():
    """With Postgres's default settings, so every commit is flushed to disk."""
    with ExitStack() as stack:
        server = os.environ.get("CROSSREC_TEST_DATABASE_URL") or stack.enter_context(postgres.Cluster(durable=True)).url
        yield stack.enter_context(postgres.empty_database(server))


def write_items(size, domains, folder):
    duckdb.sql(f"""
        SELECT domain, 'item-' || n AS item_id,
               concat_ws(' ', 'Brand' || hash(n) % 300, 'kind' || n // 25, 'range' || n // 400,
                         'colour' || hash(n, 1) % 20, 'size' || hash(n, 2) % 8, 'model' || n) AS title,
               'theme-' || n * {THEMES} // {size} AS category
        FROM range({size}) AS items(n), unnest({list(domains)}) AS domains(domain)
    """).to_csv(str(path := folder / "items.csv"))
    return path


@dataclass(frozen=True)
class TrainedShop:
    size: int
    events: object
    items: object
    folder: object
    dataset: Dataset
    checkpoint: Checkpoint


def trained_shop(options, size=None):
    """Two domains of 50,000 items, or one of any other size. It has order, trends and words to learn."""
    size = size or options.size or USUAL_SIZE
    usual = None if size == USUAL_SIZE else trained_shop(options, USUAL_SIZE).checkpoint
    domains, users = (1, size // 8) if usual else (2, 50_000)
    shop = with_order_and_trends(generate(users, size, max(16 * users, 3 * size * domains), domains=domains))
    # Every item gets an event, so that the model holds them all.
    first = np.random.default_rng(0).choice(len(shop.items), size * domains, replace=False)
    # Handing them out in the order of what these events had picked keeps each near its user's taste.
    first = first[np.lexsort((shop.items[first], shop.domains[first]))]
    shop.domains[first], shop.items[first] = np.divmod(np.arange(len(first)), size)
    events = write_generated(shop, options.scratch / "events.csv", end=int(time.time()))
    items, folder = write_items(size, DOMAINS[:domains], options.scratch), options.cache / f"model-{size}"
    dataset = read_dataset([events], DEFAULT_EVENT_TYPES, [items])
    if not folder.exists():
        write_checkpoint(with_plan_of(usual, dataset) if usual else with_every_model(dataset), folder)
    return TrainedShop(size, events, items, folder, dataset, read_checkpoint(folder))


def with_every_model(dataset):
    """As `crossrec train --budget 0` would, but no model is left out of the blend, however little it helps."""
    forced = {name: replace(spec, least_weight=spec.least_weight or 0.05) for name, spec in MODELS.items()}
    with (
        threadpool_limits(1, "blas"),
        mock.patch.dict(MODELS, forced),
        mock.patch("crossrec_training.tuning.ranking.single_domain_shares", return_value={}),
    ):
        run, split = Run(dataset, Options(budget=0), ONE_PROCESS), split_log(dataset, ONE_PROCESS, 0)
        plan, everything = tune_ranking(run, split, Progress()).plan, TrainingSet.of(dataset, ONE_PROCESS)
        model = RatingPlan(IsgdSettings(), {}).fit(run, everything, Progress())
        model = replace(model, rankers=plan.fit(run, everything, Progress()))
    return Checkpoint(Provenance("generated", 0, 0, {}, Report()), model)


def with_plan_of(checkpoint, dataset):
    """Another shop's blend and re-ranker over models that are fitted briefly, since tuning would take an hour."""
    run, everything = Run(dataset, Options(budget=0), ONE_PROCESS), TrainingSet.of(dataset, ONE_PROCESS)
    plan, brief = RankingPlan.of(checkpoint, run), {"epochs": 1, "iterations": 2}
    settings = {
        name: replace(each, **{key: value for key, value in brief.items() if hasattr(each, key)})
        for name, each in plan.settings.items()
    }
    with threadpool_limits(1, "blas"):
        rankers = replace(plan, settings=settings).fit(run, everything, Progress())
    return replace(checkpoint, model=everything.model(rankers))


def served_histories(shop, users):
    """Some users' histories in the model's numbering."""
    return shop.dataset.histories.of_users(users).renumbered(shop.dataset.items.numbers_in(shop.checkpoint.model.items))


@contextmanager
def installed(shop, options):
    """On Postgres, with a title and a category for every item."""
    with empty_postgres() as url:
        installation = Installation(options.scratch / "home", url)
        installation.run("import", "events", shop.events)
        installation.run("import", "items", shop.items)
        installation.run("models", "add", shop.folder)
        postgres.settle(url)
        yield installation


def engine_of(shop):
    """With the catalog and the live counts, as a service has."""
    likes = shop.dataset.interactions.likes
    engine = with_catalog(shop.checkpoint.model, shop.dataset)
    return engine.with_likes(shop.dataset.items, LikeChanges(likes.items, likes.weights, likes.times))
