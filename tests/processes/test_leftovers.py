"""What a process may leave behind: temporary files, and compiled kernels."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from crossrec.scratch import scratch_folder
from tests.support.processes import wait_for

HOLD_A_FOLDER = """
from crossrec.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "events.csv").write_text("ann")
    print(folder, flush=True)
    input()
"""


def test_a_killed_process_leaves_no_temporary_files(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(
        [sys.executable, "-c", HOLD_A_FOLDER], env=os.environ | {"TMPDIR": tmp_path}, **pipes
    ) as child:
        folder = Path(child.stdout.readline().strip())
        assert (folder / "events.csv").exists()
        os.killpg(child.pid, signal.SIGKILL)
    wait_for(lambda: not folder.exists(), seconds=10)


def test_the_next_process_removes_what_a_power_cut_left_but_no_folder_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (abandoned := tmp_path / "crossrec-scratch-old").mkdir()
    (abandoned / "events.csv").touch()
    with scratch_folder() as in_use:
        (in_use / "events.csv").touch()
        with scratch_folder():
            assert (abandoned.exists(), in_use.exists()) == (False, True)


def test_a_cached_kernel_follows_a_change_to_one_that_it_calls_from_another_file(tmp_path):
    (package := tmp_path / "shop").mkdir()
    (package / "__init__.py").touch()
    head = "from crossrec.arrays import kernel\n"
    (package / "outer.py").write_text(
        f"{head}from shop.inner import inner\n@kernel\ndef outer():\n    return inner()\n"
    )
    command = [sys.executable, "-Bc", "from shop.outer import outer; print(outer(), len(outer.stats.cache_hits))"]
    answers = []
    for value in (1, 1, 2):
        (package / "inner.py").write_text(f"{head}@kernel\ndef inner():\n    return {value}\n")
        answers.append(subprocess.check_output(command, text=True).split())
    assert answers == [["1", "0"], ["1", "1"], ["2", "0"]]
