"""Dynamic programming over whole-number times.

Relaxing "each flight lands once" with a price on each flight leaves a shortest path over (time, last flight), whose
value, once for each runway, gives a lower bound. On one runway with the triangle inequality, that bound then steers
and prunes a search over sets of landed flights that is exact if it never has to drop a set for want of width.
"""

from typing import Any, NamedTuple

import numpy as np

from trimtab.landing.solver.arrays import SPAN
from trimtab.landing.solver.compiling import compiled, helper

_NEVER = np.float64(1e18)
CLOSED = 2**40


class Grid(NamedTuple):
    """Times are whole numbers from 0. A flight's cost at time t is `costs[starts[flight] + t]`."""

    earliest: np.ndarray
    target: np.ndarray
    latest: np.ndarray
    costs: np.ndarray
    starts: np.ndarray
    kind: np.ndarray
    separation: np.ndarray
    after: np.ndarray
    spacing: np.ndarray
    """By time: how long after the landing before it one must be. `CLOSED` where there may be none."""
    following: np.ndarray
    """By time: a gap that the next landing needs at least. It is the same all through a block of `relaxed_paths`."""
    varies: bool
    """Whether there is any spacing or closure."""


@compiled
def relaxed_paths(g: Grid, prices: Any, ahead: Any, first: Any) -> tuple[float, Any]:
    """One runway's least cost less the prices that it collects, and how often each flight lands on that path.

    Fills `ahead[kind, rank, t]`: the best (rank 0) and the next best (rank 1) priced cost of a path whose first
    landing is of that kind and at or after t. `first[kind, rank, t]` is that landing's flight. Having two with
    different flights keeps a flight from landing twice in a row.
    """
    kinds, end = len(g.separation), ahead.shape[2] - 1
    block = max(g.separation.min(), 1)  # no landing within one block of time can follow another
    ahead[:, :, g.latest.max() + 1 :], first[:, :, g.latest.max() + 1 :] = 0.0, -1
    best, second, who = np.empty((kinds, block)), np.empty((kinds, block)), np.empty((kinds, block), np.int32)
    for high in range(g.latest.max() + 1, 0, -block):
        low = max(high - block, 0)
        best[:], second[:], who[:] = 0.0, 0.0, -1
        for kind in range(kinds):
            b, s, w = best[kind], second[kind], who[kind]
            for other in range(kinds):
                gap = low + max(g.separation[kind, other], g.following[low])
                top, runner, name = ahead[other, 0, gap:end], ahead[other, 1, gap:end], first[other, 0, gap:end]
                for i in range(high - low):
                    s[i] = min(max(top[i], b[i]), s[i], runner[i])
                    w[i] = name[i] if top[i] < b[i] else w[i]
                    b[i] = min(top[i], b[i])
        ahead[:, :, low:high] = _NEVER
        for flight in range(len(prices)):
            start, stop, kind, price = (
                max(low, g.earliest[flight]),
                min(high, g.latest[flight] + 1),
                g.kind[flight],
                prices[flight],
            )
            # Landing at a loss never helps, and costs are convex, so a block whose best is a loss can be skipped.
            if start >= stop or g.costs[g.starts[flight] + min(max(g.target[flight], start), stop - 1)] > price:
                continue
            own = g.costs[g.starts[flight] + start : g.starts[flight] + stop]
            b, s, w = best[kind, start - low :], second[kind, start - low :], who[kind, start - low :]
            top, runner = ahead[kind, 0, start:stop], ahead[kind, 1, start:stop]
            name, other_name = first[kind, 0, start:stop], first[kind, 1, start:stop]
            for i in range(stop - start):
                value = own[i] - price + (s[i] if w[i] == flight else b[i])
                other_name[i] = name[i] if value < top[i] else flight if value < runner[i] else other_name[i]
                runner[i] = min(runner[i], max(value, top[i]))
                name[i] = flight if value < top[i] else name[i]
                top[i] = min(value, top[i])
        for kind in range(kinds):
            top, runner, name, other_name = ahead[kind, 0], ahead[kind, 1], first[kind, 0], first[kind, 1]
            for t in range(high - 1, low - 1, -1):
                if g.spacing[t] == CLOSED:
                    top[t] = runner[t] = _NEVER
                if top[t + 1] <= top[t]:
                    now, flight = (runner[t], other_name[t]) if name[t] == name[t + 1] else (top[t], name[t])
                    top[t], name[t] = top[t + 1], name[t + 1]
                    runner[t], other_name[t] = (
                        (now, flight) if now < runner[t + 1] else (runner[t + 1], other_name[t + 1])
                    )
                else:
                    later, flight = (
                        (runner[t + 1], other_name[t + 1]) if name[t] == name[t + 1] else (top[t + 1], name[t + 1])
                    )
                    if later <= runner[t]:
                        runner[t], other_name[t] = later, flight

    visits, bound, time, last = np.zeros(len(prices)), 0.0, 0, -1
    while True:
        value, flight, at = 0.0, -1, 0
        for kind in range(kinds):
            t = time + max(g.separation[g.kind[last], kind], g.following[time]) if last >= 0 else 0
            rank = 1 if first[kind, 0, t] == last else 0
            if ahead[kind, rank, t] < value:
                value, flight, at = ahead[kind, rank, t], first[kind, rank, t], t
        if last < 0:
            bound = value
        if flight < 0:
            return bound, visits
        kind, time, last = g.kind[flight], at, flight
        while (ahead[kind, 0, time + 1] == value and first[kind, 0, time + 1] == flight) or (
            ahead[kind, 1, time + 1] == value and first[kind, 1, time + 1] == flight
        ):
            time += 1
        visits[flight] += 1


