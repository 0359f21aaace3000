"""A problem's expressions as CasADi symbols, with a note of what they switch on and what they measure."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any

import casadi as ca
import numpy as np

from trimtab.design.problem.measures import WINDOWED
from trimtab.design.problem.stability import MARGINS, pade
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
    def __init__(
        self, place: str, values: Mapping[str, ca.SX], tables: Mapping[str, np.ndarray], sticking: ca.SX | None = None
    ) -> None:
        """Each of `tables` is (2, rows), and becomes a function. A `sign` of a `sticking` state gets a symbol."""
        self.place, self._sticking = place, sticking
        self.signs: list[tuple[ca.SX, ca.SX]] = []
        """Each such symbol, and its argument."""
        self.time = ca.SX.sym("t")
        self.values = {"t": self.time, "pi": ca.SX(math.pi), **values}
        self.switches: list[ca.SX] = []
        """Expressions whose change of sign is a jump or a kink, inner ones first."""
        self.steps: list[ca.SX] = []
        """What sets the place of each jump, and the ends of each measure's window."""
        self.curves: list[ca.SX] = []
        """The results of smooth functions, any of which may be a narrow pulse."""
        self.lookups: list[ca.SX] = []
        """The values read from tables."""
        self.measures: list[Measure] = []
        self._text = ""
        self.delays: list[tuple[ca.SX, ca.SX]] = []
        """The states that stand for each delay, and their rates."""
        self.cuts: dict[str, ca.SX] = {}
        """For each signal at which a loop is cut, what is added to it there."""
        self.functions = self._functions()
        for name, table in tables.items():
            if name in self.functions:
                raise InputError(f"{place}: inputs.{name} has the name of a built-in function. Rename it.")
            self.functions |= self._lookups(name, *table)

    def define(self, signals: Mapping[str, str], goals: list[str]) -> None:
        """Any signal whose stability margin is among the `goals` gets a cut, and so does the input of a gain."""
        trees = {name: ex.parse(text, f"{self.place}: signals.{name}") for name, text in signals.items()}
        nodes = [
            node
            for tree in [*trees.values(), *(ex.parse(text, self.place) for text in goals)]
            for node in ex.walk(tree)
        ]
        cut = {
            node.arguments[0]
            for node in nodes
            if isinstance(node, ex.Call) and node.function in [*MARGINS, "peak_gain"] and node.arguments
        }
        self.cuts = {name: ca.SX.sym(f"cut_{name}") for name in [*signals, *self.values] if name in cut - {"t"}}
        self.values |= {name: self.values[name] + added for name, added in self.cuts.items() if name not in signals}
        for name in ex.in_dependency_order(trees, self.place):
            self.values[name] = self.read(signals[name], f"signals.{name}") + self.cuts.get(name, 0)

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
        def switching(
            function: Callable[..., Any], test: Callable[[Any, Any], ca.SX], jumps: bool = True
        ) -> Callable[..., ca.SX]:
            def noted(a: ca.SX, b: ca.SX) -> ca.SX:
                self.switches.append(test(a, b))
                self.steps += self.switches[-1:] * jumps
                return function(a, b)

            return noted

        def curve(function: Callable[..., ca.SX]) -> Callable[..., ca.SX]:
            @wraps(function)
            def noted(*arguments: ca.SX) -> ca.SX:
                self.curves.append(function(*arguments))
                return self.curves[-1]

            return noted

        minus = ex.ARITHMETIC["-"]
        lower, higher = switching(ca.fmin, minus, jumps=False), switching(ca.fmax, minus, jumps=False)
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
            "abs": lambda a: switching(lambda a, _: ca.fabs(a), minus, jumps=False)(a, 0),
            "sign": lambda a: self._sign(a, switching(lambda a, _: ca.sign(a), minus)),
            "min": ex.many_arguments(lower),
            "max": ex.many_arguments(higher),
            "clip": lambda a, low, high: lower(higher(a, low), high),
            "where": lambda test, yes, no: ca.if_else(test, yes, no),
            "and": ex.many_arguments(ca.logic_and),
            "or": ex.many_arguments(ca.logic_or),
            "not": ex.one_argument(ca.logic_not),
            "delay": self._delayed,
            **{kind: self._over_window(kind) for kind in WINDOWED},
            "overshoot": lambda signal, target: self._measured("overshoot", signal, target),
            "settling_time": lambda signal, target, band=0: self._measured(
                "settling_time", signal, target, ca.SX(band)
            ),
            **{kind: self._margin(kind) for kind in MARGINS},
            "peak_gain": lambda source, signal: self._measured("peak_gain", signal, self._cut_at(source, "peak_gain")),
            "natural_frequency": lambda mode=1: self._measured("natural_frequency", ca.SX(mode), ca.SX(0)),
            "damping_ratio": lambda mode=0: self._measured("damping_ratio", ca.SX(mode), ca.SX(0)),
        }

    def _sign(self, argument: ca.SX, plain: Callable[[ca.SX, float], ca.SX]) -> ca.SX:
        if self._sticking is None or not ca.depends_on(argument, self._sticking):
            return plain(argument, 0)
        if not (known := [symbol for symbol, other in self.signs if ca.is_equal(argument, other, 20)]):
            self.signs.append((ca.SX.sym("sign"), argument))
        return known[0] if known else self.signs[-1][0]

    def _cut_at(self, signal: ca.SX, kind: str) -> ca.SX:
        for name, cut in self.cuts.items():
            if ca.is_equal(self.values[name], signal):
                return cut
        wanted = (
            "a signal in the loop, such as the controller's output" if kind in MARGINS else "a constant or a signal"
        )
        raise InputError(f"{self.place}: {kind} takes the name of {wanted}.")

    def _measured(self, kind: str, *arguments: ca.SX) -> ca.SX:
        self.measures.append(Measure(kind, list(arguments), ca.SX.sym(kind), self._text))
        return self.measures[-1].symbol

    def _over_window(self, kind: str) -> Callable[..., ca.SX]:
        def measured(signal: ca.SX, start: ca.SX | None = None, end: ca.SX | None = None) -> ca.SX:
            window = [time for time in (start, end) if time is not None]
            self.switches += [self.time - time for time in window]
            self.steps += window
            return self._measured(kind, signal, *window)

        return measured

    def _margin(self, kind: str) -> Callable[..., ca.SX]:
        return lambda signal: self._measured(kind, signal, self._cut_at(signal, kind))

    def _delayed(self, signal: ca.SX, seconds: ca.SX) -> ca.SX:
        if seconds.is_zero():
            return signal
        if seconds.is_constant() and float(seconds) < 0:
            raise InputError(f"{self.place}: the delay in {self._text!r} is negative. Make it 0 or more.")
        states, rates, delayed = pade(signal, seconds)
        self.delays.append((states, rates))
        return delayed

    def _lookups(self, name: str, x: np.ndarray, y: np.ndarray) -> dict[str, Callable[..., ca.SX]]:
        """Straight lines between rows, and level beyond the ends. Each row is a kink at which solvers stop."""
        rows = np.arange(len(x), dtype=float)
        value, place, slopes = (
            ca.interpolant("table", "linear", [along], values, {"lookup_mode": ["binary"]})
            for along, values in [(x, y), (x, rows), (rows, np.r_[np.diff(y) / np.diff(x), 0])]
        )

        def row_at(at: ca.SX) -> ca.SX:
            row = place(ca.fmin(ca.fmax(at, x[0]), x[-1]))
            self.switches += [at - x[0], at - x[-1], ca.sin(math.pi * row)]
            return row

        def level(at: ca.SX) -> ca.SX:
            row_at(at)
            self.lookups.append(value(ca.fmin(ca.fmax(at, x[0]), x[-1])))
            return self.lookups[-1]

        def slope(at: ca.SX) -> ca.SX:
            self.steps.append(at)
            return (at >= x[0]) * slopes(ca.floor(row_at(at)))

        return {name: level, f"{name}_slope": slope}
