"""The fast paths of the models of order, words and baskets, against torch or a slow and plain version."""

from collections import Counter

import numpy as np
import pytest
import torch

from crossrec import clock
from crossrec.data.histories import Histories
from crossrec.models.inputs import ModelInput
from crossrec.models.reranker import standardize
from crossrec_training.models.base import FitInput, NoSettings, WarmStart
from crossrec_training.models.baskets import find_baskets
from crossrec_training.models.ease import EaseSettings, fit_ease
from crossrec_training.models.likes import Likes
from crossrec_training.models.reranker import Examples as RerankerExamples
from crossrec_training.models.reranker import fit_reranker
from crossrec_training.models.sequence.examples import Examples
from crossrec_training.models.sequence.fit import SequenceSettings, fit_sequence
from crossrec_training.models.sequence.network import Network
from crossrec_training.models.transitions import TransitionSettings, fit_transitions
from crossrec_training.models.words import fit_words
from crossrec_training.runtime.processes import ONE_PROCESS, Processes
from tests.support import storefront
from tests.support.shops import dataset_of, event, train_on
from tests.support.timed_shops import END


@pytest.fixture
def data(gift_log):
    vocabulary, words = gift_log.features.words
    return FitInput(gift_log.histories, ONE_PROCESS, gift_log.items.starts, words, len(vocabulary), 0)


def last_model(epochs):
    return list(epochs)[-1].export()