@compiled
def _grown(array: Any, size: int) -> Any:
    larger = np.empty((2 * size, *array.shape[1:]), array.dtype)
    into, values = larger.ravel(), array.ravel()
    for place in range(len(values)):  # assigning a slice takes seconds to compile
        into[place] = values[place]
    return larger


@helper
def _cost_by(spacing: Any, pool: Any, low: int, high: int, at: int, gap: int, time: int) -> float:
    """A state's least cost if another landing is to follow it at `time`. A `gap` of 0 means that nothing has landed."""
    if not gap:
        return _NEVER if spacing[time] == CLOSED else 0.0
    last = time - max(gap, spacing[time])
    return _NEVER if last < low else pool[at + min(last, high - 1) - low]


_BASE, _SET, _KIND, _LOW, _HIGH, _AT, _LINK, _FROM = range(8)
"""A state's columns: its landed set, last kind, span of times, and where its cost at each time is in the pool."""


@compiled
def search_sets(g: Grid, prices: Any, to_come: Any, cutoff: float, width: int, stop: Any) -> tuple[Any, float]:
    """The best times found that cost less than `cutoff`, or none, and a lower bound on every schedule's cost.

    `to_come[kind, t]` bounds the priced cost of all that lands after a landing of that kind at t.
    """
    count = len(prices)
    states, pool, layers = np.zeros((1024, 8), np.int64), np.zeros(1 << 16), np.zeros(count + 2, np.int64)
    states[0, _HIGH], layers[1], used, dropped = 1, 1, 1, cutoff
    made, sums, steps, scratch = (
        np.zeros((1024, 8), np.int64),
        np.zeros(1 << 16),
        np.zeros((1024, 5), np.int64),
        np.zeros(to_come.shape[1]),
    )
    owed, advance = np.full(1, prices.sum()), (g.target - g.earliest).max()
    for layer in range(count):
        # First, each way to land one more flight, and the span of times in which its bound is below the cutoff.
        slots = 8 * (layers[layer + 1] - layers[layer]) + 1
        table, fresh, stepped = np.full(slots, -1), 0, 0
        if stop[0]:
            return np.zeros(0), -np.inf
        for source in range(layers[layer], layers[layer + 1]):
            base, landed, kind, low, high, at = states[source, :6]
            least = pool[at + high - low - 1] + owed[source - layers[layer]]
            deadline = to_come.shape[1]
            for flight in range(base, count):
                offset = flight - base
                if offset <= SPAN and landed >> offset & 1:
                    continue
                gap = g.separation[kind, g.kind[flight]] if layer else 0
                start, end = max(low + gap, g.earliest[flight]), min(g.latest[flight] + 1, deadline)
                deadline = min(deadline, g.latest[flight] + 1)
                if g.target[flight] - advance >= deadline:
                    break
                if start >= end or (offset <= SPAN and (g.after[flight] >> (SPAN - offset)) & ~landed):
                    continue
                useful = max(high - 1 + gap, g.target[flight], start)
                while g.varies and useful < end and useful - g.spacing[useful] < high - 1:
                    useful += 1
                end = min(end, useful + 1)
                own, future = g.costs[g.starts[flight] + start :], to_come[g.kind[flight], start:]
                rest = owed[source - layers[layer]] - prices[flight]
                if (
                    least - prices[flight] + future[0] + own[min(max(g.target[flight] - start, 0), end - start - 1)]
                    >= cutoff
                ):
                    continue
                rest += _overdue(g, prices, base, landed | (offset <= SPAN) << min(offset, SPAN), flight, start)
                before, inside = pool[at + start - gap - low :], max(min(high + gap, end) - start, 0)
                for i in range(inside):
                    scratch[i] = before[i] + own[i] + future[i]
                for i in range(inside, end - start):
                    scratch[i] = pool[at + high - low - 1] + own[i] + future[i]
                for i in range(end - start if g.varies else 0):
                    scratch[i] = _cost_by(g.spacing, pool, low, high, at, gap, start + i) + own[i] + future[i]
                left, right = 0, end - start
                while left < right and scratch[left] + rest >= cutoff:
                    left += 1
                while left < right and scratch[right - 1] + rest >= cutoff:
                    right -= 1
                if left == right:
                    continue
                if offset > SPAN:  # it might be right to overtake more flights than a set can hold
                    dropped = min(dropped, scratch[left:right].min() + rest)
                    continue
                new_base, new_set = base, landed | 1 << offset
                while new_set & 1:
                    new_base, new_set = new_base + 1, new_set >> 1
                key = (new_base * 64 + g.kind[flight]) * -7046029254386353131 + new_set * 2870177450012600261
                slot = (key ^ (key >> 31)) % slots
                state = table[slot]
                while state >= 0 and (made[state, _BASE], made[state, _SET], made[state, _KIND]) != (
                    new_base,
                    new_set,
                    g.kind[flight],
                ):
                    state = made[state, _LINK]
                if stepped == len(steps):
                    steps, made = _grown(steps, stepped), _grown(made, stepped)
                if state < 0:
                    state, fresh, row = fresh, fresh + 1, made[fresh]
                    row[_BASE], row[_SET], row[_KIND], row[_LOW], row[_HIGH] = (
                        new_base,
                        new_set,
                        g.kind[flight],
                        start + left,
                        0,
                    )
                    row[_LINK], row[_FROM], table[slot] = table[slot], stepped, state
                made[state, _LOW], made[state, _HIGH] = (
                    min(made[state, _LOW], start + left),
                    max(made[state, _HIGH], start + right),
                )
                row = steps[stepped]
                row[0], row[1], row[2], row[3], row[4] = source, flight, state, start + left, start + right
                stepped += 1

        # Then each new state's least cost by each time, over all the ways into it.
        size = 0
        for state in range(fresh):
            made[state, _AT], size = size, size + made[state, _HIGH] - made[state, _LOW]
        if size > len(sums):
            sums = np.empty(2 * size)
        sums[:size] = _NEVER
        for source, flight, state, start, end in steps[:stepped]:
            _, _, kind, low, high, at = states[source, :6]
            gap = g.separation[kind, g.kind[flight]] if layer else 0
            into, own = sums[made[state, _AT] + start - made[state, _LOW] :], g.costs[g.starts[flight] + start :]
            if g.varies:
                for i in range(end - start):
                    into[i] = min(into[i], _cost_by(g.spacing, pool, low, high, at, gap, start + i) + own[i])
                continue
            before, inside = pool[at + start - gap - low :], max(min(high + gap, end) - start, 0)
            for i in range(inside):
                into[i] = min(into[i], before[i] + own[i])
            for i in range(inside, end - start):
                into[i] = min(into[i], pool[at + high - low - 1] + own[i])
        bounds, still_owed = np.empty(fresh), np.empty(fresh)
        for state in range(fresh):
            base, landed, kind, low, high, at = made[state, :6]
            source, flight = steps[made[state, _FROM], :2]
            costs, future, bound, lowest = sums[at : at + high - low], to_come[kind, low:], _NEVER, _NEVER
            for i in range(high - low):
                if costs[i] < lowest:
                    lowest, bound, made[state, _HIGH] = costs[i], min(bound, costs[i] + future[i]), low + i + 1
                costs[i] = lowest
            still_owed[state] = owed[source - layers[layer]] - prices[flight]
            bounds[state] = bound + still_owed[state] + _overdue(g, prices, base, landed, flight, low)
        kept = np.argsort(bounds)
        if fresh > width:
            dropped, kept = min(dropped, bounds[kept[width]]), kept[:width]
        if not fresh:
            return np.zeros(0), dropped
        owed, layers[layer + 2] = still_owed[kept], layers[layer + 1] + len(kept)
        if layers[layer + 2] > len(states):
            states = _grown(states, layers[layer + 2])
        for place in range(len(kept)):
            row, state = states[layers[layer + 1] + place], kept[place]
            size = made[state, _HIGH] - made[state, _LOW]
            if used + size > len(pool):
                pool = _grown(pool, used + size)
            for i in range(size):
                pool[used + i] = sums[made[state, _AT] + i]
            for column in range(_AT):
                row[column] = made[state, column]
            row[_AT], used = used, used + size
    finals = states[layers[count] : layers[count + 1]]
    costs = pool[finals[:, _AT] + finals[:, _HIGH] - finals[:, _LOW] - 1]
    return _times_back(g, states, pool, layers, layers[count] + costs.argmin()), min(dropped, costs.min())


