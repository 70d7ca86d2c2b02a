"""Chooses where to train. A GPU is used only once it has computed what the CPU does."""

import json
import logging
import subprocess
import sys
from functools import cache
from typing import NamedTuple

import torch

from crossrec.errors import TrainingError
from crossrec_training.options import Device

_log = logging.getLogger(__name__)

_CHECK_SECONDS = 180  # the first use of a card loads its libraries and compiles a kernel
CPU = torch.device("cpu")


class Devices(NamedTuple):
    torch: torch.device  # for the models that are written in torch
    numba: torch.device  # for ISGD-MF's kernel, which also needs the `gpu` extra


CPU_ONLY = Devices(CPU, CPU)


def choose_devices(wanted: Device, card: int = 0) -> Devices:
    """With `auto`, the CPU takes over whatever fails on the card, and the log says why. With `cuda`, that raises."""
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return CPU_ONLY
    if not torch.cuda.is_available():
        raise TrainingError("--device cuda was asked for, but torch finds no CUDA device")
    gpu = torch.device("cuda", card)
    faults = check_in_subprocess(str(gpu))
    if "torch" in faults:
        if wanted == "cuda":
            raise TrainingError(f"the GPU failed its self-check: {faults['torch']}; use --device cpu")
        _log.warning("training on the CPU, because the GPU failed its self-check: %s", faults["torch"])
        return CPU_ONLY
    if "numba" in faults:
        _log.warning("ISGD-MF cannot train on the GPU: %s", faults["numba"])
    return Devices(gpu, CPU if faults else gpu)


def is_gpu_failure(error: Exception) -> bool:
    """torch reports much of what its libraries say as a plain RuntimeError, and numba has classes of its own."""
    described = f"{type(error).__module__} {error}".lower()
    is_typed = isinstance(error, torch.OutOfMemoryError | torch.AcceleratorError)
    return is_typed or any(name in described for name in ("cuda", "cublas", "cusparse", "cusolver"))


@cache
def check_in_subprocess(device: str) -> dict[str, str]:
    """The cause for each part that failed. A bad driver can hang or abort a process, or spoil its later CUDA calls."""
    command = [sys.executable, "-m", "crossrec_training.runtime.self_check", device]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_CHECK_SECONDS)
        output, ending = done.stdout, f"the check exited with code {done.returncode}"
    except subprocess.TimeoutExpired as error:
        output, ending = error.stdout or b"", f"the check did not end within {_CHECK_SECONDS} seconds"
    verdicts = dict(json.loads(line) for line in output.splitlines() if line.startswith(b'["'))
    return {part: cause for part in Devices._fields if (cause := verdicts.get(part, ending))}
