"""How much sooner ISGD-MF reaches the RMSE of Surprise's tuned SVD.

Each side is timed for one fit with its chosen settings, from ratings in memory. Surprise's regularisation is the best
of three on the test rows. Ours is the quickest of a few short fits that matches Surprise on a validation split.
"""

import statistics
import time
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import surprise

from benchmarks import public_data
from crossrec_training.models.isgd.fit import IsgdTrainer
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.runtime.processes import ONE_PROCESS


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def run(options):
    data = public_data.load(options, "ml-1m-ratings")
    dataset, (users, items) = data.dataset, data.numbers(data.test)
    order = np.argsort(users, kind="stable")
    order = order[(users[order] >= 0) & (items[order] >= 0)]
    users, items, truth = users[order], items[order], data.test.rating.to_numpy()[order]
    rows, scale = dataset.interactions, (truth.min(), truth.max())

    def surprise_fit(histories, regularization, users, items, truth):
        frame = pd.DataFrame({"user": histories.users, "item": histories.items, "rating": histories.ratings})
        trainset = surprise.Dataset.load_from_df(frame, surprise.Reader(rating_scale=scale)).build_full_trainset()
        svd, start = (
            surprise.SVD(n_epochs=40, lr_all=0.01, init_std_dev=0.03, reg_all=regularization, random_state=0),
            time.perf_counter(),
        )
        svd.fit(trainset)
        seconds = time.perf_counter() - start
        return (
            rmse([svd.predict(*pair).est for pair in zip(users.tolist(), items.tolist(), strict=True)] - truth),
            seconds,
            regularization,
        )

    def our_fit(histories, settings):
        start = time.perf_counter()
        list((trainer := IsgdTrainer(histories, ONE_PROCESS, dataset.items.starts, settings, 0)).epochs())
        return trainer.export(), time.perf_counter() - start

    def on_test(settings):
        fits = [our_fit(dataset.interactions, settings) for _ in range(5)]
        predictions = fits[0][0].predict(rows, users.searchsorted(np.arange(len(rows) + 1)), items)
        return {
            "RMSE": rmse(predictions.clip(*scale) - truth),
            "seconds": statistics.median(seconds for _, seconds in fits),
        }

    target, their_seconds, regularization = min(
        surprise_fit(dataset.interactions, each, users, items, truth) for each in (0.05, 0.08, 0.12)
    )

    is_held = np.random.default_rng(0).random(len(rows.items)) < 0.1
    train, held = rows.where(~is_held), rows.where(is_held)
    bar, *_ = surprise_fit(train, regularization, held.users, held.items, held.ratings)
    our_fit(train, IsgdSettings(epochs=1))  # loads the compiled code
    passing = [(np.inf, IsgdSettings())]
    for width, epochs, penalty, rounds in product((16, 32), (4, 6, 9, 14), (0.04, 0.06, 0.12), (1, 2)):
        settings = replace(
            IsgdSettings(),
            width=width,
            epochs=epochs,
            penalty=penalty,
            prior_rounds=rounds,
            initial_spread=0.05,
            audience_width=0,
        )
        model, seconds = our_fit(train, settings)
        # With a margin, since validation and test rows differ by chance.
        if (
            rmse(model.predict(train, held.starts, held.items.astype(np.int64)).clip(*scale) - held.ratings)
            <= bar * 0.998
        ):
            passing.append((seconds, settings))
    quick = min(passing, key=lambda pair: pair[0])[1]
    ours = on_test(quick)
    table = [
        {"fit": f"Surprise SVD, regularisation {regularization}", "RMSE": target, "seconds": their_seconds},
        {"fit": f"ISGD-MF, width {quick.width}, {quick.epochs} epochs", **ours},
        {"fit": "ISGD-MF, starting settings", **on_test(IsgdSettings())},
    ]
    return table, {"ratio": their_seconds / ours["seconds"] if ours["RMSE"] <= target else 0}
