"""The anytime search: split the flights at lulls, improve the blocks on every core, and merge those that clash."""

import threading
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

import numpy as np

from trimtab.landing import rules
from trimtab.landing.solver.arrays import arrays_of, due_order, is_chain
from trimtab.landing.solver.blocks import Block, Step, beam, overruns, penalised_cost
from trimtab.landing.solver.conflicts import find_conflict
from trimtab.landing.solver.exact import MOST_FLIGHTS
from trimtab.landing.traffic import Schedule, Traffic
from trimtab.search import cores
from trimtab.search.budget import Budget

_UNASKED_PROOF_SECONDS = 0.7
_MOST_PROOFS = 12
_GO_ON = np.zeros(1, bool)


@dataclass(frozen=True)
class Found:
    schedule: Schedule | None
    bound: float = 0.0
    proved: bool = False
    conflict: np.ndarray | None = None
    """Flights that cannot all land."""


def _in_order(traffic: Traffic, order: np.ndarray, width: int, choices: int) -> Schedule | None:
    arrays = arrays_of(traffic.only(order), is_chain(traffic.separation))
    found, _ = beam(arrays._replace(after=arrays.after * (choices > 1)), width, choices, 0.9, _GO_ON)
    return found and Schedule(found.runway[np.argsort(order)], found.time[np.argsort(order)])


def quick_schedule(traffic: Traffic, width: int) -> Schedule | None:
    """One narrow beam over all the flights. It may land some past their latest times."""
    return _in_order(traffic, due_order(traffic), width, 8)


def retimed(traffic: Traffic, schedule: Schedule) -> Schedule:
    """The same order on the same runways, at the best times."""
    pinned = replace(traffic, allowed=np.eye(len(traffic.runways), dtype=bool)[schedule.runway], max_shift=None)
    found = _in_order(pinned, np.lexsort((np.argsort(traffic.arrival_order), schedule.time)), 4, 1)
    return min(filter(None, [found, schedule]), key=lambda each: penalised_cost(traffic, each.time))


