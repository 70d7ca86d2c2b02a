"""A public data set is a folder with train/DOMAIN.csv and test/DOMAIN.csv."""

from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd

from crossrec.data.dataset import Dataset
from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.files.offline import read_dataset


@dataclass(frozen=True)
class PublicData:
    train: pd.DataFrame
    test: pd.DataFrame
    file: object  # the training rows as one file
    dataset: Dataset
    users: pd.Index  # in the data set's order

    def numbers(self, rows):
        """The user and the item of each row in the data set's numbering; -1 for those that it lacks."""
        return self.users.get_indexer(rows.user_id), self.dataset.items.find(
            rows.domain.tolist(), rows.item_id.tolist()
        )


def read_table(path):
    ids = dict.fromkeys(("user_id", "item_id", "order_id", "title", "categories"), str)
    return pd.read_csv(path, dtype=ids, keep_default_na=False)


def read_domains(folder):
    return pd.concat(read_table(path).assign(domain=path.name.split(".")[0]) for path in sorted(folder.iterdir()))


def chosen_sets(options, usual):
    return options.set.split(",") if options.set else usual


def load(options, default):
    return load_set(options, options.set or default)


def load_set(options, name):
    folder, file = options.data / name, options.scratch / "train.parquet"
    train, test = (read_domains(folder / part) for part in ("train", "test"))
    duckdb.from_df(train).to_parquet(str(file))
    return PublicData(train, test, file, read_dataset([file], DEFAULT_EVENT_TYPES), pd.Index(np.unique(train.user_id)))
