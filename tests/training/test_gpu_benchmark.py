import json
import subprocess
import sys
from pathlib import Path

import pytest

# The CPU stands in for a faulty card, on which ISGD-MF takes no step. The data is small, and no timing is judged.
SCRIPT = """
import runpy, sys
for absent in ("pydantic", "duckdb", "sqlalchemy", "typer", "rich", "xxhash", "threadpoolctl", "pandas"):
    sys.modules[absent] = None
import torch
from benchmarks import gpu
gpu.GPU, gpu.MOVIE_AND_BOOK, gpu.RATED_ITEMS = gpu.Processes.on("cpu"), (300, ((90, 2_000), (120, 2_500))), 900
torch.cuda.is_available, torch.cuda.synchronize, torch.cuda.get_device_name = lambda: True, lambda: None, lambda: "none"
torch.cuda.is_current_stream_capturing = lambda: False
sound = gpu.IsgdTrainer
gpu.IsgdTrainer = lambda rows, on, starts, settings, seed: sound(
    rows, on, starts, gpu.replace(settings, rate=0) if on is gpu.GPU else settings, seed
)
sys.argv[1:] = ["gpu", "--size", "50000"]
runpy.run_module("benchmarks", run_name="__main__")
"""


def test_the_gpu_benchmark_shows_a_faulty_card_with_the_numeric_libraries_alone():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout.splitlines()[-1])
    assert figures["isgd_rmse_over_spread"] < 0.9  # the generated ratings can be learned
    assert figures["isgd_rmse_over_cpu"] == pytest.approx(1 / figures["isgd_rmse_over_spread"], rel=0.02)
