import json
import shutil
import subprocess
import sys

import httpx
import numpy as np
import pytest

from crossrec.checkpoint.format import MANIFEST, read_checkpoint, write_checkpoint
from crossrec.checkpoint.store import FolderStore, open_store
from crossrec.errors import CheckpointError, InvalidInputError, UnavailableError
from crossrec.settings import Settings
from tests.support.postgres import free_port
from tests.support.processes import answers, wait_for


def all_scores(model, histories):
    blend = model.rankers["films"].blend
    likes = blend.likes(histories)
    return blend.scores(blend.queries(likes, blend.groups(likes)), np.tile(np.arange(blend.size), (len(likes), 1)))


@pytest.fixture
def copy(checkpoint_folder, tmp_path):
    return shutil.copytree(checkpoint_folder, tmp_path / "copy")


def test_a_checkpoint_scores_the_same_once_it_is_read_back(checkpoint, checkpoint_folder, dataset):
    loaded = read_checkpoint(checkpoint_folder)
    assert (loaded.provenance, loaded.model.scales) == (checkpoint.provenance, checkpoint.model.scales)
    np.testing.assert_array_equal(
        all_scores(loaded.model, dataset.histories), all_scores(checkpoint.model, dataset.histories)
    )


def test_a_checkpoint_holds_nothing_about_any_user(checkpoint_folder, dataset):
    assert not any(b"u299" in path.read_bytes() for path in checkpoint_folder.iterdir() if path.stat().st_size < 50_000)
    assert all(
        len(dataset.histories) not in np.load(path, allow_pickle=False).shape
        for path in checkpoint_folder.glob("*.npy")
    )


@pytest.mark.parametrize("name", ["2.npy", MANIFEST])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: b"", lambda data: data.replace(b"0", b"1", 9) + b" ", None]
)
def test_any_damage_is_noticed(copy, name, damage):
    if damage:
        (copy / name).write_bytes(damage((copy / name).read_bytes()))
    else:
        (copy / name).unlink()
    with pytest.raises(CheckpointError, match=name):
        read_checkpoint(copy)


def test_a_later_format_asks_for_an_upgrade(copy):
    (copy / MANIFEST).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(CheckpointError, match="upgrade crossrec"):
        read_checkpoint(copy)


def test_a_folder_with_files_in_it_is_never_overwritten(checkpoint, copy):
    with pytest.raises(InvalidInputError, match="exists already"):
        write_checkpoint(checkpoint, copy)


def test_a_write_that_fails_leaves_nothing_behind(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left on device")))
    with pytest.raises(UnavailableError, match="No space left"):
        FolderStore(tmp_path / "store").save(checkpoint)
    assert list((tmp_path / "store").iterdir()) == []


@pytest.fixture
def bucket(monkeypatch):
    url = f"http://127.0.0.1:{(port := free_port())}"
    names = {
        "ENDPOINT_URL": url,
        "ALLOW_HTTP": "true",
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "REGION": "us-east-1",
    }
    for name, value in names.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with subprocess.Popen(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_for(lambda: answers(url))
            httpx.put(f"{url}/models").raise_for_status()
            yield server
        finally:
            server.kill()


def test_replicas_share_checkpoints_through_s3(bucket, checkpoint, tmp_path):
    trainer, replica = (open_store(Settings(home=tmp_path / name, model_store="s3://models/shop")) for name in "ab")
    version = checkpoint.provenance.version
    trainer.save(checkpoint)
    assert replica.load(version).provenance == checkpoint.provenance

    (replica.root / version / "1.npy").write_bytes(b"a damaged cache")
    assert replica.load(version).provenance == checkpoint.provenance

    trainer.delete(version)
    with pytest.raises(CheckpointError):
        replica.load(version)
    bucket.kill()
    with pytest.raises(UnavailableError):
        replica.load(version)
