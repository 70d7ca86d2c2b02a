"""Corrects a predicted rating by what a factor model does not see: the pair's own events, time, and words."""

from dataclasses import dataclass

import numpy as np

from crossrec.arrays import Floats, Ints, find_keys, pair_keys
from crossrec.data.interactions import Interactions
from crossrec.data.words import WordRows
from crossrec.models.inputs import NewWords
from crossrec.models.isgd import RatingModel

SIGNALS = (
    *("rejected", "owned", "considered"),  # what the user has done with this item, short of rating it
    "recent_ratings",  # how far their last few ratings were above the model's
    "similar_ratings",  # the same for their ratings of items with the same words
    "words",  # how items with these words are rated; it fades as the item gets ratings of its own
    "user_bias",  # for a new item only, since the factor model has it for the others
)
_RATINGS = 100  # a user's latest, which the signals are made from
_RECENT_DECAY = 0.85  # each rating counts this share of the next


@dataclass(frozen=True)
class RatingContext:
    weights: Floats  # for each of SIGNALS, in spreads of the domain's ratings
    words: WordRows  # of the trained items
    word_biases: Floats  # (words,)
    word_shares: Floats  # (items,) how far each one's words still speak for it

    def predict(self, model: RatingModel, rows: Interactions, starts: Ints, items: Ints, new: NewWords) -> Floats:
        """Like `RatingModel.predict`, but `rows` and `items` may have new items. One that nothing tells of gets NaN."""
        users, is_new = np.arange(len(rows)).repeat(np.diff(starts)), items >= len(self.words)
        trained, known = rows.where(rows.items < len(self.words)), (~is_new).nonzero()[0]
        corrections = self.weights @ self._signals(model, rows, trained, users, items, new)
        domains, ratings = _domains(model, items, new), np.full(len(items), np.nan, np.float32)
        ratings[known] = model.predict(trained, known.searchsorted(starts), items[known])
        told = is_new & (corrections != 0) & (domains >= 0)
        ratings[told] = model.means[domains[told]]
        corrected: Floats = ratings + model.spreads[domains] * corrections
        return corrected

    def _signals(
        self, model: RatingModel, rows: Interactions, trained: Interactions, users: Ints, items: Ints, new: NewWords
    ) -> Floats:
        rated = trained.where(~np.isnan(trained.ratings)).latest(_RATINGS, np.zeros(1, int))
        raters, domains = rated.users, _domains(model, rated.items, new)
        errors, deviations = np.nan_to_num(
            (rated.ratings - [model.predict(trained, rated.starts, rated.items), model.means[domains]])
            / model.spreads[domains]
        )
        later = np.empty(len(raters))
        later[np.lexsort((rated.times, raters))] = rated.starts[raters + 1] - 1 - np.arange(len(raters))

        def user_means(values: Floats, weights: Floats) -> Floats:
            totals, counts = (np.bincount(raters, each, len(rows)) for each in (values * weights, weights))
            means: Floats = (totals / (counts + 1))[users]
            return means

        pairs = find_keys(pair_keys(rows.users, rows.items), pair_keys(users, items))
        states = np.array([rows.rejected, rows.owned & ~rows.rejected, (rows.weights > 0) & ~rows.owned])
        own, (owners, words, strengths) = self.words.take(rated.items), self._words_of(items, new)
        sources = np.arange(len(raters)).repeat(np.diff(own.starts))
        keys, places = np.unique(pair_keys(raters[sources], own.words), return_inverse=True)
        matches = find_keys(keys, pair_keys(users[owners], words))
        similar, similarity = (
            np.bincount(owners, strengths * np.append(np.bincount(places, each), 0)[matches], len(items))
            for each in (own.weights * errors[sources], own.weights)
        )
        return np.array(
            [
                *np.pad(states & np.isnan(rows.ratings), ((0, 0), (0, 1)))[:, pairs],
                user_means(errors, _RECENT_DECAY**later),
                similar / (similarity + 1),
                np.bincount(owners, strengths * self.word_biases[words], len(items))
                * np.where(items < len(self.words), self.word_shares.take(items, mode="clip"), 1),
                user_means(deviations - model.biases[rated.items], np.full(len(raters), 0.3))
                * (items >= len(self.words)),
            ]
        )

    def _words_of(self, items: Ints, new: NewWords) -> tuple[Ints, Ints, Floats]:
        """For each word of some items: the item's place among them, the word, and its weight."""
        parts = []
        for rows, numbers in ((self.words, items), (new.rows, items - len(self.words))):
            places = ((numbers >= 0) & (numbers < len(rows))).nonzero()[0]
            taken = rows.take(numbers[places])
            parts.append((places.repeat(np.diff(taken.starts)), taken.words, taken.weights))
        owners, words, weights = map(np.concatenate, zip(*parts, strict=True))
        return owners, words, weights


def _domains(model: RatingModel, items: Ints, new: NewWords) -> Ints:
    """Negative for a new item of a domain that the model lacks."""
    spans = np.append(new.neighborhoods, [[0, 0]], axis=0).take(items - model.starts[-1], axis=0, mode="clip")
    like_new = np.where(spans[:, 0] < spans[:, 1], spans[:, 0], -1)
    return model.starts.searchsorted(np.where(items < model.starts[-1], items, like_new), "right") - 1
