import json
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import numpy as np
import pytest

from crossrec.checkpoint.format import MANIFEST, read_checkpoint, write_checkpoint
from crossrec.checkpoint.store import BucketStore, FolderStore, open_store
from crossrec.errors import CheckpointError, InvalidInputError, UnavailableError
from crossrec.settings import Settings
from tests.support.postgres import free_port
from tests.support.processes import answers, wait_for


def all_scores(model, histories):
    blend = model.rankers["films"].blend
    return blend.scores(blend.queries(blend.prepare(histories)), np.tile(np.arange(blend.size), (len(histories), 1)))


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


def test_a_slow_download_goes_on_as_long_as_bytes_keep_coming(checkpoint_folder, checkpoint, tmp_path, monkeypatch):
    class Dripping(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.content = (checkpoint_folder / self.path.rpartition("/")[2]).read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(self.content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            for at in range(0, len(self.content), size := len(self.content) // 8 + 1):
                time.sleep(pause * self.path.endswith("json"))
                self.wfile.write(self.content[at : at + size])

    monkeypatch.setattr(BucketStore, "_SILENCE_SECONDS", 1)
    with ThreadingHTTPServer(("127.0.0.1", 0), Dripping) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
        pause = 0.25
        assert BucketStore("s3://models", tmp_path / "a").load("v").provenance == checkpoint.provenance
        pause = 2
        with pytest.raises(UnavailableError):
            BucketStore("s3://models", tmp_path / "b").load("v")
        server.shutdown()


def test_a_loaded_checkpoint_holds_no_file_open(checkpoint_folder):
    before = len(list(Path("/dev/fd").iterdir()))
    loaded = read_checkpoint(checkpoint_folder)
    assert (len(list(Path("/dev/fd").iterdir())) <= before, len(loaded.model.items)) == (True, 180)
