"""ETL, the sequence model and ISGD-MF on one GPU, on generated data. It needs only numpy, scipy, torch and numba."""

import statistics
import time
from dataclasses import replace

import numpy as np
import torch

from crossrec import clock
from crossrec.arrays import offsets
from crossrec.data.histories import Histories
from crossrec.data.interactions import Interactions
from crossrec.data.words import NO_WORDS
from crossrec_training.models.base import FitInput
from crossrec_training.models.etl.fit import EtlTrainer
from crossrec_training.models.etl.settings import PAPER_RECIPE, EtlSettings
from crossrec_training.models.isgd.fit import IsgdTrainer
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.models.sequence.fit import SequenceSettings, fit_sequence
from crossrec_training.runtime.devices import Devices
from crossrec_training.runtime.processes import ONE_PROCESS, Processes

GPU = Processes(Devices(*[torch.device("cuda")] * 2))
MOVIE_AND_BOOK = (29_476, ((24_091, 591_258), (41_884, 579_131)))  # users, and each domain's items and likes
RATINGS_PER_USER, RATED_ITEMS = 208, 17_770  # the shape of the Netflix Prize data


def run(options):
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a CUDA device")
    torch.manual_seed(0)
    likes, starts = generated_likes()
    ours, paper = (
        seconds_an_epoch(EtlTrainer(likes, GPU, starts, replace(recipe, stop_after=10), 0).epochs())
        for recipe in (EtlSettings(), PAPER_RECIPE)
    )
    rows = [
        {"fit": "ETL, paper recipe", "device": "GPU", "ms an epoch": 1000 * paper},
        {"fit": "ETL", "device": "GPU", "ms an epoch": 1000 * ours},
    ]
    count = options.size or 100_000_000
    train, test = generated_ratings(count)
    for processes, model in ((ONE_PROCESS, "svd"), (GPU, "svd"), (GPU, "symmetric")):
        trainer = IsgdTrainer(train, processes, offsets([RATED_ITEMS]), IsgdSettings(model=model), 0)
        seconds = seconds_an_epoch(trainer.epochs())
        rows.append(
            {
                "fit": f"ISGD-MF, {model}",
                "device": "GPU" if processes is GPU else "CPU",
                "ms an epoch": 1000 * seconds,
                "million updates/s": count / seconds / 1e6,
                "RMSE": float(np.sqrt(np.mean((trainer.predict(test.users, test.items) - test.ratings) ** 2))),
            }
        )
    on_cpu, on_gpu = rows[2:4]
    timed = replace(Histories.of_likes(likes.starts, likes.items), times=np.arange(len(likes.items)) * clock.DAY // 100)
    for processes, device in ((ONE_PROCESS, "CPU"), (GPU, "GPU")):
        data = FitInput(timed, processes, starts, NO_WORDS.padded(starts[-1]), 0, 0)
        seconds = seconds_an_epoch(fit_sequence(data, SequenceSettings(epochs=3)))
        rows.append({"fit": "sequence", "device": device, "ms an epoch": 1000 * seconds})
    return rows, {
        "ratio": paper / ours,
        "isgd_updates_per_second": 1e6 * on_gpu["million updates/s"],
        "isgd_rmse_over_cpu": on_gpu["RMSE"] / on_cpu["RMSE"],
        "isgd_rmse_over_spread": on_cpu["RMSE"] / float(test.ratings.std()),
        "sequence_speed_up": rows[-2]["ms an epoch"] / rows[-1]["ms an epoch"],
        "gpu": torch.cuda.get_device_name(),
    }


def seconds_an_epoch(epochs):
    """The median, which leaves out the first epoch's compiling and recording."""
    moments = [time.perf_counter()]
    for _ in epochs:
        torch.cuda.synchronize()
        moments.append(time.perf_counter())
    return statistics.median(np.diff(moments))


def generated_likes():
    users, domains = MOVIE_AND_BOOK
    starts = offsets([items for items, _ in domains])
    pairs = [distinct_pairs(users, *domain) for domain in domains]
    keys = torch.cat(
        [who * starts[-1] + what + first for (who, what), first in zip(pairs, starts, strict=False)]
    ).sort()[0]
    return histories(
        keys // starts[-1], keys % starts[-1], torch.full_like(keys, torch.nan, dtype=torch.float), users
    ), starts


def generated_ratings(count):
    """Stars from biases, 16 tastes and noise. A further hundredth is held out."""
    users = count // RATINGS_PER_USER
    who, what = distinct_pairs(users, RATED_ITEMS, count + count // 100)

    def draw(size, spread):
        return spread * torch.randn(size, device=GPU.device)

    stars = 3.6 + draw(users, 0.4)[who] + draw(RATED_ITEMS, 0.45)[what] + draw(len(who), 0.7)
    for taste in range(16):
        stars += draw(users, 0.35 / (taste + 1) ** 0.5)[who] * draw(RATED_ITEMS, 1)[what]
    stars, held = stars.round().clamp(1, 5), torch.randperm(len(who), device=GPU.device) >= count
    return (histories(who[part], what[part], stars[part], users) for part in (~held, held))


def distinct_pairs(users, items, count):
    """In order. Users' activity and items' popularity both have long tails."""
    reaches = [
        (spread * torch.randn(size, device=GPU.device).double()).exp().cumsum(0)
        for size, spread in ((users, 1.1), (items, 1.5))
    ]
    keys = torch.empty(0, dtype=torch.long, device=GPU.device)
    while len(keys) < count:
        who, what = (
            torch.searchsorted(each, each[-1] * torch.rand(count, dtype=torch.double, device=GPU.device))
            for each in reaches
        )
        keys = torch.cat([keys, who * items + what]).unique()
    keys = keys[torch.randperm(len(keys), device=GPU.device) < count]
    return keys // items, keys % items


def histories(who, what, ratings, users):
    size, starts = len(who), offsets(who.bincount(minlength=users).cpu().numpy())
    ones = np.ones(size, np.float32)
    return Interactions(
        starts, what.int().cpu().numpy(), ones, ones > 0, ones < 0, ratings.cpu().numpy(), np.zeros(size, np.int64)
    )
