"""The sets with times as questions. Such a set has train/DOMAIN.csv.gz, items/DOMAIN.csv.gz and test.csv.gz."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.public_data import read_domains, read_table


class Question(NamedTuple):
    domain: str
    user_id: str
    at: int
    wanted: frozenset
    cart: tuple = ()  # of item ids
    then: tuple = ()  # in place of anything wanted: the events of the visit that was just asked about


@dataclass(frozen=True)
class Task:
    """Its kind is the first word of the set's name. docs/benchmarks.md describes each."""

    kind: str
    train: pd.DataFrame
    catalog: pd.DataFrame
    test: pd.DataFrame

    @classmethod
    def of(cls, folder):
        train, catalog = (read_domains(folder / part).reset_index(drop=True) for part in ("train", "items"))
        return cls(folder.name.partition("-")[0], train, catalog, read_table(folder / "test.csv.gz"))

    @cached_property
    def keys(self):
        """Every domain and item id. The peers number the items by this."""
        rows = pd.concat(each[["domain", "item_id"]] for each in (self.catalog, self.train, self.test))
        return pd.MultiIndex.from_frame(rows.drop_duplicates())

    def numbers(self, rows):
        return self.keys.get_indexer(pd.MultiIndex.from_frame(rows[["domain", "item_id"]]))

    @cached_property
    def is_trained(self):
        """For each item, whether it has an event among the training rows."""
        return np.bincount(self.numbers(self.train), minlength=len(self.keys)) > 0

    @cached_property
    def questions(self):
        groups = {}
        by = {"cart": ("order_id",), "new": ("user_id", "domain")}.get(self.kind, ("user_id", "timestamp"))
        for row in self.test.to_dict("records"):
            groups.setdefault(tuple(row[name] for name in by), []).append(row)
        return [question for rows in groups.values() for question in self._questions_of(rows)]

    def _questions_of(self, rows):
        user_id, at = rows[0].get("user_id"), rows[0].get("timestamp")
        if self.kind == "cart":
            *cart, last = (row["item_id"] for row in rows)
            return [Question(rows[-1]["domain"], user_id, at, frozenset([last]), tuple(cart))]
        wanted = {}
        for row in rows:
            if row.get("type") != "return":
                wanted.setdefault(row["domain"], set()).add(row["item_id"])
        found = [Question(domain, user_id, at, frozenset(ids)) for domain, ids in wanted.items()]
        if self.kind in ("live", "again"):
            found.append(Question("", user_id, at, frozenset(), then=tuple(rows)))
        return found

    def gains(self, recommender):
        """NDCG@10 in percent for each question. A recommender has `answer(question)` and `observe(events)`."""
        discounts, found = 1 / np.log2(np.arange(10) + 2), []
        for question in self.questions:
            if question.wanted:
                hits = [item_id in question.wanted for item_id in recommender.answer(question)[:10]]
                found.append(100 * discounts[: len(hits)] @ hits / discounts[: len(question.wanted)].sum())
            else:
                recommender.observe(question.then)
        return np.array(found)
