"""Finds the best items for a query without computing most of their scores.

The scan reads an int8 copy of a domain's item vectors, turned so that the first HEAD dimensions carry most of a
typical score, and sorted from the longest vector to the shortest. An item is dropped as soon as the length of its
unread dimensions shows that it cannot reach the shortlist. The caller then scores the shortlist exactly.

In hundreds of dimensions a vector never points straight along a query, so the bound is taken with a `slack` that
training calibrates for each index.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from crossrec.arrays import Flags, Floats, Ints, kernel
from crossrec.models.allowed import Allowed
from crossrec.models.base import NOTHING, SparseScores
from crossrec.models.linear import add_product, dot

HEAD = 32
SPARE_PER_PLACE = 4  # from which on a shortlist is a pool
_CHUNK = 16_384
_SELECTIVE = 0.2  # a filter that admits under this share has its rows listed, which beats passing over the others
_SAMPLE_EVERY = 8
_FEW = 500  # admitted items, which are scanned with no slack
_EVERY_ROW = np.array([-1], np.int32)
_threads = threading.local()


@dataclass(frozen=True)
class ScanIndex:
    order: Ints  # the position in each row
    rows: Ints  # the row of each position
    item_basis: Floats  # (width, width) turns item vectors
    query_basis: Floats  # its inverse, which turns queries so that the products stay the same
    units: Floats  # (width,) a code stands for code · unit · step
    steps: Floats  # (items,)
    heads: Ints  # (items, HEAD)
    tails: Ints  # (items, width - HEAD)
    lengths: Floats  # (items,)
    tail_lengths: Floats  # (items,)
    slack: float = 1.0  # the largest cosine that unread dimensions are expected to have with a query
    pool_slack: float = 1.0  # the same where a shortlist has many spare places, which let it be hastier

    @classmethod
    def build(cls, vectors: Callable[[Ints], Floats], size: int, queries: Floats) -> Self:
        """`vectors` gives the rows at some positions, and `queries` is a sample of those to come."""
        chunks = np.array_split(np.arange(size), size // _CHUNK + 1)
        item_basis, query_basis, units = _bases(vectors(np.arange(0, size, size // _CHUNK + 1)), queries)
        codes = np.empty((size, len(units)), np.int8)
        steps, lengths, tail_lengths = np.empty((3, size), np.float32)
        for chunk in chunks:
            turned = vectors(chunk) @ item_basis
            lengths[chunk], tail_lengths[chunk] = (np.linalg.norm(part, axis=1) for part in (turned, turned[:, HEAD:]))
            turned /= units
            steps[chunk] = np.maximum(np.abs(turned).max(axis=1) / 127, 1e-30)
            codes[chunk] = np.rint(turned / steps[chunk, None])
        order = np.argsort(-lengths, kind="stable").astype(np.int32)
        heads, tails = codes[order, :HEAD], codes[order, HEAD:]
        rows = np.argsort(order).astype(np.int32)
        return cls(
            order, rows, item_basis, query_basis, units, steps[order], heads, tails, lengths[order], tail_lengths[order]
        )

    def shortlist(self, vectors: Floats, sparse: SparseScores, allowed: Allowed, k: int, spare: int = 0) -> Ints:
        """(users, more than k + spare) positions in no order, padded with NOTHING, that hold each user's best k."""
        slack = min(self.pool_slack, self.slack) if spare >= SPARE_PER_PLACE * k else self.slack
        admitted = allowed.admitted
        among = admitted.rows_in(self.rows) if admitted.count < _SELECTIVE * len(self.rows) else _EVERY_ROW
        arguments: list[Any] = [self.order, self.rows, self.query_basis, self.units, self.steps, self.heads, self.tails]
        arguments += [self.lengths, self.tail_lengths, np.float32(slack if admitted.count > _FEW else 1), vectors]
        arguments += [*sparse, among, admitted.flags, allowed.blocked_starts, allowed.blocked, _zeros(len(self.rows))]
        return _scan(k + 6 + k // 8 + spare, *arguments)  # a few more than k, since the codes are rounded


def _zeros(size: int) -> Floats:
    """This thread's own, since making a million zeros takes as long as a scan."""
    if len(zeros := getattr(_threads, "zeros", np.empty(0, np.float32))) < size:
        zeros = _threads.zeros = np.zeros(size, np.float32)
    return zeros


def _bases(items: Floats, queries: Floats) -> tuple[Floats, Floats, Floats]:
    """A basis in which queries have unit variance in every direction, and items the most in the first ones."""
    # A model that is not finite is still built, so that the release gate can refuse it by name.
    items, queries = (np.nan_to_num(part, posinf=0, neginf=0) for part in (items, queries))
    moments = queries.T.astype(np.float64) @ queries / len(queries)
    # The sample may miss directions that later queries take, so none is allowed to count for nothing.
    spreads = np.diag(moments)
    variances, axes = np.linalg.eigh(moments + np.diag(0.05 * spreads + 1e-6 * spreads.max() + 1e-12))
    whitened = items @ (axes * np.sqrt(variances))
    energies, turn = np.linalg.eigh(whitened.T @ whitened / len(items))
    energies, turn = energies[::-1].clip(min=0), turn[:, ::-1]
    units = np.sqrt(energies + 0.1 * energies.mean() + 1e-30)
    parts = (axes * np.sqrt(variances)) @ turn, ((axes / np.sqrt(variances)) @ turn).T, units
    item_basis, query_basis, units = (np.ascontiguousarray(part, np.float32) for part in parts)
    # Zeros fill the width up to whole SIMD registers.
    room, none = (0, -len(units) % HEAD), (0, 0)
    return np.pad(item_basis, (none, room)), np.pad(query_basis, (room, none)), np.pad(units, room, constant_values=1)


@kernel
def _scan(
    count: int,
    order: Ints,
    rows: Ints,
    query_basis: Floats,
    units: Floats,
    steps: Floats,
    heads: Ints,
    tails: Ints,
    lengths: Floats,
    tail_lengths: Floats,
    slack: np.float32,
    vectors: Floats,
    sparse_starts: Ints,
    sparse_positions: Ints,
    sparse_values: Floats,
    among: Ints,
    admitted: Flags,
    blocked_starts: Ints,
    blocked: Ints,
    extra: Floats,
) -> Ints:
    """`extra` holds a user's sparse terms by row. It is all zeros before and after."""
    found = np.full((len(vectors), count), NOTHING, np.int64)
    codes = np.empty(len(units), np.int16)
    is_listed = len(among) == 0 or among[0] >= 0
    for user in range(len(vectors)):
        touched, reached = np.empty(sparse_starts[user + 1] - sparse_starts[user], np.int32), 0
        for n in range(sparse_starts[user], sparse_starts[user + 1]):
            if sparse_positions[n] < len(rows) and admitted[sparse_positions[n]]:  # a new item is not in the index
                touched[reached] = sparse_positions[n]
                reached += extra[rows[sparse_positions[n]]] == 0
                extra[rows[sparse_positions[n]]] += sparse_values[n]
        touched = touched[:reached]
        _put_largest_first(touched, rows, extra, count)
        for n in range(blocked_starts[user], blocked_starts[user + 1]):
            if 0 <= blocked[n] < len(rows):
                extra[rows[blocked[n]]] = -np.inf

        query = np.zeros(len(units), np.float32)
        add_product(query, query_basis, vectors[user])
        reach, tail_reach = slack * np.sqrt(dot(query, query)), slack * np.sqrt(dot(query[HEAD:], query[HEAD:]))
        head, tail = codes[:HEAD], codes[HEAD:]
        head_step, tail_step = _encode(query[:HEAD], units[:HEAD], head), _encode(query[HEAD:], units[HEAD:], tail)

        # The items with a sparse term go first. They raise the bar early, and the rest can then end at a length.
        best = np.full(count, -np.inf, np.float32)
        for n in range(len(touched) + (len(among) if is_listed else len(order))):
            row = rows[touched[n]] if n < len(touched) else among[n - len(touched)] if is_listed else n - len(touched)
            score = extra[row]
            if n < len(touched):
                extra[row] = -np.inf
            elif reach * lengths[row] <= best[0]:
                break
            if score + reach * lengths[row] <= best[0]:
                continue
            score += steps[row] * head_step * _dot_codes(head, heads, row)
            if score + tail_reach * tail_lengths[row] > best[0] and admitted[order[row]]:
                score += steps[row] * tail_step * _dot_codes(tail, tails, row)
                if score > best[0]:
                    replace_least(best, found[user], score, order[row])

        for position in touched:
            extra[rows[position]] = 0
        for n in range(blocked_starts[user], blocked_starts[user + 1]):
            if 0 <= blocked[n] < len(rows):
                extra[rows[blocked[n]]] = 0
    return found


@kernel
def _put_largest_first(touched: Ints, rows: Ints, extra: Floats, count: int) -> None:
    """Moves about `count` positions with the largest sparse terms to the front. A sample shows how large those are."""
    if len(touched) > 2 * count:
        largest, unused = np.full(count // _SAMPLE_EVERY + 1, -np.inf, np.float32), np.empty(count, np.int64)
        for position in touched[::_SAMPLE_EVERY]:
            if extra[rows[position]] > largest[0]:
                replace_least(largest, unused, extra[rows[position]], 0)
        front = 0
        for n in range(len(touched)):
            if extra[rows[touched[n]]] >= largest[0]:
                touched[front], touched[n] = touched[n], touched[front]
                front += 1


@kernel
def _encode(query: Floats, units: Floats, codes: Ints) -> np.float32:
    """Rounds a part of a query to 12 bits, so that its products are sums of integers. Returns the size of a step."""
    step = np.float32(1e-30)
    for at in range(len(query)):
        step = max(step, abs(query[at] * units[at]) / np.float32(2047))
    for at in range(len(query)):
        codes[at] = np.rint(query[at] * units[at] / step)
    return step


@partial(kernel, inline=True)
def _dot_codes(query: Ints, codes: Ints, row: int) -> np.float32:
    total = np.int32(0)
    for at in range(len(query)):
        total = np.int32(total + np.int32(query[at]) * np.int32(codes[row, at]))
    return np.float32(total)


@kernel
def replace_least(scores: Floats, positions: Ints, score: np.float32, position: int) -> None:
    """`scores` is a heap with the least on top, and `positions` moves with it."""
    at = 0
    while 2 * at + 1 < len(scores):
        child = 2 * at + 1
        if child + 1 < len(scores) and scores[child + 1] < scores[child]:
            child += 1
        if scores[child] >= score:
            break
        scores[at], positions[at] = scores[child], positions[child]
        at = child
    scores[at], positions[at] = score, position
