"""The sequence model's training data, which stays on the device and is cut into batches there.

An example is a timed like that follows another. A few consecutive ones make a window, and share its item vectors.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossrec import clock
from crossrec.arrays import distinct
from crossrec.data.histories import NO_ORDER, NO_TIME, Histories
from crossrec.models.sequence import GAP_BUCKETS, event_classes
from crossrec_training.models.base import FitInput
from crossrec_training.models.likes import usual_most

_WINDOW = 8  # examples; more would save work, but make those of a batch too much alike
_MOST_PER_USER = 2_000  # their latest events; more would let a bot shape the model
_FAR_SHARE = 0.03  # of the windows, which are moved years ahead, as a request about a log that has gone quiet is


class Batch(NamedTuple):
    items: Tensor  # (windows, events)
    classes: Tensor  # (windows, events)
    places: Tensor  # (windows, slots, events) from 0 for the event just before a slot's target; negative if unseen
    gaps: Tensor  # (windows, slots, events)
    slots: Tensor  # (examples,) those of all the windows' slots that hold an example
    last_gaps: Tensor  # (examples,)
    targets: Tensor  # (examples,)
    weights: Tensor  # (examples,)


class Examples:
    """Items are numbered from the first fitted domain on. A window is known by the row of its first event."""

    def __init__(self, data: FitInput, most_places: int) -> None:
        events, processes = _usable_events(data), data.processes
        items, rows, begins = events.items - data.span.start, np.arange(len(events.items)), events.starts[events.users]
        stops, steps = events.starts[events.users + 1], rows - begins
        same_order = (np.diff(events.orders, prepend=NO_ORDER) == 0) & (events.orders != NO_ORDER)
        goes_on = (steps > 0) & (same_order | (np.diff(events.times, prepend=NO_TIME) == 0))
        visit_firsts = np.maximum.accumulate(np.where(goes_on, 0, rows))
        typical = np.quantile(steps[steps > 0], 0.9) if steps.any() else 1
        self.places = processes.broadcast(int(np.clip(typical, 5, most_places)))
        self.places = data.warm_start.model.places if data.warm_start else self.places
        self.counts = processes.sum(np.bincount(items, None, data.span.stop - data.span.start))
        self.bounds = list(pairwise((data.starts - data.span.start).tolist()))
        by_domain = [rows[(steps > 0) & (items >= first) & (items < stop)] for first, stop in self.bounds]
        self.sizes = processes.sum(np.array([len(each) for each in by_domain]))
        self.windows = [distinct(each - (steps[each] - 1) % _WINDOW) for each in by_domain]
        # For each window, the share of all events that came after its last one.
        times, lasts = np.sort(events.times), (np.minimum(each + _WINDOW, stops[each]) - 1 for each in self.windows)
        self.ages = [1 - times.searchsorted(events.times[each], "right") / max(len(times), 1) for each in lasts]
        minutes, classes = events.times / (60 * clock.SECOND), event_classes(events.weights, events.hides)
        self._items, self._minutes, self._classes, self._weights, self._begins, self._visit_firsts = (
            torch.as_tensor(each, device=processes.device)
            for each in (items.astype(np.int64), minutes, classes, events.weights, begins, visit_firsts)
        )

    def take(self, windows: Tensor, domain: int) -> Batch:
        """In half of the windows, a target sees the earlier lines of its visit. In the others, only earlier visits."""
        firsts, slots = windows[:, None], torch.arange(_WINDOW, device=windows.device)
        begins, draws = self._begins[firsts], torch.rand(firsts.shape, device=windows.device)
        rows = (firsts + slots).clamp(max=len(self._items) - 1)
        visit_firsts = self._visit_firsts[rows]
        ends = torch.where((draws < 0.5) & (visit_firsts > begins), visit_firsts, rows)
        earlier = ends[:, :1] + torch.arange(-self.places, 0, device=windows.device)
        events = torch.cat([earlier.maximum(begins), rows[:, :-1]], dim=1)
        latest = self.places - 1 + (ends - firsts).clamp(min=0)
        places = latest[..., None] - torch.arange(events.shape[1], device=windows.device)
        places[..., : self.places].masked_fill_((earlier < begins)[:, None], -1)

        now = self._minutes[firsts]
        moments = (self._minutes[rows] - now).float() + (draws > 1 - _FAR_SHARE) * (3_000 * 24 * 60)
        waits = moments[..., None] - (self._minutes[events] - now).float()[:, None]
        gaps = waits.clamp_(min=0).add_(1).log2_().clamp_(max=GAP_BUCKETS - 1).long()
        targets, (first, stop) = self._items[rows], self.bounds[domain]
        is_example = (self._begins[rows] == begins) & (rows == firsts + slots) & (targets >= first) & (targets < stop)
        used = is_example.flatten().nonzero()[:, 0]
        of_examples = (
            each.flatten()[used] for each in (gaps.gather(2, latest[..., None]), targets, self._weights[rows])
        )
        return Batch(self._items[events], self._classes[events], places, gaps, used, *of_examples)


def _usable_events(data: FitInput) -> Histories:
    """As in serving, an item that nearly everyone has is not part of a sequence."""
    events, first = data.histories.still_liked(), data.span.start
    events = events.where(events.within(data.span) & (events.times != NO_TIME))
    liked_by = data.processes.sum(np.bincount(events.interactions.items - first, None, data.span.stop - first))
    return events.where((liked_by <= max(usual_most(liked_by), 1))[events.items - first]).last(_MOST_PER_USER)
