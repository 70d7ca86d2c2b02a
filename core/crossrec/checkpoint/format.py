"""A checkpoint is a folder of `.npy` files and a JSON manifest. Nothing in it is a pickle.

The manifest's `model` is a tree that mirrors the dataclasses in `_PARTS`, so their class and field names are
part of the format: to change one, raise FORMAT_VERSION and upgrade older trees in `read_checkpoint`.
"""

import json
import mmap
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from crossrec.checkpoint.mapping import map_array
from crossrec.errors import CheckpointError, InvalidInputError
from crossrec.scales import RatingScale
from crossrec.scoring.als import Als
from crossrec.scoring.etl import Etl
from crossrec.scoring.ids import ItemIndex
from crossrec.scoring.members import Popularity
from crossrec.scoring.model import Model
from crossrec.scoring.neighbors import Neighbors
from crossrec.scoring.ranker import Blend, Ranker
from crossrec.scoring.ratings import RatingModel
from crossrec.scoring.scan import ScanIndex

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
VERSION_PATTERN = r"[0-9A-Za-z][\w-]{0,63}"

_PARTS: dict[str, Any] = {
    part.__name__: part
    for part in (Model, ItemIndex, RatingScale, Ranker, Blend, ScanIndex, Popularity, Etl, Als, Neighbors, RatingModel)
}


@dataclass(frozen=True)
class Provenance:
    """Where a model came from and how good it is."""

    version: str
    created_at: int
    snapshot_at: int  # when the last event that it was trained on had arrived
    settings: dict[str, Any]
    report: dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    provenance: Provenance
    model: Model


def write_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    """`folder` appears whole or not at all."""
    require_vacant(folder)
    staging = folder.with_name(f".{folder.name}.{checkpoint.provenance.version}.partial")
    try:
        staging.mkdir(parents=True)
        arrays: dict[int, tuple[str, Any]] = {}
        tree = _flatten(checkpoint.model, arrays)
        for name, array in arrays.values():
            np.save(staging / name, np.ascontiguousarray(array), allow_pickle=False)
        content = {
            "provenance": asdict(checkpoint.provenance),
            "files": {name: _hash_file(staging / name) for name, _ in arrays.values()},
            "model": tree,
        }
        manifest = {"format_version": FORMAT_VERSION, "hash": _hash_content(content), **content}
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=1, allow_nan=False), encoding="utf-8")
        move_durably(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def require_vacant(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidInputError(f"{folder} exists already; a checkpoint needs a new or empty folder")


def move_durably(staging: Path, folder: Path) -> None:
    """Renames a folder once its files are on disk, so that a power cut cannot leave half of them."""
    for path in (*staging.iterdir(), staging):
        _sync(path)
    staging.rename(folder)
    _sync(folder.parent)


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise CheckpointError(
                f"{folder} has checkpoint format {manifest['format_version']}, "
                f"and this release reads up to {FORMAT_VERSION}; upgrade crossrec"
            )
        if manifest["hash"] != _hash_content({key: manifest[key] for key in ("provenance", "files", "model")}):
            raise ValueError("its hash does not match")
        if not re.fullmatch(VERSION_PATTERN, manifest["provenance"]["version"]):
            raise ValueError("its version is not a plain name")
        if not all(re.fullmatch(r"\d+\.npy", name) for name in manifest["files"]):
            raise ValueError("it names a file that is not its own")
    except OSError as error:
        raise CheckpointError(f"no checkpoint can be read at {folder}: {MANIFEST}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise CheckpointError(f"{folder / MANIFEST} is damaged: {error}") from None
    return manifest


def read_checkpoint(folder: Path) -> Checkpoint:
    """Verifies every file and maps it into memory, where all processes share one copy."""
    manifest = read_manifest(folder)

    def load(name: str) -> Any:
        try:
            if _hash_file(folder / name) != manifest["files"][name]:
                raise ValueError("its hash does not match")
            return map_array(folder / name)
        except (FileNotFoundError, ValueError) as error:
            raise CheckpointError(f"{folder / name} is damaged: {error}") from None
        except OSError as error:
            raise CheckpointError(f"{folder / name} cannot be read: {error.strerror}") from None

    with ThreadPoolExecutor(4) as pool:
        arrays = dict(zip(manifest["files"], pool.map(load, manifest["files"]), strict=True))
    return Checkpoint(Provenance(**manifest["provenance"]), _rebuild(manifest["model"], arrays))


def is_finite(model: Model) -> bool:
    """Whether no weight is infinite or NaN, but for the means of domains without ratings."""
    arrays: dict[int, tuple[str, Any]] = {}
    _flatten(model, arrays)
    arrays.pop(id(model.ratings and model.ratings.means), None)
    return all(np.isfinite(array.sum(dtype=np.float64)) for _, array in arrays.values() if array.dtype.kind == "f")


def _flatten(value: Any, arrays: dict[int, tuple[str, Any]]) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": arrays.setdefault(id(value), (f"{len(arrays)}.npy", value))[0]}
    if isinstance(value, dict):
        return {"map": [[key, _flatten(entry, arrays)] for key, entry in value.items()]}
    if type(value) in _PARTS.values():
        parts = {field.name: _flatten(getattr(value, field.name), arrays) for field in fields(value)}
        return {"part": type(value).__name__, "fields": parts}
    return value


def _rebuild(node: Any, arrays: dict[str, Any]) -> Any:
    match node:
        case {"array": name}:
            return arrays[name]
        case {"map": entries}:
            return {key: _rebuild(entry, arrays) for key, entry in entries}
        case {"part": name, "fields": parts}:
            return _PARTS[name](**{key: _rebuild(entry, arrays) for key, entry in parts.items()})
    return node


def _hash_content(content: dict[str, Any]) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(content, sort_keys=True).encode())


def _hash_file(path: Path) -> str:
    # XXH3 guards against damage, not forgery, and reads gigabytes in the time that a start-up may take.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        digest = xxhash.xxh3_128()
        digest.update(content)
        return digest.hexdigest()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
