"""A problem as numerical functions of time t, state x and design p."""

from dataclasses import dataclass

import casadi as ca

from trimtab.design.lagrange import accelerations
from trimtab.design.problem import Problem
from trimtab.design.scope import Scope
from trimtab.files.errors import InputError


@dataclass(frozen=True)
class Reduction:
    kind: str
    probes: list[int]
    """Which of the probes are its arguments."""
    text: str


@dataclass(frozen=True)
class Equations:
    states: list[str]
    start: ca.Function
    """p -> x at time 0"""
    rates: ca.Function
    """t, x, p -> dx/dt"""
    probes: ca.Function
    """t, x, p -> the signals that are measured"""
    reductions: list[Reduction]
    goals: ca.Function
    """each reduction's value, p -> the objective, then each limit's value"""
    bare: list[int | None]
    """For each goal that is just one reduction, which."""
    switches: ca.Function
    """t, p -> what changes sign where an input jumps or kinks"""
    curves: ca.Function
    """t, p -> the smooth parts of the inputs"""


def stack(parts: list[ca.SX]) -> ca.SX:
    return ca.densify(ca.vertcat(ca.SX(0, 1), *parts))


def build_equations(problem: Problem, place: str) -> Equations:
    starts = {name: state.start for name, state in problem.states.items()}
    starts |= {name: q.start for name, q in problem.coordinates.items()}
    starts |= {q.speed: q.start_speed for q in problem.coordinates.values()}
    named = {q.acceleration: i for i, q in enumerate(problem.coordinates.values()) if q.acceleration}
    symbols = {name: ca.SX.sym(name) for name in [*problem.variables, *starts, *named]}
    p, x, unsolved = (stack([symbols[name] for name in names]) for names in (problem.variables, starts, named))

    scope = Scope(place, symbols | {name: ca.SX(value) for name, value in problem.constants.items()})
    scope.define(problem.signals)
    t = scope.time
    rates = [scope.read(state.rate, f"states.{name}.rate") for name, state in problem.states.items()]
    solved = stack([])
    if problem.coordinates:
        second = accelerations(problem, scope, p)
        _forbid(
            second, unsolved, f"{place}: a force or an energy uses an acceleration. Give inertia as kinetic energy."
        )
        rates += [*(symbols[q.speed] for q in problem.coordinates.values()), second]
        solved = stack([second[i] for i in named.values()])
    start = stack([scope.read(text, f"the start of {name}") for name, text in starts.items()])
    keys = {"minimize" if problem.minimize else "maximize": problem.objective} | {
        f"limits.{k}": k for k in problem.limits
    }
    goals = {key: scope.read(text, key) for key, text in keys.items()}

    changing = ca.vertcat(t, x, unsolved)
    measures = [m for m in scope.measures if ca.depends_on(stack(list(goals.values())), m.symbol)]
    measured = stack([m.symbol for m in scope.measures])
    probes = stack([argument for m in measures for argument in m.arguments])
    for key, goal in goals.items():
        _forbid(
            goal, changing, f"{place}: {key} changes over time. Reduce it to one number, as in peak(...) or rms(...)."
        )
    _forbid(start, ca.vertcat(changing, measured), f"{place}: a start may use only constants and design variables.")
    _forbid(
        ca.vertcat(probes, *rates),
        measured,
        f"{place}: a measure such as peak(...) is known only after the run, so no rate or other measure can use it.",
    )

    def of_state(name: str, expression: ca.SX) -> ca.Function:
        return ca.Function(name, [t, x, p], [ca.cse(ca.substitute(expression, unsolved, solved))])

    def of_time(name: str, candidates: list[ca.SX]) -> ca.Function:
        unknown = ca.vertcat(x, unsolved, measured)
        inputs = [c for c in candidates if ca.depends_on(c, t) and not ca.depends_on(c, unknown)]
        return ca.Function(name, [t, p], [ca.cse(stack(inputs))])

    places = iter(range(probes.numel()))
    return Equations(
        states=list(starts),
        start=ca.Function("start", [p], [start]),
        rates=of_state("rates", stack(rates)),
        probes=of_state("probes", probes),
        reductions=[Reduction(m.kind, [next(places) for _ in m.arguments], m.text) for m in measures],
        goals=ca.Function("goals", [stack([m.symbol for m in measures]), p], [stack(list(goals.values()))]),
        bare=[next((i for i, m in enumerate(measures) if ca.is_equal(m.symbol, g)), None) for g in goals.values()],
        switches=of_time("switches", scope.switches),
        curves=of_time("curves", scope.curves),
    )


def _forbid(expression: ca.SX, symbols: ca.SX, message: str) -> None:
    if symbols.numel() and ca.depends_on(expression, symbols):
        raise InputError(message)
