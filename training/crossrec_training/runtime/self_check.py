"""Fits each model to a few generated users on a device and on the CPU, and compares the results.

`python -m crossrec_training.runtime.self_check cuda:0` prints a JSON line for each part: its name, and why it failed
or null.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from crossrec.arrays import Floats
from crossrec.data.histories import Histories
from crossrec.models.inputs import ModelInput
from crossrec_training.models.als import AlsSettings, fit_als
from crossrec_training.models.etl.fit import EtlTrainer
from crossrec_training.models.etl.settings import EtlSettings
from crossrec_training.models.isgd.fit import IsgdTrainer
from crossrec_training.models.isgd.settings import IsgdSettings
from crossrec_training.runtime.devices import CPU, CPU_ONLY, Devices
from crossrec_training.runtime.processes import Processes

_USERS, _TASTES, _LIKES = 400, 4, 6  # likes in each domain
_STARTS = np.array([0, 40, 80])
_LEAST_CORRELATION = 0.9  # the devices draw different random numbers, so the fits are alike and not equal


def check_torch(device: torch.device) -> None:
    for fit in (_fit_als, _fit_etl):
        _compare(fit, Devices(device, CPU))


def check_numba(device: torch.device) -> None:
    from numba import cuda

    if device.type == "cuda" and not cuda.is_available():
        raise RuntimeError("numba cannot reach it; install the gpu extra: pip install '.[gpu]'")
    _compare(_fit_isgd, Devices(device, device))


def _compare(fit: Callable[[Histories, Processes], Floats], devices: Devices) -> None:
    histories = _generate()
    found, expected = (fit(histories, Processes(each)).ravel() for each in (devices, CPU_ONLY))
    if not np.corrcoef(found, expected)[0, 1] > _LEAST_CORRELATION:
        raise RuntimeError(f"the scores of {fit.__name__.removeprefix('_fit_').upper()} differ from the CPU's")


def _generate() -> Histories:
    """Each user likes items of one taste in both domains, and rates them by the item's number."""
    rng, per_taste = np.random.default_rng(0), _STARTS[1] // _TASTES
    picks = np.sort(rng.random((_USERS, 2, per_taste)).argsort()[..., :_LIKES])
    items = (picks + (np.arange(_USERS) % _TASTES * per_taste)[:, None, None] + _STARTS[:2, None]).ravel()
    starts = np.arange(_USERS + 1) * 2 * _LIKES
    return replace(Histories.of_likes(starts, items), ratings=(3 + items % 3).astype(np.float32))


def _fit_als(histories: Histories, processes: Processes) -> Floats:
    table = fit_als(histories.interactions, processes, _STARTS, AlsSettings(width=_TASTES), 0).table
    similarities: Floats = table @ table.T
    return similarities


def _fit_etl(histories: Histories, processes: Processes) -> Floats:
    trainer = EtlTrainer(histories.interactions, processes, _STARTS, EtlSettings(width=16, epochs=20), 0)
    list(trainer.epochs())
    model, first_domain = trainer.export(), slice(0, _STARTS[1])
    scores: Floats = (
        model.queries(ModelInput(histories, histories.interactions, first_domain), np.ones((_USERS, 2), np.float32))
        @ model.table[first_domain].T
    )
    return scores


def _fit_isgd(histories: Histories, processes: Processes) -> Floats:
    trainer = IsgdTrainer(histories.interactions, processes, _STARTS, IsgdSettings(width=8, epochs=5), 0)
    list(trainer.epochs())
    return trainer.predict(histories.users, histories.items)


def main(device: torch.device) -> None:
    for part, check in (("torch", check_torch), ("numba", check_numba)):
        try:
            with torch.cuda.device(device if device.type == "cuda" else -1):
                check(device)
            cause = None
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        print(json.dumps([part, cause]), flush=True)


if __name__ == "__main__":
    main(torch.device(sys.argv[1]))