def search(
    traffic: Traffic, baseline: Schedule, prove: bool, budget: Budget, cost_unit: float = 1.0, effort: int | None = None
) -> Found:
    """In the solver's `Units`. Progress is shown in `cost_unit`.

    With `effort`, each block gets that many steps, one at a time, so that the result does not depend on the machine.
    """
    order, open_ended = due_order(traffic), replace(traffic, latest=np.full(len(traffic), np.inf))
    starts = [
        quick_schedule(traffic, max(16 // len(traffic.runways), 4)),
        None if rules.faults(open_ended, baseline) else baseline,
    ]
    if not any(starts):
        return Found(None)
    start = min(filter(None, starts), key=lambda each: penalised_cost(traffic, each.time))
    run = _Run(traffic.only(order), Schedule(start.runway[order], start.time[order]), prove, budget, effort)
    run.work(cost_unit)
    if len(late := np.flatnonzero(overruns(run.traffic, run.schedule.time))):
        conflict = find_conflict(run.traffic, late, budget)
        return Found(None, conflict=None if conflict is None else order[conflict])
    back, bound = np.argsort(order), sum(min(block.bound, block.cost) for block in run.blocks)
    proved = bound >= run.traffic.costs(run.schedule.time).sum() - 3e-5 * len(run.blocks)
    return Found(Schedule(run.schedule.runway[back], run.schedule.time[back]), bound, proved)


class _Run:
    """`schedule` is always separated as a whole. Only the main thread changes it, or the blocks."""

    def __init__(self, traffic: Traffic, schedule: Schedule, prove: bool, budget: Budget, effort: int | None) -> None:
        self.effort = effort
        self.traffic, self.schedule, self.prove, self.budget = traffic, schedule, prove, budget
        self.chain, self.reach = is_chain(traffic.separation), traffic.reach
        self.stop, self.proof_budget = np.zeros(1, bool), budget if prove or effort else None
        self.turns: list[Block] = []
        cuts = self._lulls()
        self.blocks = [self._block(start, end) for start, end in zip([0, *cuts], [*cuts, len(traffic)], strict=True)]

    def _lulls(self) -> list[int]:
        """The places before which every flight has landed, with some time to spare, when any after it does."""
        time, rank = self.schedule.time, np.argsort(self.traffic.arrival_order)
        spare = np.minimum.accumulate(time[::-1])[::-1][1:] - np.maximum.accumulate(time)[:-1]
        closed = np.maximum.accumulate(rank)[:-1] == np.arange(len(time) - 1)
        lull = 1.5 * self.reach if len(self.traffic.runways) == 1 else 0.5 * self.traffic.separation.mean()
        return (1 + np.flatnonzero((spare > lull) & (closed | (self.traffic.max_shift is None)))).tolist()

    def _block(self, start: int, end: int, bound: float = 0.0) -> Block:
        flights = slice(start, end)
        own = Schedule(self.schedule.runway[flights].copy(), self.schedule.time[flights].copy())
        return Block(flights, self.traffic.only(np.arange(start, end)), own, self.chain, bound)

    def work(self, cost_unit: float) -> None:
        workers = 1 if self.effort else cores.usable()
        # If some flight still cannot land in time at half time, the rest is kept for finding out why.
        timers = [
            threading.Timer(min(share * self.budget.left, threading.TIMEOUT_MAX), action)
            for share, action in [(0.5, self._stop_unless_feasible), (1, lambda: self.stop.fill(True))]
        ]
        tasks: dict[Future[Step], Block] = {}
        with ThreadPoolExecutor(workers) as threads:
            try:
                for timer in timers:
                    timer.start()
                while True:
                    while len(tasks) < workers and not self.stop[0] and (block := self._next()):
                        tasks[self._submit(threads, block)] = block
                    if not tasks:
                        break
                    for task in wait(tasks, return_when=FIRST_COMPLETED).done:
                        self._finish(tasks.pop(task), task.result())
                    self._report(cost_unit)
            finally:
                for timer in timers:
                    timer.cancel()
                self.stop[0] = True

    def _stop_unless_feasible(self) -> None:
        self.stop |= overruns(self.traffic, self.schedule.time).any()

    def _next(self) -> Block | None:
        """Open blocks take turns, those with the least work done on them first. Searching comes before proving."""
        for _ in range(2):
            while self.turns:
                block = self.turns.pop()
                if not (block.merged or block.proved) and (self._searchable(block) or self._provable(block)):
                    return block
            unproved = [block for block in self.blocks if not block.proved]
            self.turns = [block for block in unproved if self._searchable(block)]
            if not self.turns:
                self.proof_budget = self.proof_budget or Budget(
                    max(min(_UNASKED_PROOF_SECONDS, self.budget.left), 1e-9)
                )
                self.turns = [block for block in unproved if self._provable(block)]
            self.turns.sort(key=lambda block: (block.running, block.proofs, block.steps, -block.cost), reverse=True)
        return None

    def _searchable(self, block: Block) -> bool:
        return not (block.exhausted or block.outdated or (block.running and block.timed))

    def _provable(self, block: Block) -> bool:
        in_time = self.proof_budget is not None and not self.proof_budget.spent
        hopeful = block.feasible or (not block.proofs and len(block.traffic) <= MOST_FLIGHTS)
        return (
            in_time
            and block.exhausted
            and hopeful
            and not block.running
            and block.proofs < (self.effort // 3 if self.effort else _MOST_PROOFS)
        )

    def _submit(self, threads: ThreadPoolExecutor, block: Block) -> Future[Step]:
        block.running += 1
        if block.exhausted and self.proof_budget:
            block.proofs += 1
            seconds = min(self.proof_budget.left, 1.5 * 20 ** (block.proofs - 1))  # a programme cannot resume
            return threads.submit(
                block.prove, block.proofs - 1, self.budget.left if self.effort else seconds, self.stop
            )
        block.steps += 1
        block.prepare()
        return threads.submit(block.search, block.steps - 1, self.stop)

    def _finish(self, block: Block, step: Step) -> None:
        block.running -= 1
        if block.merged:
            return
        if step.schedule and self.traffic.max_shift is not None and not _within_shift(block.traffic, step.schedule):
            if step.bound >= penalised_cost(block.traffic, step.schedule.time) - 1e-4:
                block.proofs = _MOST_PROOFS  # the programme is solved, and its bound can rise no further
            step = replace(step, schedule=None)
        if self.effort and block.steps >= self.effort:
            step = replace(step, exhausted=True)
        if block.note(step):
            if len(clashes := self._clashes(block)):
                self._merge(min(clashes.min(), block.flights.start), max(clashes.max() + 1, block.flights.stop))
            else:
                self.schedule.runway[block.flights], self.schedule.time[block.flights] = (
                    block.schedule.runway,
                    block.schedule.time,
                )

    def _report(self, cost_unit: float) -> None:
        if self.budget.report_due:
            cost, bound = self.traffic.costs(self.schedule.time).sum(), sum(each.bound for each in self.blocks)
            self.budget.report(f"Cost {cost * cost_unit:,.2f}, at least {bound * cost_unit:,.2f}")

    def _clashes(self, block: Block) -> np.ndarray:
        """The other flights that the block's own schedule comes too close to."""
        t, time, own = self.traffic, self.schedule.time, block.schedule
        first, last = own.time.min(), own.time.max()
        place = np.arange(len(t))
        before, after = place < block.flights.start, place >= block.flights.stop
        if t.max_shift is not None and (crossed := (before & (time > first)) | (after & (time < last))).any():
            return np.flatnonzero(crossed)
        runway, when = self.schedule.runway.copy(), time.copy()
        runway[block.flights], when[block.flights] = own.runway, own.time
        passed = ((before & (time > first)) | (after & (time < last))) & (t.route >= 0)
        near = np.flatnonzero(passed | ((before | after) & (time > first - self.reach) & (time < last + self.reach)))
        other, mine, joined = near[:, None], place[block.flights], Schedule(runway, when)
        gap = when[mine] - when[other]
        close = (gap < t.gaps(other, mine, joined) - 1e-7) & (-gap < t.gaps(mine, other, joined) - 1e-7)
        overtaken = (t.must_lead(other, mine) & (gap < -1e-7)) | (t.must_lead(mine, other) & (gap > 1e-7))
        return near[(close | overtaken).any(axis=1)]

    def _merge(self, start: int, end: int) -> None:
        inside = [block for block in self.blocks if block.flights.start < end and block.flights.stop > start]
        place = next(place for place, block in enumerate(self.blocks) if block is inside[0])
        for block in inside:
            block.merged = True
        bound = sum(min(block.bound, block.cost) for block in inside)
        self.blocks[place : place + len(inside)] = [
            self._block(inside[0].flights.start, inside[-1].flights.stop, bound)
        ]


def _within_shift(traffic: Traffic, schedule: Schedule) -> bool:
    arrival = np.argsort(traffic.arrival_order)
    return bool(np.abs(np.argsort(np.lexsort((arrival, schedule.time))) - arrival).max() <= (traffic.max_shift or 0))
