"""What each name in a spec means: a column of the log, a signal, or an expression of them."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from trimtab.files import expressions as ex
from trimtab.files.errors import InputError, refuse
from trimtab.plant.spec import Spec

MOST_SOURCES = 6
"""An output that is a formula of more measurements than this is learned as one column."""


@cache
def _functions(xp: ModuleType) -> ex.Functions:
    """For the arrays of `xp`, which is NumPy or JAX's version of it."""

    def test(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """A comparison with a missing value is missing, not false."""
        return lambda a, b: xp.where(xp.isnan(a + b), xp.nan, function(a, b))

    return {
        "number": ex.one_argument(np.float64),
        **ex.ARITHMETIC,
        **{symbol: test(function) for symbol, function in ex.COMPARISONS.items()},
        **{
            name: ex.one_argument(getattr(xp, name))
            for name in ["abs", "sqrt", "exp", "log", "log10", "sign", "tanh", "sin", "cos"]
        },
        "min": ex.many_arguments(xp.minimum),
        "max": ex.many_arguments(xp.maximum),
        "and": ex.many_arguments(test(xp.logical_and)),
        "or": ex.many_arguments(test(xp.logical_or)),
        "not": lambda a: test(xp.equal)(a, 0.0),
        "where": lambda condition, yes, no: xp.where(xp.isnan(condition), xp.nan, xp.where(condition, yes, no)),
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
            ex.check_calls(tree, _functions(np), f"{place}: {name}")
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
                derived = np.broadcast_to(ex.evaluate(tree, values, _functions(np)), rows)
                values[name] = np.where(np.isfinite(derived), derived, np.nan)
        return values

    def with_sources(self, spec: Spec) -> Spec:
        """The spec, with the columns that its outputs are computed from among the states."""
        inputs = spec.names[: spec.input_count]
        sources = [sorted(self.sources(name, inputs) - {*inputs}) for name in spec.outputs]
        added = [name for names in sources if len(names) <= MOST_SOURCES for name in names if name not in spec.names]
        return spec.model_copy(update={"states": [*spec.states, *dict.fromkeys(added)]})

    def compute(self, name: str, known: Mapping[str, Any], xp: ModuleType) -> Any:
        """One derived name, from its `sources`."""
        values = dict(known)
        with np.errstate(all="ignore"):
            for derived in self._needed(name, known):
                if derived not in values:
                    values[derived] = ex.evaluate(self.trees[derived], values, _functions(xp))
        return values[name]

    def sources(self, name: str, given: Collection[str] = ()) -> set[str]:
        """The columns, and the `given` derived names, that `name` is computed from."""
        return {each for each in self._needed(name, given) if each in given or each not in self.trees}

    def _needed(self, name: str, given: Collection[str]) -> list[str]:
        """`name` and all that it uses, each after what it uses itself."""
        needed = {name}
        for derived, tree in reversed(self.trees.items()):
            needed |= set(ex.names_in(tree)) if derived in needed and derived not in given else set()
        return [*sorted(needed - self.trees.keys()), *(derived for derived in self.trees if derived in needed)]


def _parsed(text: str, place: str) -> ex.Expression:
    """Text that does not parse and has no operator is more likely a misspelt column than a broken expression."""
    try:
        return ex.parse(text, place)
    except InputError:
        if re.search(r"[`*+<>^]| [-/] |\w/\w*\d|\w\(", text):
            raise
        return text
