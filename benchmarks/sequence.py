"""How much sooner the sequence model reaches the best validation NDCG that RecTools' SASRec finds in ten minutes."""

import json
import subprocess
import sys
import time
import venv
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import torch

from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.files.offline import read_dataset
from crossrec.models.inputs import ModelInput
from crossrec_training.models.sequence.fit import SequenceSettings, fit_sequence
from crossrec_training.models.training_set import TrainingSet
from crossrec_training.options import Options
from crossrec_training.run import Run
from crossrec_training.runtime.processes import ONE_PROCESS

PEER_SECONDS = 600


def peer_python(folder):
    """RecTools needs an older numpy than we do."""
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True)
        packages = ("rectools[torch]==0.19.0", f"torch=={torch.__version__.partition('+')[0]}")
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def our_curve(events_file, held_out, settings):
    """Set-up counts toward the time, and validation does not. Like the peer, it is given no words."""
    dataset = read_dataset([events_file], DEFAULT_EVENT_TYPES)
    histories, wanted = dataset.histories, dataset.items.find("items", held_out.item_id.tolist())
    users = ModelInput(histories, histories.interactions, dataset.items.span(0), held_out.timestamp.to_numpy() * 10**6)
    points, start = [], time.perf_counter()

    def validate(epoch):
        nonlocal start
        seconds, model = time.perf_counter() - start + (points[-1]["seconds"] if points else 0), epoch.export()
        scores = model.queries(users, np.ones((len(histories), 1), np.float32)) @ model.table.T
        scores[histories.users, histories.items] = -np.inf
        places = (scores >= scores[np.arange(len(wanted)), wanted][:, None]).sum(axis=1)
        ndcg = 100 * float(np.mean(((places <= 10) & (wanted >= 0)) / np.log2(places + 1)))
        points.append({"epoch": epoch.number, "seconds": seconds, "NDCG@10": ndcg})
        print(points[-1], file=sys.stderr)
        start = time.perf_counter()

    training = TrainingSet.of(dataset, ONE_PROCESS)
    Run(dataset, Options(), ONE_PROCESS).fit(fit_sequence, training, training.bounds(), settings, validate)
    return points


def run(options):
    """Each user's last training event is held out, and ranked among all the items that they have not had."""
    (source,) = (options.data / "timed" / (options.set or "next-ml-1m") / "train").iterdir()
    rows = pd.read_csv(source, dtype={"user_id": str, "item_id": str}).assign(domain="items")
    rows = rows.sort_values(["user_id", "timestamp"], kind="stable")
    is_last, files = ~rows.duplicated("user_id", keep="last"), [options.scratch / f"{n}.csv" for n in range(2)]
    for part, file in zip((rows[~is_last], rows[is_last]), files, strict=True):
        duckdb.from_df(part).to_csv(str(file))

    command = [peer_python(options.cache / "rectools"), Path(__file__).with_name("peer_sasrec.py"), *files]
    our_curve(files[0], rows[is_last], SequenceSettings(epochs=1, width=8))  # loads the compiled code
    ours = our_curve(files[0], rows[is_last], SequenceSettings())
    output = subprocess.run([*command, str(PEER_SECONDS)], stdout=subprocess.PIPE, check=True).stdout
    theirs, best = (max(each, key=lambda point: point["NDCG@10"]) for each in (json.loads(output), ours))
    level = next((point for point in ours if point["NDCG@10"] >= theirs["NDCG@10"]), None)
    table = [
        {"run": "SASRec, at its best", **theirs},
        {"run": "crossrec, on passing that", **(level or {})},
        {"run": "crossrec, at its best", **best},
    ]
    return table, {"ratio": theirs["seconds"] / level["seconds"] if level else 0}
