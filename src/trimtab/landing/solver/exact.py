"""A block as a mixed-integer programme, for any runways and separations. It leaves out the limit on position shifts."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from trimtab.landing.solver.arrays import alike_runways, should_lead
from trimtab.landing.traffic import Schedule, Traffic
from trimtab.search.budget import log

MOST_FLIGHTS = 120
_MOST_NODES = 300
_Spacing = tuple[float, int, int]
"""A gap, and the variables that put a flight before and after its span."""


@dataclass(frozen=True)
class Exact:
    bound: float
    """Infinite if no schedule exists."""
    schedule: Schedule | None


class _Programme:
    def __init__(self) -> None:
        self.columns: list[tuple[float, float, float, bool]] = []
        self.rows: list[tuple[dict[int, float], float, float]] = []

    def variable(self, low: float, high: float, cost: float = 0.0, whole: bool = False) -> int:
        self.columns.append((low, high, cost, whole))
        return len(self.columns) - 1

    def at_least(self, terms: dict[int, float], low: float, high: float = np.inf) -> None:
        self.rows.append((terms, low, high))

    def solve(self, seconds: float, cutoff: float) -> tuple[float, np.ndarray | None]:
        import highspy

        solver = highspy.Highs()
        options = {"output_flag": False, "time_limit": max(seconds, 0.01), "mip_rel_gap": 0.0, "mip_abs_gap": 1e-6}
        if seconds == np.inf:  # a run that stops by work done
            options |= {"mip_max_nodes": _MOST_NODES}
        if cutoff < np.inf:  # a good schedule is known, so only the bound is of use
            options |= {
                f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "feasibility_jump", "root_reduced_cost")
            }
            options |= {"mip_heuristic_effort": 0.0, "mip_pscost_minreliable": 0, "mip_allow_restart": False}
        for name, value in (
            options | {"threads": 1, "mip_feasibility_tolerance": 1e-9, "objective_bound": cutoff}
        ).items():
            solver.setOptionValue(name, value)
        low, high, cost, whole = np.transpose(self.columns)
        everything = np.arange(len(low), dtype=np.int32)
        solver.addVars(len(low), low, high)
        solver.changeColsCost(len(low), everything, cost)
        solver.changeColsIntegrality(len(low), everything, whole.astype(np.uint8))
        for terms, row_low, row_high in self.rows:
            solver.addRow(
                row_low, row_high, len(terms), np.array(list(terms), np.int32), np.array(list(terms.values()), float)
            )
        # HiGHS fixes the size of a pool for each thread that calls it, and fails if a later solve asks for another.
        with ThreadPoolExecutor(1) as own_thread:
            if own_thread.submit(solver.run).result() == highspy.HighsStatus.kError:
                log.warning(f"HiGHS failed with {solver.getModelStatus().name}, so this part stays unproved")
                return 0.0, None
        status, info = solver.getModelStatus(), solver.getInfo()
        if status == highspy.HighsModelStatus.kInfeasible:
            return cutoff, None
        found = (
            info.primal_solution_status == highspy.kSolutionStatusFeasible and info.objective_function_value < cutoff
        )
        known = status.name in ("kOptimal", "kTimeLimit", "kSolutionLimit")
        return min(max(info.mip_dual_bound, 0), cutoff) * known, np.array(
            solver.getSolution().col_value
        ) if found else None


def solve_exactly(traffic: Traffic, seconds: float, cutoff: float = np.inf) -> Exact:
    """The best schedule that costs less than `cutoff`. Flights must be in order of their due times."""
    t, origin, programme = traffic, traffic.earliest.min(), _Programme()
    times = [
        programme.variable(early - origin, late - origin) for early, late in zip(t.earliest, t.latest, strict=True)
    ]
    # Among runways that are alike, the k-th flight need never use one beyond the k-th.
    usable = t.allowed & ((np.tri(*t.allowed.shape) > 0) | (not alike_runways(t)))
    uses = [[programme.variable(0, float(may), whole=True) for may in row] for row in usable]
    for i, time in enumerate(times):
        programme.at_least(dict.fromkeys(uses[i], 1.0), 1, 1)
        programme.at_least({programme.variable(0, np.inf, t.early_cost[i]): 1, time: 1}, t.target[i] - origin)
        for step, rate in zip(t.delay_steps, t.late_costs[i], strict=True):
            programme.at_least({programme.variable(0, np.inf, rate): 1, time: -1}, origin - t.target[i] - step)
        for runway, start, end in t.closures[(t.closures[:, 1] < t.latest[i]) & (t.closures[:, 2] > t.earliest[i])]:
            before, after = (programme.variable(0, 1, whole=True) for _ in range(2))
            programme.at_least({before: 1, after: 1, uses[i][int(runway)]: -1}, 0)
            programme.at_least({time: -1, before: start - t.latest[i]}, origin - t.latest[i])
            programme.at_least({time: 1, after: t.earliest[i] - end}, t.earliest[i] - origin)
    spaced = [list(_spacings(programme, t, i, time, origin)) for i, time in enumerate(times)]
    for i, j in combinations(range(len(t)), 2):
        _separate(programme, t, i, j, times, uses, spaced)
    bound, values = programme.solve(seconds, cutoff)
    return Exact(
        bound, None if values is None else Schedule(values[uses].argmax(axis=1), np.round(values[times] + origin, 6))
    )


def _spacings(programme: _Programme, t: Traffic, i: int, time: int, origin: float) -> Iterator[_Spacing]:
    for start, _, end, gap in t.spacings[
        (t.spacings[:, 0] < t.latest[i]) & (t.spacings[:, 2] > t.earliest[i]) & ~t.departs[i]
    ]:
        before, after = (programme.variable(0, 1, whole=True) for _ in range(2))
        programme.at_least({time: -1, before: start - t.latest[i]}, origin - t.latest[i])
        programme.at_least({time: 1, after: t.earliest[i] - end}, t.earliest[i] - origin)
        yield gap, before, after


def _separate(
    programme: _Programme,
    t: Traffic,
    i: int,
    j: int,
    times: list[int],
    uses: list[list[int]],
    spaced: list[list[_Spacing]],
) -> None:
    """Either may lead, unless a route, the windows or `should_lead` settle it. Their gap depends on their runways."""
    routed = t.route[i] >= 0 and t.route[i] == t.route[j]
    on_route, arrivals = t.same_route * bool(routed and t.departs[i]), not (t.departs[i] or t.departs[j])
    widest = {
        (a, b): max(t.separation[t.kind[a], t.kind[b]], t.runway_gaps.max(), on_route, *(s[0] for s in spaced[b]))
        for a, b in [(i, j), (j, i)]
    }
    required = [(a, b) for a, b in widest if routed and t.must_lead(np.array(a), np.array(b))]
    if any(t.latest[a] + widest[a, b] <= t.earliest[b] for a, b in required or widest):
        return
    orders = required or (
        [(i, j)]
        if should_lead(t, np.array(i), np.array(j))
        else [(a, b) for a, b in widest if t.earliest[a] <= t.latest[b]]
    )
    first = programme.variable(0, 1, whole=True) if len(orders) == 2 else None
    together = programme.variable(len(t.runways) == 1, 1, whole=True)
    apart = {gap: programme.variable(0, 1) for gap in np.unique(t.runway_gaps) if gap > 0}
    for mine, theirs in np.ndindex(t.runway_gaps.shape):
        if (flag := together if mine == theirs else apart.get(t.runway_gaps[mine, theirs])) is not None:
            programme.at_least({flag: 1, uses[i][mine]: -1, uses[j][theirs]: -1}, -1)
    for a, b in orders:
        slack = t.latest[a] + widest[a, b] - t.earliest[b]
        switch, low = ({}, 0.0) if first is None else ({first: -slack}, -slack) if a == i else ({first: slack}, 0.0)
        for flag, gap in [
            (together, t.separation[t.kind[a], t.kind[b]]),
            *((flag, gap) for gap, flag in apart.items()),
        ]:
            programme.at_least({times[b]: 1, times[a]: -1, flag: -gap, **switch}, low)
        if on_route:
            programme.at_least({times[b]: 1, times[a]: -1, **switch}, low + on_route)
        for gap, before, after in spaced[b] if arrivals else ():
            programme.at_least({times[b]: 1, times[a]: -1, together: -gap, before: gap, after: gap, **switch}, low)
