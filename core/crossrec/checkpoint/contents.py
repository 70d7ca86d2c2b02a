"""What a checkpoint holds, and how a model is taken apart into a JSON tree and arrays.

The tree mirrors the dataclasses in `_PARTS`, so their tags and field names are part of the format.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from crossrec.data.item_index import ItemIndex
from crossrec.data.scales import RatingScale
from crossrec.data.words import Vocabulary, WordRows
from crossrec.models.blend import Blend
from crossrec.models.isgd import RatingModel
from crossrec.models.model import Model
from crossrec.models.ranker import Ranker
from crossrec.models.rating_context import RatingContext
from crossrec.models.registry import MODELS_BY_TAG
from crossrec.models.reranker import Reranker
from crossrec.models.scan import ScanIndex
from crossrec.reports import Report

_PARTS: dict[str, Any] = {
    "model": Model,
    "item_index": ItemIndex,
    "rating_scale": RatingScale,
    "ranker": Ranker,
    "blend": Blend,
    "scan_index": ScanIndex,
    "isgd": RatingModel,
    "rating_context": RatingContext,
    "reranker": Reranker,
    "vocabulary": Vocabulary,
    "word_rows": WordRows,
    **MODELS_BY_TAG,
}
_TAGS = {part: tag for tag, part in _PARTS.items()}


@dataclass(frozen=True)
class Provenance:
    """Where a model came from and how good it is."""

    version: str
    created_at: int
    snapshot_at: int  # when the last event that it was trained on had arrived
    settings: dict[str, Any]  # the options of the run, and under each model's name, the settings that won
    report: Report


@dataclass(frozen=True)
class Checkpoint:
    provenance: Provenance
    model: Model


def flatten(model: Model) -> tuple[Any, dict[str, Any]]:
    """The tree, and the arrays that it names by their files. An array that several parts share is named once."""
    arrays: dict[int, tuple[str, Any]] = {}

    def node(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"array": arrays.setdefault(id(value), (f"{len(arrays)}.npy", value))[0]}
        if isinstance(value, dict):
            return {"map": [[key, node(entry)] for key, entry in value.items()]}
        if type(value) in _TAGS:
            return {"part": _TAGS[type(value)], "fields": {f.name: node(getattr(value, f.name)) for f in fields(value)}}
        return value

    return node(model), dict(arrays.values())


def rebuild(node: Any, arrays: dict[str, Any]) -> Any:
    match node:
        case {"array": name}:
            return arrays[name]
        case {"map": entries}:
            return {key: rebuild(entry, arrays) for key, entry in entries}
        case {"part": tag, "fields": parts}:
            return _PARTS[tag](**{key: rebuild(entry, arrays) for key, entry in parts.items()})
    return node


def is_finite(model: Model) -> bool:
    """Whether no weight is infinite or NaN, but for the means of domains without ratings."""
    means = model.ratings and model.ratings.means
    weights = (array for array in flatten(model)[1].values() if array.dtype.kind == "f" and array is not means)
    return all(np.isfinite(array.sum(dtype=np.float64)) for array in weights)
