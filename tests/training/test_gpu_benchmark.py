import json
import subprocess
import sys
from pathlib import Path

# The CPU stands in for the card, and the data is small. No timing is judged.
SCRIPT = """
import runpy, sys
for absent in ("pydantic", "duckdb", "sqlalchemy", "typer", "rich", "xxhash", "threadpoolctl", "pandas"):
    sys.modules[absent] = None
import torch
from benchmarks import gpu
gpu.GPU, gpu.MOVIE_AND_BOOK, gpu.RATED_ITEMS = gpu.Processes.on("cpu"), (300, ((90, 2_000), (120, 2_500))), 900
torch.cuda.is_available, torch.cuda.synchronize, torch.cuda.get_device_name = lambda: True, lambda: None, lambda: "none"
torch.cuda.is_current_stream_capturing = lambda: False
sys.argv[1:] = ["gpu", "--size", "50000"]
runpy.run_module("benchmarks", run_name="__main__")
"""


def test_the_gpu_benchmark_runs_with_the_numeric_libraries_alone():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["isgd_rmse_over_cpu"] == 1
