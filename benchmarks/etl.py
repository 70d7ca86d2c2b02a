"""How soon ETL reaches a validation NDCG, beside `implicit`'s ALS and our own implementation of the paper's recipe.

Each side has a small search, and is timed for its quickest fit that comes near the best figure of the weaker side.
"""

import sys
import time
from dataclasses import replace
from itertools import product

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks import public_data
from crossrec.models.blend import UserGroup
from crossrec_training.evaluation.splits import split_log
from crossrec_training.models.etl.fit import EtlTrainer
from crossrec_training.models.etl.settings import PAPER_RECIPE, EtlSettings
from crossrec_training.models.likes import Likes
from crossrec_training.runtime.processes import ONE_PROCESS
from crossrec_training.tuning.samples import Sample, SignalScores

PATIENCE = 5  # epochs
PAPER_RATES = (0.003, 0.01)  # at the paper's own 0.001, it takes over sixty epochs


def run(options):
    dataset = public_data.load(options, "sport-phone").dataset
    split = split_log(dataset, ONE_PROCESS, 0)
    training, likes = split.training, split.training.histories.interactions
    warm = {domain: cases for (domain, group), cases in split.tuning.items() if group == UserGroup.WARM}
    samples = [Sample.of(cases, training, domain) for domain, cases in warm.items()]

    def ndcg(score):
        """Against 1,000 negatives."""
        ranks = [each.ranks(each.total([score(each)], [1])) for each in samples]
        return 100 * float(np.mean([np.mean((each < 10) / np.log2(each + 2)) for each in ranks]))

    def etl_curve(settings):
        """From the user's own code, as in the paper. Set-up counts toward the time, and validation does not."""
        points, seconds, start = [], 0.0, time.perf_counter()
        trainer = EtlTrainer(likes, ONE_PROCESS, training.bounds(), settings, 0)
        for epoch in trainer.epochs():
            seconds, model = seconds + time.perf_counter() - start, trainer.export()
            points.append((seconds, ndcg(lambda sample, model=model: sample.scores(model, np.float32([1, 0])))))
            if epoch - 1 - np.argmax([figure for _, figure in points]) >= PATIENCE:
                break
            start = time.perf_counter()
        print(settings.loss, settings.learning_rate, np.round(points, 2).tolist(), file=sys.stderr)
        return points

    def als_point(factors, iterations, regularization):
        als = AlternatingLeastSquares(factors, regularization, 10, iterations=iterations, random_state=0)
        matrix, start = Likes.of(likes, ONE_PROCESS, training.bounds()).matrix, time.perf_counter()
        als.fit(matrix, show_progress=False)
        seconds, row_of_user = time.perf_counter() - start, (likes.likes.lengths > 0).cumsum() - 1

        def score(sample):
            targets, first = sample.cases.targets, sample.blank_blend.target.start
            users = als.user_factors[row_of_user[targets.users]]
            own = np.einsum("ij,ij->i", users, als.item_factors[targets.items])
            requests = np.unique(targets.requests, return_index=True)[1]
            return SignalScores(own, users[requests] @ als.item_factors[first + sample.negatives].T)

        return seconds, ndcg(score)

    with threadpool_limits(1, "blas"):
        etl_curve(EtlSettings(epochs=1))  # loads the compiled code
        tried = product((32, 64, 128), (3, 6, 20))
        ours = [point for width, epochs in tried for point in etl_curve(EtlSettings(width=width, epochs=epochs))]
        peers = {
            "implicit's ALS": [als_point(*each) for each in product((64, 128, 256), (2, 4, 12), (20, 50))],
            "the paper's recipe": [
                point for rate in PAPER_RATES for point in etl_curve(replace(PAPER_RECIPE, learning_rate=rate))
            ],
        }
    rows = []
    for name, theirs in peers.items():
        best = [max(figure for _, figure in points) for points in (ours, theirs)]
        level = 0.98 * min(best)  # a side's very best figure is partly luck, and may come late
        own, other = (min(seconds for seconds, figure in points if figure >= level) for points in (ours, theirs))
        row = {"against": name, "ETL's best": best[0], "its best": best[1], "NDCG@10 to reach": level}
        rows.append(row | {"ETL s": own, "its s": other, "ratio": other / own})
    return rows, {"ratio": rows[0]["ratio"], "ratio_to_paper_recipe": rows[1]["ratio"]}
