"""A checkpoint is a folder of `.npy` files and a JSON manifest. Nothing in it is a pickle."""

import json
import mmap
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from pydantic import TypeAdapter

from crossrec.checkpoint import format_1
from crossrec.checkpoint.contents import Checkpoint, Provenance, flatten, rebuild
from crossrec.checkpoint.mapping import map_array
from crossrec.errors import CheckpointError, InvalidInputError
from crossrec.reports import as_json

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
VERSION_PATTERN = r"[0-9A-Za-z][\w-]{0,63}"


def write_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    """`folder` appears whole or not at all."""
    require_vacant(folder)
    staging = folder.with_name(f".{folder.name}.{checkpoint.provenance.version}.partial")
    try:
        staging.mkdir(parents=True)
        tree, arrays = flatten(checkpoint.model)
        for name, array in arrays.items():
            np.save(staging / name, np.ascontiguousarray(array), allow_pickle=False)
        content = {
            "provenance": as_json(checkpoint.provenance),
            "files": {name: _hash_file(staging / name) for name in arrays},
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
    tree = format_1.convert(manifest["model"], arrays) if manifest["format_version"] == 1 else manifest["model"]
    return Checkpoint(TypeAdapter(Provenance).validate_python(manifest["provenance"]), rebuild(tree, arrays))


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
