"""What every ranking model must do."""

import numpy as np
import pytest

from crossrec.scoring.ranker import Group
from crossrec_training.als import AlsSettings, fit_als
from crossrec_training.likes import Likes, count_likes
from crossrec_training.members import families
from crossrec_training.neighbors import NeighborSettings, fit_neighbors
from crossrec_training.options import Options
from crossrec_training.panels import Panel
from crossrec_training.progress import Progress
from crossrec_training.run import Run
from crossrec_training.splits import split_likes
from crossrec_training.team import ALONE, Team
from tests.support.shops import ITEMS_PER_TASTE


@pytest.mark.parametrize("name", ["etl", "als", "neighbors"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_model_finds_the_checkerboard_within_and_across_domains(dataset, name, device):
    split, family = split_likes(dataset, 0), families(Run(dataset, Options(device), Team.on(device)))[name]
    likes = count_likes(split.train, ALONE, len(dataset.items))
    member = family.fit(split.train, dataset.items.starts, family.start, Progress())
    assert len(split.held_out) == 4
    for segment in split.held_out:
        panel = Panel.of(split, segment, likes)
        signal = panel.signals(member)[segment.group == Group.COLD]
        assert np.mean(panel.ranks(panel.mixed([signal], [1])) < ITEMS_PER_TASTE) > 0.9


@pytest.mark.filterwarnings("ignore:OpenBLAS")
def test_als_and_its_fold_in_score_as_the_implicit_library_does(dataset):
    from implicit.cpu.als import AlternatingLeastSquares

    likes, settings = (
        Likes.of(dataset.histories, ALONE, dataset.items.starts),
        AlsSettings(width=3, balance=1, iterations=60),
    )
    ours = fit_als(dataset.histories, ALONE, likes.starts, settings, 0)
    confidence = likes.scaled(likes.per_user**-settings.user_damping, ours.item_confidence)
    confidence.data += 1
    theirs = AlternatingLeastSquares(
        3, settings.shrinkage * likes.noise_level(confidence), iterations=settings.iterations, random_state=0
    )
    theirs.fit(confidence, show_progress=False)
    expected = theirs.recalculate_user(np.arange(confidence.shape[0]), confidence) @ theirs.item_factors.T
    liked = dataset.histories.where(dataset.histories.weights > 0)
    queries = ours.queries(liked, dataset.items.span(0), np.ones((len(liked), 2), np.float32))
    np.testing.assert_allclose(queries @ ours.table.T, expected, atol=2e-3)


def test_neighbours_are_the_largest_entries_of_the_dense_similarity(dataset):
    likes, settings = Likes.of(dataset.histories, ALONE, dataset.items.starts), NeighborSettings(count=6)
    found, cells = fit_neighbors(dataset.histories, ALONE, likes.starts, settings), likes.matrix.toarray()
    spans = [dataset.items.span(domain) for domain in range(2)]
    damped = np.hstack(
        [cells[:, span] * cells[:, span].sum(1, keepdims=True) ** -settings.user_damping for span in spans]
    )
    dense = (
        cells.T
        @ damped
        * np.outer(
            *(np.maximum(cells.sum(0), 1) ** -power for power in (settings.source_damping, settings.target_damping))
        )
    )
    np.fill_diagonal(dense, 0)
    for item in range(spans[0].stop):
        row = slice(*found.starts[item : item + 2])
        best = np.concatenate([np.sort(dense[item, span])[-count:] for span, count in zip(spans, (6, 3), strict=True)])
        np.testing.assert_allclose(found.similarities[row], dense[item, found.items[row]], rtol=1e-4)
        np.testing.assert_allclose(np.sort(found.similarities[row]), np.sort(best[best > 0]), rtol=1e-4)
