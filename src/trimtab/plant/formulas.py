"""What each name in a spec means: a column of the log, a signal, or an expression of them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trimtab.files import expressions as ex
from trimtab.files.errors import InputError, refuse
from trimtab.plant.spec import Spec


def _test(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """A comparison with a missing value is missing, not false."""
    return lambda a, b: np.where(np.isnan(a + b), np.nan, function(a, b))


_FUNCTIONS: ex.Functions = {
    "number": ex.one_argument(np.float64),
    **ex.ARITHMETIC,
    **{symbol: _test(function) for symbol, function in ex.COMPARISONS.items()},
    **{
        name: ex.one_argument(getattr(np, name))
        for name in ["abs", "sqrt", "exp", "log", "log10", "sign", "tanh", "sin", "cos"]
    },
    "min": ex.many_arguments(np.minimum),
    "max": ex.many_arguments(np.maximum),
    "and": ex.many_arguments(_test(np.logical_and)),
    "or": ex.many_arguments(_test(np.logical_or)),
    "not": lambda a: _test(np.equal)(a, 0.0),
    "where": lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)),
}


@dataclass(frozen=True)
class Formulas:
    trees: dict[str, ex.Expression]
    """Each derived name, after those that it uses."""
    columns: list[str]
    """The log's columns that are needed."""

    @staticmethod
    def of(spec: Spec, available: Callable[[str], bool], place: str) -> "Formulas":
        """An exact column name always wins. A name that is not `available` is kept as a column, to be missed later."""
        texts = {name: text for name, text in spec.signals.items() if not available(name)}
        refuse(
            place, [f"the action {name!r} is a signal, but must be a column." for name in spec.actions if name in texts]
        )
        wanted = [*spec.names, *filter(None, [spec.running])]
        trees = {name: ex.parse(text, f"{place}: signals.{name}") for name, text in texts.items()}
        for name in wanted:
            if name not in trees and not available(name):
                tree = _parsed(name, place) if name not in spec.actions else name
                parts = ex.names_in(tree)
                if tree != name and ("`" in name or any(available(part) or part in texts for part in parts)):
                    trees[name] = tree
        for name, tree in trees.items():
            ex.check_calls(tree, _FUNCTIONS, f"{place}: {name}")
        order = ex.in_dependency_order(trees, place)
        needed = dict.fromkeys(wanted)
        for name in reversed(order):
            needed |= dict.fromkeys(ex.names_in(trees[name]) if name in needed else [])
        return Formulas(
            {name: trees[name] for name in order if name in needed}, [name for name in needed if name not in trees]
        )

    def derive(self, columns: Mapping[str, np.ndarray], rows: int) -> dict[str, np.ndarray]:
        values = dict(columns)
        with np.errstate(all="ignore"):
            for name, tree in self.trees.items():
                derived = np.broadcast_to(ex.evaluate(tree, values, _FUNCTIONS), rows)
                values[name] = np.where(np.isfinite(derived), derived, np.nan)
        return values

    def sources(self, name: str) -> set[str]:
        """The columns that `name` is computed from."""
        needed = {name}
        for derived, tree in reversed(self.trees.items()):
            needed |= set(ex.names_in(tree)) if derived in needed else set()
        return needed - self.trees.keys()


def _parsed(text: str, place: str) -> ex.Expression:
    """Text that does not parse and has no operator is more likely a misspelt column than a broken expression."""
    try:
        return ex.parse(text, place)
    except InputError:
        if re.search(r"[`*+<>^]| [-/] |\w/\w*\d|\w\(", text):
            raise
        return text
