"""These run only where there is a GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from crossrec.checkpoint.format import write_checkpoint
from crossrec.errors import TrainingError
from crossrec_training.models.etl.fit import EtlTrainer
from crossrec_training.models.etl.settings import EtlSettings
from crossrec_training.models.isgd.cpu import CpuPass
from crossrec_training.models.isgd.step import Tables
from crossrec_training.runtime.devices import Devices
from crossrec_training.runtime.processes import Processes
from crossrec_training.tuning.variants import read_variants
from tests.support.shops import generated_dataset, mean_figures, train_on

pytestmark = pytest.mark.cuda
GPU = Processes(Devices(*[torch.device("cuda")] * 2))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return generated_dataset(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def memory_limit():
    def limit(megabytes):
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + megabytes * 2**20
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("width", [5, 64])
def test_the_kernel_takes_the_cpus_steps(width):
    from crossrec_training.models.isgd.gpu import CudaPass

    # No two ratings share a user or an item, so their order cannot matter.
    rng, count = np.random.default_rng(0), 1_001
    keys = (part.astype(np.int32) for part in (np.arange(count), rng.permutation(count), rng.integers(0, 2, count)))
    ratings = (*keys, rng.normal(size=count).astype(np.float32))
    on_cpu = Tables(*(torch.rand(count, each) for each in (width + 3, *[width + 1] * 3, 3, 3)))
    on_gpu = Tables(*(table.cuda() for table in on_cpu))
    CpuPass(*ratings, 0)(on_cpu, 0.1)
    CudaPass(*ratings, 0, GPU.device)(on_gpu, 0.1)
    torch.testing.assert_close(on_gpu, on_cpu, check_device=False, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("ranker", "etl", "isgd"),
    [("blend", None, None), ("etl", None, "svd"), ("etl", "aae,loss=cross_entropy,prior=mixture", "rmgm,gd,width=8")],
)
def test_a_gpu_trains_as_well_as_the_cpu(shop, ranker, etl, isgd):
    (gpu_ndcg, gpu_rmse), (cpu_ndcg, cpu_rmse) = (
        mean_figures(
            train_on(shop, device=device, ranker=ranker, pinned=read_variants(etl, isgd)).checkpoint.provenance.report
        )
        for device in ("cuda", "cpu")
    )
    assert gpu_ndcg == pytest.approx(cpu_ndcg, rel=0.03)
    assert gpu_rmse == pytest.approx(cpu_rmse, rel=0.005)


def test_an_etl_step_never_waits_for_the_device(shop):
    epochs = EtlTrainer(shop.histories, GPU, shop.items.starts, EtlSettings(batch_size=50), 0).epochs()
    next(epochs)
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    ) as profile:
        next(epochs)
    calls = [event.name for event in profile.events()]
    assert calls.count("cudaGraphLaunch") > 100
    assert sum("Synchronize" in name for name in calls) < 10


def test_a_batch_too_large_for_the_card_is_made_smaller(shop, memory_limit):
    settings = EtlSettings(width=1_024, epochs=2, batch_size=len(shop.histories))
    trainer = EtlTrainer(shop.histories, GPU, shop.items.starts, settings, 0)
    memory_limit(600)
    list(trainer.epochs())
    assert trainer.batches > 1
    assert np.isfinite(trainer.export().table).all()


def test_tables_too_large_for_the_card_get_a_clear_error(shop, memory_limit):
    memory_limit(10)
    with pytest.raises(TrainingError, match=r"too little memory.*--device cpu"):
        train_on(shop, device="cuda", ranker="etl", pinned=read_variants("width=2048", None))


def test_a_gpus_checkpoint_serves_where_there_is_no_gpu_and_no_torch(dataset, tmp_path):
    checkpoint = train_on(dataset, device="cuda").checkpoint
    assert checkpoint.provenance.settings["devices"] == {"etl": "cuda", "isgd": "cuda"}
    write_checkpoint(checkpoint, tmp_path / "model")
    script = """
import sys
sys.modules["torch"] = None
from fastapi.testclient import TestClient
from crossrec.settings import load_settings
from crossrec_app.api import create_app
from crossrec_app.cli import app

app(["models", "add", "model"], standalone_mode=False)
with TestClient(create_app(load_settings(access_log=False)), headers={"Authorization": "Bearer key"}) as http:
    history = [{"domain": "books", "item_id": f"red-{n}"} for n in range(3)]
    answer = http.post("/v1/recommendations", json={"domain": "films", "history": history}).json()
assert answer["strategy"] == "cross_domain" and all("red" in item["item_id"] for item in answer["items"]), answer
"""
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "", "CROSSREC_API_KEY": "key"}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
