"""A problem as numerical functions of time t, state x and design p."""

from collections.abc import Mapping
from dataclasses import dataclass

import casadi as ca
import numpy as np

from trimtab.design.problem.definition import Problem
from trimtab.design.problem.events import ReadEvent, Switching
from trimtab.design.problem.frequency import LINEAR
from trimtab.design.problem.lagrange import accelerations
from trimtab.design.problem.scope import Scope
from trimtab.design.problem.stability import MARGINS
from trimtab.files.errors import InputError

LINEARISED = [*MARGINS, *LINEAR]


@dataclass(frozen=True)
class Reduction:
    kind: str
    probes: list[int]
    """Which of the probes are its arguments."""
    text: str
    loop: ca.Function | None = None
    """For a measure of the linearised model: t, x, p -> [[A, B], [C, D]], from the cut to the signal."""


@dataclass(frozen=True)
class Equations:
    start: ca.Function
    """p -> x at time 0"""
    rates: ca.Function
    """t, x, p -> dx/dt"""
    jacobian: ca.Function
    """t, x, p -> the derivative of the rates by x"""
    probes: ca.Function
    """t, x, p -> the signals that are measured"""
    reductions: list[Reduction]
    goals: ca.Function
    """each reduction's value, p -> each objective, then each limit's value"""
    bare: list[int | None]
    """For each goal that is just one reduction, which."""
    switches: ca.Function
    """t, p -> what changes sign where an input jumps or kinks"""
    curves: ca.Function
    """t, p -> the smooth parts of the inputs"""
    state_switches: ca.Function
    """t, x, p -> like `switches`, for those that depend on the state"""
    state_curves: ca.Function
    goal_terms: ca.Function
    """each reduction's value, each one's size, p -> for each goal, the sum of the sizes of its terms"""
    jumps: bool
    """Whether a jump or a window may move with the state or the design, which sensitivities would miss."""
    table_rows: int
    sampled: ca.Function
    """t, x, p -> the signals that a fit compares with measurements"""
    switching: Switching | None


def stack(parts: list[ca.SX]) -> ca.SX:
    return ca.densify(ca.vertcat(ca.SX(0, 1), *parts))


