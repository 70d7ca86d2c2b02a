"""How much sooner ISGD-MF than Surprise's SVD comes within half a percent of a well-tuned SVD's RMSE.

Each side tries 48 settings on the same validation split, and is timed for the quickest fit that gets there.
"""

import statistics
import time
from itertools import product

import numpy as np
import pandas as pd
import surprise

from benchmarks import public_data
from crossrec_training.models.isgd.fit import IsgdTrainer
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.runtime.processes import ONE_PROCESS

TOLERANCE = 1.005
WELL_TUNED = {"n_factors": 100, "n_epochs": 40, "lr_all": 0.01, "reg_all": 0.05}


def grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def surprise_on(train, test, _):
    """Gives a function from settings to the seconds of a fit and its predictions. So does `ours_on`."""
    frame = pd.DataFrame({"user": train.users, "item": train.items, "rating": train.ratings})
    trainset = surprise.Dataset.load_from_df(frame, surprise.Reader(rating_scale=(0, 100))).build_full_trainset()

    def fit(settings):
        svd, start = surprise.SVD(**settings, init_std_dev=0.03, random_state=0), time.perf_counter()
        svd.fit(trainset)
        seconds, pairs = time.perf_counter() - start, zip(test[0].tolist(), test[1].tolist(), strict=True)
        return seconds, np.array([svd.predict(*pair).est for pair in pairs])

    return fit


def ours_on(train, test, starts):
    def fit(settings):
        start = time.perf_counter()
        trainer = IsgdTrainer(train, ONE_PROCESS, starts, IsgdSettings(**settings, initial_spread=0.05), 0)
        list(trainer.epochs())
        model, seconds = trainer.export(), time.perf_counter() - start
        return seconds, model.predict(train, test[0].searchsorted(np.arange(len(train) + 1)), test[1].astype(np.int64))

    return fit


SIDES = {
    "Surprise SVD": (
        surprise_on,
        grid(n_epochs=(8, 12, 18, 26), n_factors=(16, 32), reg_all=(0.02, 0.035, 0.05), lr_all=(0.01, 0.02)),
    ),
    "ISGD-MF": (
        ours_on,
        grid(epochs=(3, 4, 6, 9), width=(16, 32), penalty=(0.04, 0.06, 0.12), prior_rounds=(1, 2), audience_width=[0]),
    ),
}


def run(options):
    data = public_data.load(options, "ml-1m-ratings")
    rows, starts, (users, items) = data.dataset.interactions, data.dataset.items.starts, data.numbers(data.test)
    order = np.argsort(users, kind="stable")
    order = order[(users[order] >= 0) & (items[order] >= 0)]
    test = (users[order], items[order], data.test.rating.to_numpy()[order])
    is_held = np.random.default_rng(0).random(len(rows.items)) < 0.1
    train, validation = rows.where(~is_held), (rows.users[is_held], rows.items[is_held], rows.ratings[is_held])

    def rmse(predictions, truth):
        return float(np.sqrt(np.mean((predictions.clip(truth.min(), truth.max()) - truth) ** 2)))

    bar, table = TOLERANCE * rmse(surprise_on(train, validation, starts)(WELL_TUNED)[1], validation[2]), []
    for name, (fitter, tried) in SIDES.items():
        fit, passing = fitter(train, validation, starts), []
        fit(tried[0])  # loads the compiled code
        for settings in tried:
            seconds, predictions = fit(settings)
            passing += [(seconds, settings)] * (rmse(predictions, validation[2]) <= bar)
        quickest, fit = min(passing, key=lambda each: each[0])[1], fitter(rows, test, starts)
        times, (predictions, *_) = zip(*(fit(quickest) for _ in range(3)), strict=True)
        table.append({"fit": f"{name} {quickest}", "s": statistics.median(times), "RMSE": rmse(predictions, test[2])})
    return table, {"ratio": table[0]["s"] / table[1]["s"]}
