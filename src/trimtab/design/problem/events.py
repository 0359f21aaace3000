"""What makes a model switch: its `[[events]]`, and each `sign` of a state, on which dry friction can stick."""

from collections.abc import Callable
from dataclasses import dataclass

import casadi as ca

from trimtab.design.problem.definition import Event
from trimtab.design.problem.scope import Scope
from trimtab.files import expressions as ex
from trimtab.files.errors import InputError, suggest

_SIDES = {"<": 1, "<=": 1, ">": -1, ">=": -1}


@dataclass(frozen=True)
class Switching:
    """Functions of t, x and p. The value of each `sign` is one of the last states, and has no rate."""

    conditions: ca.Function
    """For each event, what is negative while its condition holds"""
    surfaces: ca.Function
    """The same for each event's first comparison, and then the argument of each `sign`"""
    resets: list[ca.Function]
    """For each event, the state after it"""
    texts: list[str]


@dataclass(frozen=True)
class ReadEvent:
    condition: ca.SX
    surface: ca.SX
    assigned: dict[str, ca.SX]

    @staticmethod
    def of(event: Event, scope: Scope, states: list[str]) -> "ReadEvent":
        place = f"{scope.place}: the event {event.when!r}"
        scope.read(event.when, "events.when")
        surfaces: list[ca.SX] = []

        def margin(tree: ex.Expression) -> ca.SX:
            joins: dict[str, Callable[..., ca.SX]] = {"and": ca.mmax, "or": ca.mmin}
            if isinstance(tree, ex.Call) and tree.function in joins:
                return joins[tree.function](ca.vertcat(*map(margin, tree.arguments)))
            if not isinstance(tree, ex.Call) or tree.function not in _SIDES:
                raise InputError(f'{place} must compare with < or >, as in "height < 0". Join several with and, or.')
            left, right = (ex.evaluate(side, scope.values, scope.functions) for side in tree.arguments)
            surfaces.append(_SIDES[tree.function] * (left - right))
            return surfaces[-1]

        for name in event.set:
            if name not in states:
                raise InputError(f"{place} sets {name!r}, which is not a state. {suggest(name, states)}")
        condition = margin(ex.parse(event.when, place))
        return ReadEvent(
            condition, surfaces[0], {n: scope.read(text, f"events.set.{n}") for n, text in event.set.items()}
        )