@helper
def _overdue(g: Grid, prices: Any, base: int, landed: int, last: int, time: int) -> float:
    """What the flights that are left behind must cost beyond their prices, when `last` lands at `time` or later."""
    extra = 0.0
    for flight in range(base, min(base + SPAN + 1, len(prices))):
        if not landed >> (flight - base) & 1:
            soonest = time + g.separation[g.kind[last], g.kind[flight]]
            if soonest > g.latest[flight]:
                return _NEVER
            if soonest > g.target[flight]:
                extra += max(g.costs[g.starts[flight] + soonest] - prices[flight], 0.0)
            elif g.target[flight] > time + 2 * (soonest - time):
                break
    return extra


@compiled
def _times_back(g: Grid, states: Any, pool: Any, layers: Any, state: int) -> Any:
    """Walks back from a final state, each time to the state and landing that explain its cost."""
    times, by = np.zeros(len(g.kind)), states[state, _HIGH] - 1
    for layer in range(len(g.kind) - 1, -1, -1):
        base, landed, kind, low, high, at = states[state, :6]
        time = min(by, high - 1)
        while time > low and pool[at + time - 1 - low] == pool[at + time - low]:
            time -= 1
        best = _NEVER
        for source in range(layers[layer], layers[layer + 1]):
            its_base, its_set, its_kind, its_low, its_high, its_at = states[source, :6]
            moved = base - its_base
            if not 0 <= moved <= SPAN + 1:
                continue
            added = ((landed << moved | (1 << moved) - 1) if moved <= SPAN else (1 << SPAN) - 1 | 1 << SPAN) ^ its_set
            flight, gap = (
                its_base + int(np.log2(max(added, 1))),
                max(g.separation[its_kind, kind], g.spacing[time]) if layer else 0,
            )
            if added <= 0 or added & (added - 1) or added & its_set or g.kind[flight] != kind or time - gap < its_low:
                continue
            if g.earliest[flight] <= time <= g.latest[flight]:
                cost = pool[its_at + min(time - gap, its_high - 1) - its_low] + g.costs[g.starts[flight] + time]
                if cost < best:
                    best, chosen, state, by = cost, flight, source, time - gap
        times[chosen] = time
    return times
