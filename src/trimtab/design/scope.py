"""A problem's expressions as CasADi symbols, with a note of what they switch on and what they measure."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any

import casadi as ca

from trimtab.design.measures import MEASURES
from trimtab.files import expressions as ex
from trimtab.files.errors import InputError, suggest

_SMOOTH = ["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "log", "log10", "sqrt"]


@dataclass(frozen=True)
class Measure:
    """One reduction over time. Goals are written in terms of `symbol`, which stands for its value."""

    kind: str
    arguments: list[ca.SX]
    symbol: ca.SX
    text: str


class Scope:
    def __init__(self, place: str, values: Mapping[str, ca.SX]) -> None:
        self.place = place
        self.time = ca.SX.sym("t")
        self.values = {"t": self.time, "pi": ca.SX(math.pi), **values}
        self.switches: list[ca.SX] = []
        """Expressions whose change of sign is a jump or a kink, inner ones first."""
        self.curves: list[ca.SX] = []
        """The results of smooth functions, any of which may be a narrow pulse."""
        self.measures: list[Measure] = []
        self._text = ""
        self.functions = self._functions()

    def define(self, signals: Mapping[str, str]) -> None:
        trees = {name: ex.parse(text, f"{self.place}: signals.{name}") for name, text in signals.items()}
        for name in ex.in_dependency_order(trees, self.place):
            self.values[name] = self.read(signals[name], f"signals.{name}")

    def read(self, text: str, key: str) -> ca.SX:
        place = f"{self.place}: {key}"
        tree = ex.parse(text, place)
        for name in ex.names_in(tree):
            if name not in self.values:
                raise InputError(f"{place}: {name!r} is not defined. {suggest(name, self.values)}")
        ex.check_calls(tree, self.functions, place)
        self._text = text
        return ex.evaluate(tree, self.values, self.functions)

    def _functions(self) -> dict[str, Callable[..., Any]]:
        def switching(function: Callable[..., Any], test: Callable[[Any, Any], ca.SX]) -> Callable[..., ca.SX]:
            def noted(a: ca.SX, b: ca.SX) -> ca.SX:
                self.switches.append(test(a, b))
                return function(a, b)

            return noted

        def curve(function: Callable[..., ca.SX]) -> Callable[..., ca.SX]:
            @wraps(function)
            def noted(*arguments: ca.SX) -> ca.SX:
                self.curves.append(function(*arguments))
                return self.curves[-1]

            return noted

        minus = ex.ARITHMETIC["-"]
        lower, higher = switching(ca.fmin, minus), switching(ca.fmax, minus)
        whole_times = switching(lambda a, b: ca.floor(a / b), lambda a, b: ca.sin(math.pi * a / b))
        return {
            "number": ex.one_argument(ca.SX),
            **ex.ARITHMETIC,
            **{symbol: curve(ex.ARITHMETIC[symbol]) for symbol in ("/", "**")},
            **{symbol: switching(function, minus) for symbol, function in ex.COMPARISONS.items()},
            **{name: curve(ex.one_argument(getattr(ca, name))) for name in _SMOOTH},
            "atan2": lambda y, x: ca.atan2(y, x),
            "//": whole_times,
            "%": lambda a, b: a - b * whole_times(a, b),
            "floor": lambda a: whole_times(a, 1),
            "abs": lambda a: switching(lambda a, _: ca.fabs(a), minus)(a, 0),
            "sign": lambda a: switching(lambda a, _: ca.sign(a), minus)(a, 0),
            "min": ex.many_arguments(lower),
            "max": ex.many_arguments(higher),
            "clip": lambda a, low, high: lower(higher(a, low), high),
            "where": lambda test, yes, no: ca.if_else(test, yes, no),
            "and": ex.many_arguments(ca.logic_and),
            "or": ex.many_arguments(ca.logic_or),
            "not": ex.one_argument(ca.logic_not),
            **{kind: self._measuring(kind) for kind in MEASURES},
        }

    def _measuring(self, kind: str) -> Callable[..., ca.SX]:
        def measured(signal: ca.SX) -> ca.SX:
            self.measures.append(Measure(kind, [signal], ca.SX.sym(kind), self._text))
            return self.measures[-1].symbol

        return measured
