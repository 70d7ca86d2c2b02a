"""`format_1` was written by the first release, from generated events. It must open in every later one."""

from pathlib import Path

import numpy as np
import pytest

from crossrec.checkpoint.format import read_checkpoint, write_checkpoint
from crossrec.engine.controls import Controls
from crossrec.engine.engine import Engine
from tests.support.shops import histories_of


def test_a_checkpoint_of_format_1_still_gives_the_same_answers():
    model = read_checkpoint(Path(__file__).with_name("format_1")).model
    history = histories_of([model.items.find(["books", "books", "films"], ["red-0", "red-1", "red-2"]).tolist()])
    engine = Engine.of(model)
    positions, scores = engine.recommend("films", history, Controls(k=3)).of_user(0)
    items = engine.catalog.numbers("films", positions)

    assert set(model.rankers["films"].blend.models) == {"etl", "als", "popularity", "neighbors"}
    assert model.items.ids(items) == ["red-0", "red-1", "red-10"]
    assert scores.tolist() == pytest.approx([1.0938, 0.7624, 0.5467], abs=1e-3)
    assert engine.predict(history, np.array([0, 3]), items).tolist() == pytest.approx(
        [3.9918, 4.2406, 4.2798], abs=1e-3
    )


def test_a_checkpoint_of_format_1_can_be_stored_again(tmp_path):
    old = read_checkpoint(Path(__file__).with_name("format_1"))
    write_checkpoint(old, tmp_path / "again")
    new, history = read_checkpoint(tmp_path / "again"), histories_of([[0], [1, 100]])
    np.testing.assert_equal(*(tuple(Engine.of(each.model).recommend("films", history)) for each in (old, new)))
    assert new.provenance == old.provenance
