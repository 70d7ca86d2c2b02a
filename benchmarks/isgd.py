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
from crossrec.scoring.ranker import Group
from crossrec_training.evaluation import predict_cases
from crossrec_training.isgd.fit import IsgdTrainer
from crossrec_training.isgd.settings import IsgdSettings
from crossrec_training.rating import case_errors
from crossrec_training.splits import Cases, split_ratings
from crossrec_training.team import ALONE


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def run(options):
    data = public_data.load(options, "ml-1m-ratings")
    dataset, (users, items) = data.dataset, data.numbers(data.test)
    order = np.argsort(users, kind="stable")
    order = order[(users[order] >= 0) & (items[order] >= 0)]
    users, items, truth = users[order], items[order], data.test.rating.to_numpy()[order]
    scale = (truth.min(), truth.max())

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
        list((trainer := IsgdTrainer(histories, ALONE, dataset.items.starts, settings, 0)).epochs())
        return trainer.export(), time.perf_counter() - start

    def on_test(settings):
        fits = [our_fit(dataset.histories, settings) for _ in range(5)]
        predictions = predict_cases(fits[0][0], Cases(dataset.histories, users, order), items)
        return {
            "RMSE": rmse(predictions.clip(*scale) - truth),
            "seconds": statistics.median(seconds for _, seconds in fits),
        }

    target, their_seconds, regularization = min(
        surprise_fit(dataset.histories, each, users, items, truth) for each in (0.05, 0.08, 0.12)
    )

    split, rows = split_ratings(dataset, 0), dataset.histories
    cases = {segment: Cases.of(split, held) for segment, held in split.held_out.items() if segment.group == Group.WARM}
    held = np.concatenate([each.rows for each in cases.values()])
    bar, *_ = surprise_fit(split.train, regularization, rows.users[held], rows.items[held], rows.ratings[held])
    our_fit(split.train, IsgdSettings(epochs=1))  # loads the compiled code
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
        model, seconds = our_fit(split.train, settings)
        # With a margin, since validation and test rows differ by chance.
        if rmse(np.concatenate([case_errors(model, split, *each) for each in cases.items()])) <= bar * 0.998:
            passing.append((seconds, settings))
    quick = min(passing, key=lambda pair: pair[0])[1]
    ours = on_test(quick)
    table = [
        {"fit": f"Surprise SVD, regularisation {regularization}", "RMSE": target, "seconds": their_seconds},
        {"fit": f"ISGD-MF, width {quick.width}, {quick.epochs} epochs", **ours},
        {"fit": "ISGD-MF, starting settings", **on_test(IsgdSettings())},
    ]
    return table, {"ratio": their_seconds / ours["seconds"] if ours["RMSE"] <= target else 0}
