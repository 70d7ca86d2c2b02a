"""`format_1` was written by the first release, from generated events. It must open in every later one."""

from pathlib import Path

import numpy as np
import pytest

from crossrec.checkpoint.format import read_checkpoint
from crossrec.scoring.ranker import hidden_positions
from crossrec.scoring.scan import Filter
from tests.support.shops import histories_of


def test_a_checkpoint_of_format_1_still_gives_the_same_answers():
    model = read_checkpoint(Path(__file__).with_name("format_1")).model
    history = histories_of([model.items.find(["books", "books", "films"], ["red-0", "red-1", "red-2"]).tolist()])
    ranker = model.rankers["films"]
    blend = ranker.blend
    allowed = Filter(np.zeros(blend.size, np.int32), np.array([True]), *hidden_positions(history, blend.target))
    positions, scores = ranker.top(blend.queries(history, blend.groups(history)), allowed, 3)
    items = positions[0] + blend.target.start

    assert (set(blend.embeddings), blend.neighbors is not None) == ({"etl", "als", "popularity"}, True)
    assert model.items.ids(items) == ["red-0", "red-1", "red-10"]
    assert scores[0].tolist() == pytest.approx([1.0938, 0.7624, 0.5467], abs=1e-3)
    assert model.ratings.predict(history, np.array([0, 3]), items).tolist() == pytest.approx(
        [3.9918, 4.2406, 4.2798], abs=1e-3
    )
