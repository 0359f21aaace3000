"""Networks as JSON and named arrays, so that a stored model needs no pickle."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import jax
import numpy as np


def pack(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The structure of `tree`, which is dataclasses, sequences, arrays and plain values. Arrays go into `arrays`."""
    if is_dataclass(tree):
        return {
            "class": type(tree).__name__,
            "fields": {f.name: pack(getattr(tree, f.name), arrays) for f in fields(tree)},
        }
    if isinstance(tree, tuple | list):
        return {type(tree).__name__: [pack(item, arrays) for item in tree]}
    if isinstance(tree, np.ndarray | jax.Array):
        arrays[name := str(len(arrays))] = np.asarray(tree)
        return {"array": name}
    return tree


def unpack(structure: Any, arrays: Mapping[str, np.ndarray], classes: Iterable[type]) -> Any:
    """The tree that was packed. Only `classes` are ever built."""
    match structure:
        case {"class": name, "fields": parts}:
            kind = {kind.__name__: kind for kind in classes}[name]
            return kind(**{field: unpack(part, arrays, classes) for field, part in parts.items()})
        case {"list": items}:
            return [unpack(item, arrays, classes) for item in items]
        case {"tuple": items}:
            return tuple(unpack(item, arrays, classes) for item in items)
        case {"array": name}:
            return jax.device_put(arrays[name])
    return structure
