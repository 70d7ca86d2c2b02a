"""python peer_sasrec.py EVENTS HELD_OUT SECONDS: prints SASRec's NDCG@10 after each epoch. It runs without crossrec."""

import json
import sys
import time

import numpy as np
import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def quiet_trainer():
    return Trainer(logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False)


events, held_out = (pd.read_csv(path, dtype={"user_id": str, "item_id": str}) for path in sys.argv[1:3])
dataset = Dataset.construct(events.assign(weight=1, datetime=pd.to_datetime(events.timestamp, unit="s")))
seed_everything(0, verbose=False)
# Narrower than RecTools' default, and with a higher rate: at width 256, ten minutes on a CPU give only a few epochs.
model = SASRecModel(
    n_factors=64,
    n_heads=2,
    loss="sampled_softmax",
    n_negatives=64,
    lr=0.005,
    batch_size=64,
    get_trainer_func=quiet_trainer,
)
points, seconds = [], 0.0
while seconds < float(sys.argv[3]):
    start = time.perf_counter()
    model.fit_partial(dataset, min_epochs=1, max_epochs=1)
    seconds += time.perf_counter() - start
    hits = model.recommend(held_out.user_id, dataset, 10, filter_viewed=True).merge(held_out)
    ndcg = 100 * float((1 / np.log2(hits["rank"] + 1)).sum()) / len(held_out)
    points.append({"epoch": len(points) + 1, "seconds": seconds, "NDCG@10": ndcg})
    print(points[-1], file=sys.stderr)
print(json.dumps(points))
