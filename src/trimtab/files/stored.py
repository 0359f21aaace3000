"""Stored models: one safetensors file, with a versioned JSON description in its header."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from trimtab.files.errors import InputError

MODEL_FILE = "model.safetensors"
_DAMAGED = "this is damaged, or not a trimtab model. Restore it from a copy, or train again."


def _checksum(description: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _header_checksum(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    """Of all that gives the bytes their meaning."""
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    return hashlib.sha256(json.dumps([header["kind"], header["version"], layout], sort_keys=True).encode()).hexdigest()


def model_bytes(kind: str, version: int, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> bytes:
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    text = json.dumps(description)
    header = {"kind": kind, "version": version, "description": text, "checksum": _checksum(text, arrays)}
    header["header_checksum"] = _header_checksum(header, arrays)
    return safetensors.numpy.save(arrays, {"trimtab": json.dumps(header)})


def model_file(path: str | Path) -> Path:
    """`path` is the folder that training wrote, or the model file in it."""
    file = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file}: no such file. Give the folder that training wrote with --out.")
    return file


@contextmanager
def naming_damage(place: object) -> Iterator[None]:
    """For building a model from an older file, whose arrays may be misnamed or misshapen unnoticed."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{place}: {_DAMAGED}") from None


def read_model(
    content: bytes, place: object, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray], int]:
    """The description, the arrays, and the file's version, which may be older than `version`."""
    try:
        arrays = safetensors.numpy.load(content)
        # The format starts with the length of its JSON header. The library gives the metadata only from a path.
        header = json.loads(
            json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]["trimtab"]
        )
        intact = header["checksum"] == _checksum(header["description"], arrays)
        # Older files have four keys, and no checksum of the header.
        unchecked = len(header) == 4 and header["version"] in (1, 2) and isinstance(header["kind"], str)
        intact &= unchecked or header["header_checksum"] == _header_checksum(header, arrays)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        intact = False
    if not intact:
        raise InputError(f"{place}: {_DAMAGED}")
    if header["kind"] != kind:
        raise InputError(f"{place}: this is a {header['kind']}, but a {kind} is needed here.")
    if header["version"] > version:
        raise InputError(f"{place}: its format is version {header['version']}, newer than {version}. Upgrade trimtab.")
    return json.loads(header["description"]), arrays, header["version"]
