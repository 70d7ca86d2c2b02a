"""A GPU that fails, as far as a CPU can play one."""

from unittest import mock

import pytest
import torch

from crossrec.errors import TrainingError
from crossrec_training.models.etl.fit import EtlTrainer
from crossrec_training.models.etl.settings import EtlSettings
from crossrec_training.options import Options
from crossrec_training.release import pipeline
from crossrec_training.run import Run
from crossrec_training.runtime import devices, self_check
from crossrec_training.runtime.devices import CPU, CPU_ONLY, Devices, choose_devices
from crossrec_training.runtime.processes import ONE_PROCESS, Processes
from crossrec_training.runtime.progress import Progress

GPU = torch.device("cuda", 0)


@pytest.fixture
def _seeming_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)


@pytest.mark.usefixtures("_seeming_gpu")
def test_a_card_that_does_not_work_gives_the_cpu_and_a_message_unless_it_was_demanded(caplog):
    assert choose_devices("auto", card=99) == CPU_ONLY
    assert "training on the CPU, because the GPU failed its self-check" in caplog.text
    with pytest.raises(TrainingError, match="failed its self-check"):
        choose_devices("cuda", card=99)


@pytest.mark.usefixtures("_seeming_gpu")
def test_a_check_that_hangs_is_a_failure(monkeypatch, caplog):
    monkeypatch.setattr(devices, "_CHECK_SECONDS", 0.01)
    assert choose_devices("auto", card=98) == CPU_ONLY
    assert "did not end within" in caplog.text


@pytest.mark.usefixtures("_seeming_gpu")
def test_a_card_that_only_numba_cannot_use_still_trains_the_torch_models(monkeypatch):
    monkeypatch.setattr(devices, "check_in_subprocess", lambda _: {"numba": "no gpu extra"})
    assert choose_devices("auto") == Devices(GPU, CPU)


def test_the_self_check_passes_right_results_and_catches_wrong_ones(monkeypatch):
    self_check.check_torch(CPU)
    self_check.check_numba(CPU)
    predict, calls = self_check.IsgdTrainer.predict, iter((-1, 1))
    monkeypatch.setattr(self_check.IsgdTrainer, "predict", lambda *arguments: predict(*arguments)[:: next(calls)])
    with pytest.raises(RuntimeError, match="ISGD differ from the CPU's"):
        self_check.check_numba(CPU)


def test_when_the_card_fails_in_the_middle_auto_trains_on_the_cpu(dataset, monkeypatch):
    def train(run, _):
        if run.processes.device == GPU:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return "trained on the CPU"

    monkeypatch.setattr(pipeline, "_train", train)
    processes = Processes(Devices(GPU, GPU))
    assert pipeline.train(Run(dataset, Options("auto"), processes), Progress()) == "trained on the CPU"
    with pytest.raises(TrainingError, match=r"illegal memory access.*--device cpu"):
        pipeline.train(Run(dataset, Options("cuda"), processes), Progress())


def test_a_card_that_was_asked_for_and_is_too_small_gives_a_clear_message(dataset, monkeypatch):
    monkeypatch.setattr(pipeline, "_train", mock.Mock(side_effect=torch.OutOfMemoryError("CUDA out of memory")))
    with pytest.raises(TrainingError, match="too little memory"):
        pipeline.train(Run(dataset, Options("cuda"), Processes(Devices(*[torch.device("cuda")] * 2))), Progress())


def test_running_out_of_memory_while_adam_builds_its_state_halves_the_batches(dataset, monkeypatch):
    trainer = EtlTrainer(
        dataset.interactions, ONE_PROCESS, dataset.items.starts, EtlSettings(epochs=1, batch_size=300), 0
    )
    zeros_like, failures = torch.zeros_like, [torch.OutOfMemoryError()]

    def failing(*arguments, **options):
        if "memory_format" in options and failures:
            raise failures.pop()
        return zeros_like(*arguments, **options)

    monkeypatch.setattr(torch, "zeros_like", failing)
    assert (list(trainer.epochs()), trainer.batches) == ([1], 2)
