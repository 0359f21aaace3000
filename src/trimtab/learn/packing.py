"""Networks as JSON and named arrays, so that a stored model needs no pickle."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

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
    if hasattr(tree, "__array_namespace__"):
        arrays[name := str(len(arrays))] = np.asarray(tree)
        return {"array": name}
    return tree


def unpack(structure: Any, arrays: Mapping[str, np.ndarray], builders: Mapping[str, Callable[..., Any]]) -> Any:
    """The tree that was packed. Only `builders` are ever called, each for the class of its name."""
    match structure:
        case {"class": name, "fields": parts}:
            return builders[name](**{field: unpack(part, arrays, builders) for field, part in parts.items()})
        case {"list": items}:
            return [unpack(item, arrays, builders) for item in items]
        case {"tuple": items}:
            return tuple(unpack(item, arrays, builders) for item in items)
        case {"array": name}:
            return arrays[name]
    return structure


def by_name(*classes: type) -> dict[str, Callable[..., Any]]:
    return {kind.__name__: kind for kind in classes}
