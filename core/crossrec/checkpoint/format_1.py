"""Converts the tree of a checkpoint in format 1 to today's, such that it scores as it did."""

from typing import Any

_TAGS = {
    "Model": "model",
    "ItemIndex": "item_index",
    "RatingScale": "rating_scale",
    "Ranker": "ranker",
    "Blend": "blend",
    "ScanIndex": "scan_index",
    "RatingModel": "isgd",
    "Als": "als",
    "Etl": "etl",
    "Neighbors": "neighbors",
    "Popularity": "popularity",
}
_GROUP_ROWS = [0, 1, 2, 0, 0]  # it has no weights for a single like or for a basket, which get those of the warm group


def convert(node: Any, arrays: dict[str, Any]) -> Any:
    """Returns the new tree, and adds the arrays that it needs to `arrays`."""
    match node:
        case {"map": entries}:
            return {"map": [[key, convert(entry, arrays)] for key, entry in entries]}
        case {"part": name, "fields": parts}:
            parts = {key: convert(entry, arrays) for key, entry in parts.items()}
            return {"part": _TAGS[name], "fields": _convert_blend(parts, arrays) if name == "Blend" else parts}
    return node


def _convert_blend(parts: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    models, neighbors, weights = parts.pop("embeddings")["map"], parts.pop("neighbors"), []
    for name, old in parts.pop("mixes")["map"]:
        arrays[f"{old['array']}, converted"] = arrays[old["array"]][_GROUP_ROWS]
        weights.append([name, {"array": f"{old['array']}, converted"}])
    models += [["neighbors", neighbors]] if neighbors else []
    return parts | {"models": {"map": models}, "weights": {"map": weights}, "scales_up_weak_likes": False}
