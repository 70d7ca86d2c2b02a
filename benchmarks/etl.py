"""How much sooner the default ETL reaches the best validation NDCG of the paper's recipe."""

import sys
import time
from dataclasses import replace

import numpy as np

from benchmarks import public_data
from crossrec.models.blend import UserGroup
from crossrec_training.evaluation.splits import split_log
from crossrec_training.models.etl.fit import EtlTrainer
from crossrec_training.models.etl.settings import PAPER_RECIPE, EtlSettings
from crossrec_training.runtime.processes import ONE_PROCESS
from crossrec_training.tuning.samples import Sample

PATIENCE = 40  # epochs


def run(options):
    dataset = public_data.load(options, "sport-phone").dataset
    split = split_log(dataset, ONE_PROCESS, 0)
    samples = [
        Sample.of(cases, split.training, domain)
        for (domain, group), cases in split.tuning.items()
        if group == UserGroup.WARM
    ]

    def ndcg(model):
        """From the user's own code, as in the paper; against 1,000 negatives."""
        ranks = [each.ranks(each.total([each.scores(model, np.float32([1, 0]))], [1])) for each in samples]
        return 100 * float(np.mean([np.mean((each < 10) / np.log2(each + 2)) for each in ranks]))

    def curve(settings):
        """Set-up counts toward the time, and validation does not."""
        points, seconds, start = [], 0.0, time.perf_counter()
        trainer = EtlTrainer(split.training.histories.interactions, ONE_PROCESS, split.training.bounds(), settings, 0)
        for epoch in trainer.epochs():
            seconds += time.perf_counter() - start
            points.append({"epoch": epoch, "seconds": seconds, "NDCG@10": ndcg(trainer.export())})
            print(points[-1], file=sys.stderr)
            if epoch - best(points)["epoch"] >= PATIENCE:
                break
            start = time.perf_counter()
        return points

    def best(points):
        return max(points, key=lambda point: point["NDCG@10"])

    curve(EtlSettings(epochs=1))  # loads the compiled code, for both sides
    ours, paper = curve(EtlSettings()), best(curve(replace(PAPER_RECIPE, stop_after=options.epochs)))
    level = next((point for point in ours if point["NDCG@10"] >= paper["NDCG@10"]), None)
    rows = [
        {"run": "paper recipe, at its best", **paper},
        {"run": "default, on passing that", **(level or {})},
        {"run": "default, at its best", **best(ours)},
    ]
    return rows, {"ratio": paper["seconds"] / level["seconds"] if level else 0}