def build_equations(problem: Problem, place: str, tables: Mapping[str, np.ndarray], sticking: bool = True) -> Equations:
    """The outputs of an external model stand as states that have no rates. So, with `sticking`, do signs of states."""
    starts = dict.fromkeys(problem.model.outputs if problem.model else [], "0")
    starts |= {name: state.start for name, state in problem.states.items()}
    starts |= {name: q.start for name, q in problem.coordinates.items()}
    starts |= {q.speed: q.start_speed for q in problem.coordinates.values()}
    named = {q.acceleration: i for i, q in enumerate(problem.coordinates.values()) if q.acceleration}
    symbols = {name: ca.SX.sym(name) for name in [*problem.parameters, *starts, *named]}
    p, x, unsolved = (stack([symbols[name] for name in names]) for names in (problem.parameters, starts, named))

    known = {name: ca.SX(value) for name, value in problem.constants.items()} | symbols
    sticking = sticking and bool(problem.duration and x.numel()) and not problem.model
    scope = Scope(place, known, tables, x if sticking else None)
    if problem.model and not problem.duration:
        scope.values |= {name: scope.functions["final"](symbols[name]) for name in problem.model.outputs}
    plain_numbers = len(scope.measures)
    scope.define(problem.signals, [*problem.objectives, *problem.limits])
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
    direction, several = "minimize" if problem.minimize else "maximize", len(problem.objectives) > 1
    keys = {f"{direction}.{n}" if several else direction: text for n, text in enumerate(problem.objectives, 1)}
    goals = {key: scope.read(text, key) for key, text in (keys | {f"limits.{k}": k for k in problem.limits}).items()}
    sampled = stack([scope.read(text, "measured.columns") for text in problem.measured_signals])
    events = [ReadEvent.of(event, scope, list(starts)) for event in problem.events]
    if scope.signs and not any(_jumps(stack(rates), *sign) for sign in scope.signs):
        return build_equations(problem, place, tables, sticking=False)

    linear = [m for m in scope.measures if m.kind in LINEARISED]
    if (problem.model and scope.delays) or (linear and (problem.model or not x.numel())):
        raise InputError(
            f"{place}: delays, stability margins and frequency responses need [states] or [coordinates] in this file."
        )
    if not problem.duration and (timed := [m for m in scope.measures[plain_numbers:] if m.kind not in LINEARISED]):
        raise InputError(f"{place}: {timed[0].kind}(...) measures a signal over time, but duration is missing. Add it.")
    x = ca.vertcat(x, *(states for states, _ in scope.delays))
    rates += [delay_rates for _, delay_rates in scope.delays]
    x = ca.vertcat(x, *(symbol for symbol, _ in scope.signs))
    rates += [ca.SX(0)] * len(scope.signs)
    start, cuts = ca.vertcat(start, ca.SX.zeros(x.numel() - start.numel())), stack(list(scope.cuts.values()))

    changing = ca.vertcat(t, x, unsolved, cuts)
    measures = [m for m in scope.measures if ca.depends_on(stack(list(goals.values())), m.symbol)]
    measured = stack([m.symbol for m in scope.measures])
    probes = stack([argument for m in measures for argument in m.arguments])
    for key, goal in goals.items():
        _forbid(
            goal, changing, f"{place}: {key} changes over time. Reduce it to one number, as in peak(...) or rms(...)."
        )
    _forbid(start, ca.vertcat(changing, measured), f"{place}: a start may use only constants and design variables.")
    _forbid(
        ca.vertcat(probes, sampled, *rates),
        measured,
        f"{place}: a measure such as peak(...) is known only after the run, so no rate or other measure can use it.",
    )

    def of_state(name: str, expression: ca.SX) -> ca.Function:
        closed = ca.substitute(ca.substitute(expression, unsolved, solved), cuts, ca.SX.zeros(cuts.numel()))
        return ca.Function(name, [t, x, p], [ca.densify(ca.cse(closed))])

    def loop(signal: ca.SX, cut: ca.SX) -> ca.Function:
        cut = cut if cut.is_symbolic() else ca.SX.sym("unused")
        return of_state(
            "loop", ca.jacobian(ca.substitute(stack([*rates, signal]), unsolved, solved), ca.vertcat(x, cut))
        )

    def of_time(name: str, candidates: list[ca.SX]) -> ca.Function:
        unknown = ca.vertcat(x, unsolved, cuts, measured)
        inputs = [c for c in candidates if ca.depends_on(c, t) and not ca.depends_on(c, unknown)]
        return ca.Function(name, [t, p], [ca.cse(stack(inputs))])

    def of_path(name: str, candidates: list[ca.SX]) -> ca.Function:
        state = ca.vertcat(x, unsolved, cuts)
        return of_state(
            name, stack([c for c in candidates if ca.depends_on(c, state) and not ca.depends_on(c, measured)])
        )

    def after(event: ReadEvent) -> ca.Function:
        return of_state(
            "reset", stack([*(event.assigned.get(name, symbols[name]) for name in starts), x[len(starts) :, 0]])
        )

    switching = None
    if events or scope.signs:
        surfaces = stack([*(event.surface for event in events), *(argument for _, argument in scope.signs)])
        conditions = stack([event.condition for event in events])
        used = [surfaces, conditions, *(value for event in events for value in event.assigned.values())]
        _forbid(stack(used), measured, f"{place}: a measure is known only after the run, so no event can use it.")
        texts = [event.when for event in problem.events]
        switching = Switching(
            of_state("conditions", conditions), of_state("surfaces", surfaces), list(map(after, events)), texts
        )
    values, sizes = stack([m.symbol for m in measures]), ca.SX.sym("sizes", len(measures))
    gradients = ca.fabs(ca.jacobian(stack(list(goals.values())), ca.vertcat(values, p)))
    variables = stack([symbols[name] for name in problem.variables])
    places = iter(range(probes.numel()))
    return Equations(
        start=ca.Function("start", [p], [start]),
        rates=(closed := of_state("rates", stack(rates))),
        jacobian=ca.Function("jacobian", [t, x, p], [ca.densify(ca.jacobian(closed(t, x, p), x))]),
        probes=of_state("probes", probes),
        reductions=[
            Reduction(
                m.kind,
                [next(places) for _ in m.arguments],
                m.text,
                loop(*m.arguments) if m.kind in LINEARISED else None,
            )
            for m in measures
        ],
        goals=ca.Function("goals", [values, p], [stack(list(goals.values()))]),
        bare=[next((i for i, m in enumerate(measures) if ca.is_equal(m.symbol, g)), None) for g in goals.values()],
        switches=of_time("switches", scope.switches),
        curves=of_time("curves", scope.curves),
        state_switches=of_path("state_switches", scope.switches),
        state_curves=of_path("state_curves", scope.curves + scope.lookups),
        goal_terms=ca.Function("terms", [values, sizes, p], [ca.densify(gradients @ ca.vertcat(sizes, ca.fabs(p)))]),
        jumps=bool(scope.steps) and ca.depends_on(stack(scope.steps), ca.vertcat(x, unsolved, variables)),
        table_rows=max((table.shape[1] for table in tables.values()), default=0),
        sampled=of_state("sampled", sampled),
        switching=switching,
    )


def _jumps(rates: ca.SX, sign: ca.SX, argument: ca.SX) -> bool:
    """Whether the rates jump where `argument` changes sign. Those with sign(v)*v**2 do not."""
    return ca.depends_on(ca.substitute(rates, argument, ca.SX(0)) if argument.is_symbolic() else rates, sign)


def _forbid(expression: ca.SX, symbols: ca.SX, message: str) -> None:
    if symbols.numel() and ca.depends_on(expression, symbols):
        raise InputError(message)
