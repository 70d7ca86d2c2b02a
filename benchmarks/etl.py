"""How much sooner the default ETL reaches the best validation NDCG of the paper's recipe."""

import sys
import time
from dataclasses import replace

import numpy as np

from benchmarks import public_data
from crossrec.scoring.ranker import Group
from crossrec_training.etl.fit import EtlTrainer
from crossrec_training.etl.settings import PAPER_RECIPE, EtlSettings
from crossrec_training.likes import count_likes
from crossrec_training.panels import Panel
from crossrec_training.splits import split_likes
from crossrec_training.team import ALONE

PATIENCE = 40  # epochs


def run(options):
    dataset = public_data.load(options, "sport-phone").dataset
    split = split_likes(dataset, 0)
    likes = count_likes(split.train, ALONE, len(dataset.items))
    panels = [Panel.of(split, segment, likes) for segment in split.held_out if segment.group == Group.WARM]

    def ndcg(model):
        """From the user's own code, as in the paper; against 1,000 rivals."""
        ranks = [panel.ranks(panel.mixed([panel.scores(model, np.float32([1, 0]))], [1])) for panel in panels]
        return 100 * float(np.mean([np.mean((each < 10) / np.log2(each + 2)) for each in ranks]))

    def curve(settings):
        """Set-up counts toward the time, and validation does not."""
        points, seconds, start = [], 0.0, time.perf_counter()
        trainer = EtlTrainer(split.train, ALONE, dataset.items.starts, settings, 0)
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
