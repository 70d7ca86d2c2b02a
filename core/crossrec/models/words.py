"""Scores items by the words that they share with the user's own. It needs no event of an item, and crosses domains."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from crossrec.arrays import Floats, Ints, brief_kernel, kernel
from crossrec.data.words import WordRows
from crossrec.models.base import SparseModel, SparseScores
from crossrec.models.inputs import ModelInput
from crossrec.models.lookup import EMPTY, new_table, slot_of

Rows = tuple[Ints, Ints, Floats]  # the fields of WordRows
_RECENT_DECAY = 0.7  # each event counts this share of the next in the signal `recent`
_POSTINGS = 1_000  # that a blend reads for one user; common words, which have many, tell least
_STRONGEST_WORDS = 40
_STAND_INS = 4


@dataclass(frozen=True)
class Words(SparseModel):
    """Each signal is the cosine of an item's words with those of the user's last event, recent ones, or last fifty.

    A blend gets it exactly for new items. For trained ones it gets the part that the user's most telling words make up.
    """

    signals = ("last", "recent", "all")

    starts: Ints  # the item numbers at which the domains that it reads begin and end
    rows: WordRows  # of every trained item
    postings: WordRows  # the same by word: each one's items, in order

    def scores(self, users: ModelInput, weights: Floats) -> SparseScores:
        starts, words, values = users.once(self, self._profiles)
        strengths = np.einsum("ij,ij->i", values, weights.repeat(starts[1:] - starts[:-1], axis=0))
        found = SparseScores(*_look_up(starts, words, strengths, _fields(self.postings), *users.bounds[:2]))
        if not (count := users.live.new.stop - users.live.new.start):
            return found
        positions = np.tile(np.arange(count) + users.target.stop - users.target.start, (len(weights), 1))
        scores = self._match((starts, words, strengths[:, None]), users, positions)[:, 0]
        owners, places = scores.nonzero()
        new = SparseScores(
            owners.searchsorted(np.arange(len(weights) + 1)),
            positions[0, places].astype(np.int32),
            scores[owners, places],
        )
        return SparseScores.total([found, new], len(weights))

    def signals_at(self, users: ModelInput, positions: Ints) -> Floats:
        return self._match(users.once(self, self._profiles), users, positions)

    def stand_ins(self, users: ModelInput, item: int) -> tuple[Ints, Floats] | None:
        new = users.live.words
        if item - new.first >= len(new.rows):
            return None
        (words, strengths), (first, stop) = new.rows.row(item - new.first), new.neighborhoods[item - new.first]
        _, positions, values = _look_up(
            np.array([0, len(words)]), words, strengths, _fields(self.postings), first, stop
        )
        if not len(positions):
            return None
        distinct, places = np.unique(positions, return_inverse=True)
        totals = np.bincount(places, values) ** 2
        best = np.argsort(-totals, kind="stable")[:_STAND_INS]
        return first + distinct[best], totals[best] / totals[best].sum()

    def _profiles(self, users: ModelInput) -> Rows:
        """Each user's words, with a column of weights for each signal."""
        events, new = users.recent, users.live.words
        rows = (_fields(self.rows), _fields(new.rows))
        return _profiles(
            events.starts, events.items, *rows, int(self.starts[0]), int(self.starts[-1]), new.neighborhoods
        )

    def _match(self, profiles: Rows, users: ModelInput, positions: Ints) -> Floats:
        return _match(*profiles, _fields(self.rows), _fields(users.live.words.rows), users.bounds, positions)


def _fields(rows: WordRows) -> Rows:
    return rows.starts, rows.words, rows.weights


@partial(kernel, inline=True)
def _row(item: int, trained: Rows, new: Rows) -> tuple[Ints, Floats]:
    starts, words, weights = trained if item < len(trained[0]) - 1 else new
    row = item if item < len(trained[0]) - 1 else item - len(trained[0]) + 1
    begin, end = (starts[row], starts[row + 1]) if row < len(starts) - 1 else (0, 0)
    return words[begin:end], weights[begin:end]


