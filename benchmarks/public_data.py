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


def load(options, default):
    folder, file = options.data / (options.set or default), options.scratch / "train.parquet"
    train, test = (
        pd.concat(
            pd.read_csv(path, dtype={"user_id": str, "item_id": str}, na_filter=False).assign(
                domain=path.name.split(".")[0]
            )
            for path in sorted((folder / part).iterdir())
        )
        for part in ("train", "test")
    )
    duckdb.from_df(train).to_parquet(str(file))
    return PublicData(train, test, file, read_dataset([file], DEFAULT_EVENT_TYPES), pd.Index(np.unique(train.user_id)))