def test_serving_makes_the_queries_that_the_torch_network_does(data, monkeypatch):
    examples, histories = Examples(data, 6), data.histories
    network = Network(data, examples.places, 8, 5)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    monkeypatch.setattr(
        torch, "rand", lambda shape, device: torch.full(shape if type(shape) is not int else (shape,), 0.7)
    )
    windows = examples.windows[0][:60]
    batch = examples.take(torch.as_tensor(windows), 0)
    expected = network.queries(network.vectors(torch.arange(len(network.table))), batch, 0, lambda values: values)

    rows = (windows[:, None] + np.arange(batch.places.shape[1])).ravel()[batch.slots]
    assert (histories.items[rows] == batch.targets.numpy()).all()
    before = histories.of_ranges(histories.starts[histories.users[rows]], rows)
    users = ModelInput(before, before.interactions, data.span, histories.times[rows])
    served = network.export(data.starts).queries(users, np.ones((len(rows), 1), np.float32))
    np.testing.assert_allclose(served, expected.detach(), rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_sequence_model_learns_what_follows_in_time_and_what_in_the_same_order(data, gift_log, device):
    model = last_model(fit_sequence(data._replace(processes=Processes.on(device)), SequenceSettings()))
    firsts = gift_log.items.find("gifts", storefront.IDS)
    histories = Histories.of_likes(np.arange(len(firsts) + 1), firsts, END * clock.SECOND)
    for wait, follower in ((0, storefront.accessory), (20 * clock.DAY, storefront.sequel)):
        users = ModelInput(histories, histories.interactions, data.span, histories.times + wait)
        scores = model.queries(users, np.ones((len(firsts), 1), np.float32)) @ model.table.T
        wanted = gift_log.items.find("gifts", [follower(each) for each in storefront.IDS])
        assert ((scores > scores[np.arange(len(wanted)), wanted][:, None]).sum(axis=1) < 10).mean() > 0.6


def test_a_warm_start_with_nothing_new_keeps_the_weights(data):
    earlier = last_model(fit_sequence(data, SequenceSettings(epochs=1, width=8)))
    start = WarmStart(earlier, np.arange(len(earlier.table)), np.arange(data.vocabulary_size), 0)
    again = last_model(fit_sequence(data._replace(warm_start=start, seed=1), SequenceSettings(width=8)))
    for name in ("table", "word_table", "attention", "hidden_layer"):
        np.testing.assert_allclose(getattr(again, name), getattr(earlier, name), atol=1e-6)


def test_transitions_are_the_largest_damped_counts_of_what_followed(data):
    settings, events = TransitionSettings(count=5), data.histories.of_users(np.arange(150))
    found, size = fit_transitions(data._replace(histories=events), settings), data.span.stop
    counts, follows = np.full(size, 3.0), np.zeros((size, size))
    for user in range(len(events)):
        items = events.items[events.starts[user] : events.starts[user + 1]].tolist()
        shares = {item: times**-0.5 for item, times in Counter(items).items()}
        for at, item in enumerate(items):
            counts[item] += shares[item]
            for step, later in enumerate(items[at + 1 : at + 9]):
                follows[item, later] += shares[item] * shares[later] * settings.step_decay**step
    np.fill_diagonal(follows, 0)
    for lists, plain in ((found.after, follows), (found.before, follows.T)):
        plain = plain * np.outer(counts**-settings.source_damping, counts**-settings.target_damping)
        for item in range(size):
            best = np.sort(plain[item])[-5:]
            np.testing.assert_allclose(
                np.sort(lists.similarities[slice(*lists.starts[item : item + 2])]), best[best > 0], 1e-4
            )


def test_word_signals_are_cosines_with_the_last_the_recent_and_all_events(data):
    model, histories, rows = fit_words(data, NoSettings()), data.histories.of_users(np.arange(20)), data.words
    dense = np.zeros((len(rows), data.vocabulary_size))
    dense[np.arange(len(rows)).repeat(np.diff(rows.starts)), rows.words] = rows.weights
    users, everything = ModelInput(histories, histories.interactions, data.span), np.tile(np.arange(len(rows)), (20, 1))
    signals = model.signals_at(users, everything)
    for user in range(20):
        own = dense[histories.items[histories.starts[user] : histories.starts[user + 1]]][::-1]
        for signal, decay in enumerate((0, 0.7, 1)):
            profile = decay ** np.arange(len(own)) @ own
            np.testing.assert_allclose(signals[user, signal], dense @ profile / np.linalg.norm(profile), atol=1e-5)


def test_ease_is_the_ridge_regression_of_each_item_on_the_others(data):
    settings = EaseSettings(count=data.span.stop, user_damping=0, target_damping=0, sharpness=1)
    found, cells = (
        fit_ease(data, settings),
        Likes.of(data.histories.interactions, ONE_PROCESS, data.starts).matrix.toarray(),
    )
    dense, penalty = np.zeros((cells.shape[1],) * 2), settings.penalty * (cells**2).sum(axis=0).mean() ** 0.5
    dense[np.arange(len(dense)).repeat(np.diff(found.starts)), found.items] = found.similarities
    for item in (0, 77):
        others = np.delete(cells, item, axis=1)
        penalties = np.diag(penalty + settings.dropout_odds * (others**2).sum(axis=0))
        weights = np.linalg.solve(others.T @ others + penalties, others.T @ cells[:, item])
        np.testing.assert_allclose(np.delete(dense[:, item], item), weights, atol=1e-5)


@pytest.mark.parametrize(("orders", "expected"), [("aabbc", [[0, 1], [2, 3]]), ([None] * 5, [[0, 1, 2], [3, 4]])])
def test_baskets_are_orders_or_else_events_close_in_time(tmp_path, orders, expected):
    times = (0, 600, 1_200, 90_000, 90_001)
    log = [event("ann", "gifts", f"i{n}", timestamp=END + times[n], order_id=orders[n]) for n in range(5)]
    baskets = find_baskets(dataset_of([*log, event("bob", "gifts", "i0", timestamp=END + 90_002)], tmp_path).histories)[
        0
    ]
    assert [each.tolist() for each in np.split(baskets.items, baskets.starts[1:-1])] == expected


def test_the_reranker_learns_what_no_linear_blend_can_and_is_served_as_it_was_fitted():
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(3_000, 3, 20)).astype(np.float32)
    best = (signals[:, 0] * signals[:, 1]).argmax(axis=1)
    examples = RerankerExamples(
        signals, np.zeros((3_000, 20), np.float32), np.eye(20, dtype=np.float32)[best], np.arange(3_000) < 500
    )
    reranker = fit_reranker(examples, np.ones(5, bool), False, 0)
    assert (reranker.scores(signals).argmax(axis=1) == best).mean() > 0.7

    def layer(weights, values):
        return values @ weights[..., :-1].T + weights[..., -1]

    inputs = standardize(signals, reranker.scaling).transpose(0, 2, 1)
    hidden = layer(reranker.second_layer, layer(reranker.first_layer, inputs).clip(min=0)).clip(min=0)
    np.testing.assert_allclose(
        reranker.scores(signals), layer(reranker.linear, inputs) + hidden @ reranker.output, atol=1e-3
    )


def test_words_link_domains_that_share_no_users(tmp_path):
    gifts = storefront.events(users=60)
    cards = [each | {"domain": "cards", "user_id": f"other-{each['user_id']}"} for each in gifts]
    items = [each | {"domain": domain} for each in storefront.items() for domain in ("gifts", "cards")]
    log = storefront.read(tmp_path, gifts + cards, items)
    front = storefront.Front.of(train_on(log).checkpoint.model, log)
    listed = front.engine.recommend("gifts", front.history("kite-1", "kite-8", domain="cards"))
    assert listed.strategies == ["cross_domain"]
    assert Counter(map(storefront.kind_of, front.ids(listed)))["kite"] >= 7