@brief_kernel
def _profiles(starts: Ints, items: Ints, trained: Rows, new: Rows, first: int, stop: int, neighborhoods: Ints) -> Rows:
    sizes, count = np.zeros(len(starts) - 1, np.int64), len(trained[0]) - 1
    for user in range(len(sizes)):
        for event in range(starts[user], starts[user + 1]):
            sizes[user] += len(_row(items[event], trained, new)[0])
    profile_starts, size = np.zeros(len(starts), np.int64), 0
    words, values = np.empty(sizes.sum(), np.int32), np.zeros((sizes.sum(), 3), np.float32)
    for user in range(len(sizes)):
        table, share = new_table(sizes[user]), np.float32(1)
        places = np.empty(len(table), np.int64)
        for event in range(starts[user + 1] - 1, starts[user] - 1, -1):
            own, weights = _row(items[event], trained, new)
            if (
                not len(own)
                or not first
                <= (items[event] if items[event] < count else neighborhoods[items[event] - count, 0])
                < stop
            ):
                continue
            for n in range(len(own)):
                slot = slot_of(table, own[n])
                if table[slot] == EMPTY:
                    table[slot], places[slot], words[size] = own[n], size, own[n]
                    size += 1
                values[places[slot], 0] += weights[n] * (share == 1)
                values[places[slot], 1] += weights[n] * share
                values[places[slot], 2] += weights[n]
            share *= np.float32(_RECENT_DECAY)
        for signal in range(1, 3):
            column = values[profile_starts[user] : size, signal]
            column /= max(np.sqrt((column * column).sum()), 1e-9)
        profile_starts[user + 1] = size
    return profile_starts, words[:size], values[:size]


@brief_kernel
def _match(
    starts: Ints,
    words: Ints,
    values: Floats,
    trained: Rows,
    new: Rows,
    bounds: tuple[int, int, int, int],
    positions: Ints,
) -> Floats:
    found, count = np.zeros((len(positions), values.shape[1], positions.shape[1]), np.float32), bounds[1] - bounds[0]
    for user in range(len(positions)):
        table = new_table(starts[user + 1] - starts[user])
        places = np.empty(len(table), np.int64)
        for place in range(starts[user], starts[user + 1]):
            slot = slot_of(table, words[place])
            table[slot], places[slot] = words[place], place
        for n in range(positions.shape[1] if starts[user] < starts[user + 1] else 0):
            position = max(positions[user, n], 0)
            own, weights = _row(position + (bounds[0] if position < count else bounds[2] - count), trained, new)
            for at in range(len(own)):
                slot = slot_of(table, own[at])
                if table[slot] != EMPTY:
                    for signal in range(values.shape[1]):
                        found[user, signal, n] += weights[at] * values[places[slot], signal]
    return found


@brief_kernel
def _look_up(starts: Ints, words: Ints, strengths: Floats, postings: Rows, first: int, stop: int) -> Rows:
    """Reads the postings of each user's strongest words among the items `first` to `stop`, as far as they fit."""
    word_starts, items, weights = postings
    room = (len(starts) - 1) * _POSTINGS
    score_starts, positions, values = (
        np.zeros(len(starts), np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.float32),
    )
    size = 0
    for user in range(len(starts) - 1):
        for place in starts[user] + np.argsort(-strengths[starts[user] : starts[user + 1]])[:_STRONGEST_WORDS]:
            offset = word_starts[words[place]]
            own = items[offset : word_starts[words[place] + 1]]
            begin, end = np.searchsorted(own, first), np.searchsorted(own, stop)
            if strengths[place] > 0 and size - score_starts[user] + end - begin <= _POSTINGS:
                for at in range(begin, end):
                    positions[size], values[size] = own[at] - first, strengths[place] * weights[offset + at]
                    size += 1
        score_starts[user + 1] = size
    return score_starts, positions[:size], values[:size]
