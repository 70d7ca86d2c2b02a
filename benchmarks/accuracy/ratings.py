"""RMSE on held-out ratings, beside Surprise's SVD and myFM's Bayesian SVD++. The ratio is theirs over ours."""

import sys

import myfm
import numpy as np
import surprise
from scipy.sparse import csr_matrix, diags, hstack, identity

from benchmarks import public_data
from benchmarks.accuracy.service import trained_service

SETS = ("douban-ratings", "ml-100k-ratings")
REGULARIZATIONS, RANK, ROUNDS = (0.05, 0.08, 0.12), 16, 200


def by_service(options, data):
    predictions = np.empty(len(data.test))
    with trained_service(options, data.train) as client:
        for user_id, rows in data.test.reset_index().groupby("user_id"):
            answers = client.predict(rows[["domain", "item_id"]].to_dict("records"), user_id)
            predictions[rows.index] = [each.rating for each in answers]
    return [predictions]


def by_surprise(options, data):
    (users, items), ratings = data.numbers(data.train), data.train.rating.to_numpy()
    frame = data.train.assign(user=users, item=items)[["user", "item", "rating"]]
    reader = surprise.Reader(rating_scale=(ratings.min(), ratings.max()))
    trainset = surprise.Dataset.load_from_df(frame, reader).build_full_trainset()
    for each in REGULARIZATIONS:
        svd = surprise.SVD(n_epochs=40, lr_all=0.01, init_std_dev=0.03, reg_all=each, random_state=0).fit(trainset)
        yield np.array([svd.predict(*pair).est for pair in zip(*data.numbers(data.test), strict=True)])


def by_myfm(options, data):
    """A user is their id and the items that they rated, and an item likewise. The last row of each is for unknowns."""
    shape = (len(data.users) + 1, len(data.dataset.items) + 1)
    rated = csr_matrix((np.ones(len(data.train)), data.numbers(data.train)), shape)
    sides = [
        hstack([identity(each.shape[0]), diags(np.maximum(each.getnnz(axis=1), 1) ** -0.5) @ each], "csr")
        for each in (rated, rated.T.tocsr())
    ]

    def blocks(rows):
        parts = zip(data.numbers(rows), shape, sides, strict=True)
        return [myfm.RelationBlock((numbers % size).tolist(), side) for numbers, size, side in parts]

    model = myfm.MyFMRegressor(rank=RANK, random_seed=0)
    groups, ratings = [*shape, *shape[::-1]], data.train.rating.to_numpy(float)
    model.fit(None, ratings, X_rel=blocks(data.train), n_iter=ROUNDS, n_kept_samples=ROUNDS - 10, group_shapes=groups)
    return [model.predict(None, X_rel=blocks(data.test))]


def run(options):
    rows = []
    for name in public_data.chosen_sets(options, SETS):
        data = public_data.load_set(options, name)
        truth, row = data.test.rating.to_numpy(), {"set": name}
        for side, predict in (("Surprise", by_surprise), ("myFM", by_myfm), ("crossrec", by_service)):
            errors = (each.clip(truth.min(), truth.max()) - truth for each in predict(options, data))
            row[side] = min(float(np.sqrt(np.mean(each**2))) for each in errors)
        print(row, file=sys.stderr)
        rows.append(row)
    return rows, {"ratio": min(min(row["Surprise"], row["myFM"]) / row["crossrec"] for row in rows)}
