"""Linear relations between setpoints, from the text of a constraint."""

from typing import NamedTuple

import numpy as np

from trimtab.files import expressions as ex
from trimtab.files.errors import InputError, suggest
from trimtab.files.text import match_name

_SIDES = {"<=": [1], ">=": [-1], "==": [1, -1]}


class Inequality(NamedTuple):
    """weights · setpoints <= bound, in the setpoints' own units."""

    weights: list[float]
    bound: float


def inequalities(text: str, setpoints: list[str]) -> list[Inequality]:
    """An equation gives two, and a chain such as `a <= b <= c` one for each link."""
    place = f"the constraint {text!r}"

    def linear(node: ex.Expression) -> np.ndarray:
        """The weights, and then the constant."""
        if isinstance(node, str):
            if not (name := match_name(node, setpoints)):
                raise InputError(f"{place}: {node!r} is not a setpoint. {suggest(node, setpoints)}")
            return np.eye(len(setpoints) + 1)[setpoints.index(name)]
        if not isinstance(node, ex.Call):
            return np.r_[np.zeros(len(setpoints)), node]
        match node.function, [linear(argument) for argument in node.arguments]:
            case "+" | "-" | "negative", parts:
                return ex.ARITHMETIC[node.function](*parts)
            case "*", [a, b] if not (a[:-1].any() and b[:-1].any()):
                return a * b[-1] if a[:-1].any() else b * a[-1]
            case "/", [a, b] if b[-1] and not b[:-1].any():
                return a / b[-1]
        raise InputError(f"{place} is not linear. Use only sums of setpoints times numbers, as in a <= 2*b")

    tree, found = ex.parse(text, place), []
    for link in tree.arguments if isinstance(tree, ex.Call) and tree.function == "and" else [tree]:
        if not (isinstance(link, ex.Call) and link.function in _SIDES):
            raise InputError(f"{place} must compare setpoints with <=, >= or ==, as in a + 5 <= b")
        *weights, constant = difference = linear(link.arguments[0]) - linear(link.arguments[1])
        if not any(weights) or not np.isfinite(difference).all():
            raise InputError(f"{place} does not depend on any setpoint. Correct it")
        found += [Inequality([side * float(w) for w in weights], -side * constant) for side in _SIDES[link.function]]
    return found
