import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from crossrec_training.runtime.memory import release_free_memory, spilled

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs glibc and /proc")


def test_a_spilled_value_is_equal_aligned_and_holds_no_array_of_its_own():
    rng = np.random.default_rng(0)
    arrays = [rng.random(7) < 0.5, np.empty((0, 3)), rng.random((5, 3), np.float32), rng.random((4, 6)).T]
    copy = spilled({"name": "als", "arrays": arrays})
    assert copy["name"] == "als"
    for mapped, original in zip(copy["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(mapped, original, strict=True)
        assert (mapped.flags.owndata, mapped.flags.aligned, mapped.flags.writeable) == (False, True, True)
    assert spilled(None) is None


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


@on_linux
def test_a_spilled_value_gives_its_memory_back_and_keeps_what_was_written():
    mapped = spilled(np.zeros(64 * 2**20, np.uint8))
    release_free_memory()
    mapped[:] = 7
    before = resident_mb()
    release_free_memory()
    assert before - resident_mb() > 60
    assert (mapped == 7).all()


@on_linux
def test_a_fit_gets_its_large_arrays_from_the_kernel_only_once():
    script = """
import resource
from crossrec_training.runtime.memory import reusing_memory

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    b"x" * 2**26
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with reusing_memory():
    first, again = faults(), faults()
assert again < first / 10, (first, again)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
