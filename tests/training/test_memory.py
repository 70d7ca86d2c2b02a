import numpy as np

from crossrec_training.runtime.memory import spilled


def test_a_spilled_value_is_equal_aligned_and_holds_no_array_of_its_own():
    rng = np.random.default_rng(0)
    arrays = [rng.random(7) < 0.5, np.empty((0, 3)), rng.random((5, 3), np.float32), rng.random((4, 6)).T]
    copy = spilled({"name": "als", "arrays": arrays})
    assert copy["name"] == "als"
    for mapped, original in zip(copy["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(mapped, original, strict=True)
        assert (mapped.flags.owndata, mapped.flags.aligned, mapped.flags.writeable) == (False, True, True)
    assert spilled(None) is None
