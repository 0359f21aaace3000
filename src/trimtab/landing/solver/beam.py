"""A beam search that lands one more flight in each layer, under every kind of rule.

A label is a partial schedule. It carries its newest landings, its tail, whose times are kept at their best: a new
landing that is late pulls those that hold it back earlier, for as long as that pays. Labels with the same landed
flights compete directly. The rest are ranked by cost so far plus an estimate of the cost to come: a guide's if there is
one, and otherwise that of landing them in order.
"""

from typing import Any

import numpy as np

from trimtab.landing.solver.arrays import SPAN, Arrays, Guide
from trimtab.landing.solver.compiling import compiled, helper, inlined

OVERRUN = 1e6
"""The cost of a unit of time past a flight's latest, in the largest rate. The search always ends with a schedule."""
_TIGHT = 1e-7
_FLIGHT, _RUNWAY, _KIND, _TIME, _PRICE, _SOONEST = range(6)
"""A tail's columns. The price is the cost per unit of landing that flight earlier, down to its soonest."""
_STUCK = np.inf
_LOOKAHEAD = 14


@inlined
def _cost(a: Arrays, flight: int, time: float, overrun: float) -> float:
    delay = time - a.target[flight]
    cost = a.early_cost[flight] * max(-delay, 0.0) + overrun * max(time - a.latest[flight] - _TIGHT, 0.0)
    for step in range(len(a.delay_steps)):
        cost += a.late_costs[flight, step] * max(delay - a.delay_steps[step], 0.0)
    return cost


@inlined
def _relief(a: Arrays, flight: int, runway: int, time: float, overrun: float) -> tuple[float, float, float]:
    """For landing a flight earlier: what each unit saves, for how many units, and how many are possible at all."""
    delay, saving, lasts = time - a.target[flight], 0.0, np.inf
    if delay <= _TIGHT:
        saving = -a.early_cost[flight]
    for step in range(len(a.delay_steps)):
        if delay > a.delay_steps[step] + _TIGHT:
            saving, lasts = saving + a.late_costs[flight, step], delay - a.delay_steps[step]
    if time > a.latest[flight] + _TIGHT:
        saving, lasts = saving + overrun, min(lasts, time - a.latest[flight])
    room = time - a.earliest[flight]
    for closure in range(len(a.closures)):
        if a.closures[closure, 0] == runway and a.closures[closure, 2] <= time + _TIGHT:
            room = min(room, time - a.closures[closure, 2])
    for span in range(0 if a.departs[flight] else len(a.spacings)):
        if a.spacings[span, 1] <= time + _TIGHT:
            room = min(room, time - a.spacings[span, 1])
    return saving, lasts, room


@inlined
def _holds(a: Arrays, tail: Any, place: int, reach: float, floor: float, moving: Any) -> tuple[float, float]:
    """The first time that earlier landings leave open at `place`, and the same for those that do not hold it tightly.

    Those that do are marked as `moving`.
    """
    runway, kind, time = int(tail[place, _RUNWAY]), int(tail[place, _KIND]), tail[place, _TIME]
    ready = loose = floor
    flight, spacing = int(tail[place, _FLIGHT]), 0.0
    route = a.route[flight]
    for span in range(0 if a.departs[flight] else len(a.spacings)):
        if a.spacings[span, 0] + _TIGHT < time < a.spacings[span, 1] - _TIGHT:
            spacing = max(spacing, a.spacings[span, 2])
    for other in range(place - 1, -1, -1):
        its_runway = int(tail[other, _RUNWAY])
        gap = a.separation[int(tail[other, _KIND]), kind] if its_runway == runway else a.runway_gaps[its_runway, runway]
        if spacing and its_runway == runway and not a.departs[int(tail[other, _FLIGHT])]:
            gap, spacing = max(gap, spacing), 0.0
        if route >= 0 and a.route[int(tail[other, _FLIGHT])] == route:
            gap, route = max(gap, a.same_route * a.departs[flight]), -1
        if gap >= 0:
            clear = tail[other, _TIME] + gap
            ready = max(ready, clear)
            if clear >= time - _TIGHT:
                moving[other] = True
            elif not moving[other]:
                loose = max(loose, clear)
            if its_runway == runway and route < 0 and not spacing and (a.chain or tail[other, _TIME] + reach <= loose):
                break
    return ready, loose


@inlined
def _spaced(spacings: Any, departs: Any, tail: Any, last: int, time: float) -> float:
    """The first time from `time` on that the spacing allows, behind the runway's last arrival."""
    for other in range(last - 1, -1, -1):
        if tail[other, _RUNWAY] == tail[last, _RUNWAY] and not departs[int(tail[other, _FLIGHT])]:
            for span in range(len(spacings)):
                if spacings[span, 0] + _TIGHT < time < spacings[span, 1]:
                    time = min(max(time, tail[other, _TIME] + spacings[span, 2]), spacings[span, 1])
            break
    return time


@helper
def _land(
    a: Arrays, tail: Any, last: int, deadline: float, reach: float, floor: float, overrun: float, moving: Any
) -> float:
    """Times the landing at `last` in the tail, by `deadline` if that is finite. Returns the rise in cost."""
    flight, runway = int(tail[last, _FLIGHT]), int(tail[last, _RUNWAY])
    tail[last, _TIME] = np.inf
    moving[: last + 1] = False
    time = max(_holds(a, tail, last, reach, floor, moving)[0], min(a.due[flight], deadline), a.earliest[flight])
    before = -np.inf
    while before < time and deadline == np.inf:
        before = time
        for closure in range(len(a.closures)):
            if a.closures[closure, 0] == runway and a.closures[closure, 1] < time < a.closures[closure, 2]:
                time = a.closures[closure, 2]
        if len(a.spacings) and not a.departs[flight]:
            time = _spaced(a.spacings, a.departs, tail, last, time)
    tail[last, _TIME], tail[last, _SOONEST], cost = time, a.earliest[flight], _cost(a, flight, time, overrun)
    for other in range(last - 1, -1, -1):
        if tail[other, _RUNWAY] == runway:
            clear = tail[other, _SOONEST] + a.separation[int(tail[other, _KIND]), a.kind[flight]]
            tail[last, _SOONEST] = max(clear, a.earliest[flight])
            break
    while True:
        moving[:last], moving[last] = False, True
        saving, lasts, room, first = 0.0, np.inf, np.inf, last
        for place in range(last, -1, -1):
            if not moving[place]:
                continue
            time, first = tail[place, _TIME], place
            own = _relief(a, int(tail[place, _FLIGHT]), int(tail[place, _RUNWAY]), time, overrun)
            saving, lasts, room = saving + own[0], min(lasts, own[1]), min(room, own[2])
            ready, loose = _holds(a, tail, place, reach, floor, moving)
            room = min(room, time - loose)
            if ready > time + 1e-4 and deadline < np.inf:  # pulled before a closure, but into a wider spacing
                return np.inf
            if room <= _TIGHT or (place < last and tail[place, _PRICE] == _STUCK):
                tail[last, _PRICE] = _STUCK
                return cost if tail[last, _TIME] <= deadline + _TIGHT else np.inf
        forced = tail[last, _TIME] - deadline
        if saving <= 1e-12 and forced <= _TIGHT:
            tail[last, _PRICE] = -saving
            return cost
        shift = min(lasts, room) if saving > 1e-12 else min(lasts, room, forced)
        cost -= saving * shift
        for place in range(first, last + 1):
            if moving[place]:
                tail[place, _TIME] -= shift


@inlined
def _summarise(a: Arrays, tail: Any, last: int, idle: float, ends: Any) -> int:
    """Writes each runway's last kind, time, price and soonest into `ends`. Returns a hash that rivals share."""
    for runway in range(len(ends)):
        ends[runway, 0], ends[runway, 1], ends[runway, 2], ends[runway, 3] = -1.0, idle, 0.0, idle
    seen, key = 0, 0
    for place in range(last, -1, -1):
        runway = int(tail[place, _RUNWAY])
        if ends[runway, 0] < 0 and tail[place, _TIME] > idle:
            ends[runway, 0], ends[runway, 1], ends[runway, 2] = (
                tail[place, _KIND],
                tail[place, _TIME],
                tail[place, _PRICE],
            )
            ends[runway, 3], seen = tail[place, _SOONEST], seen + 1
            if seen == len(ends):
                key = int(tail[place - 1, _KIND]) if place and not a.chain else 0
                key += 64 * a.route[int(tail[last, _FLIGHT])] if a.same_route else 0
                break
    for i in range(1, len(ends) if a.alike_runways else 0):  # runways that are alike are put in one order
        for j in range(i, 0, -1):
            if ends[j, 0] < ends[j - 1, 0] or (ends[j, 0] == ends[j - 1, 0] and ends[j, 1] < ends[j - 1, 1]):
                for column in range(4):
                    ends[j, column], ends[j - 1, column] = ends[j - 1, column], ends[j, column]
    for runway in range(len(ends)):
        key = key * 1_000_003 + int(ends[runway, 0])
    return key


@inlined
def _beats(cost: Any, ends: Any, one: int, other: int, pull: float, dearest: float) -> bool:
    """Whether a label is no dearer and no later than another, also if later flights were to pull both earlier."""
    extra = 0.0
    for runway in range(ends.shape[1]):
        lead = ends[other, runway, 1] - ends[one, runway, 1]
        pulled = min(pull, ends[other, runway, 1] - ends[other, runway, 3])
        if lead < -_TIGHT or ends[one, runway, 3] > ends[other, runway, 1] - pulled + _TIGHT:
            return False
        ours, theirs = min(ends[one, runway, 2], dearest), min(ends[other, runway, 2], dearest)
        extra += max(ours * max(pulled - lead, 0.0) - theirs * pulled, 0.0)
    return cost[one] + extra <= cost[other] + 1e-7


@inlined
def _to_come(a: Arrays, base: int, landed: int, horizon: int, ends: Any, free: Any, haste: float) -> float:
    """The delay cost of landing the waiting flights before `horizon` in order, at `haste` times their separations."""
    cost = 0.0
    for runway in range(len(ends)):
        free[runway, 0], free[runway, 1] = ends[runway, 0], ends[runway, 1]
    for flight in range(base, horizon):
        if flight - base <= SPAN and landed >> (flight - base) & 1:
            continue
        best, time = 0, np.inf
        for runway in range(len(ends)):
            if a.allowed[flight, runway]:
                clear = free[runway, 1]
                if free[runway, 0] >= 0:
                    clear += haste * a.separation[int(free[runway, 0]), a.kind[flight]]
                for closure in range(len(a.closures)):
                    if a.closures[closure, 0] == runway and a.closures[closure, 1] < max(clear, a.earliest[flight]):
                        clear = max(clear, a.closures[closure, 2])
                if (clear < time and time > a.due[flight]) or time < clear <= a.due[flight]:
                    best, time = runway, clear
        if time > a.due[flight]:
            cost += _cost(a, flight, time, 10 * a.late_costs[flight, 0])
        else:
            time = a.due[flight]
        free[best, 0], free[best, 1] = a.kind[flight], time
    return cost


@inlined
def _priced(a: Arrays, guide: Guide, base: int, landed: int, ends: Any, free: Any) -> float:
    """The relaxation's bound on the cost to come, less the prices of the flights that wait.

    Flights may as well land in time order, so no runway is credited with a landing before the newest.
    """
    cost, last, newest = 0.0, guide.to_come.shape[1] - 1, -np.inf
    for runway in range(len(ends)):
        row, best = guide.to_come[int(ends[runway, 0])], np.inf
        price, room = (0.0, 0.0) if ends[runway, 2] == _STUCK else (ends[runway, 2], ends[runway, 1] - ends[runway, 3])
        for quarter in range(5 if room else 1):
            time = ends[runway, 1] - room * quarter / 4
            future, pulling = row[int(min(max(time - guide.origin, 0), last))], price * room * quarter / 4
            if future + pulling < best:
                best, free[runway, 0], free[runway, 1] = future + pulling, future, time
        cost, newest = cost + best - free[runway, 0], max(newest, free[runway, 1])
    for runway in range(len(ends)):
        cost += max(free[runway, 0], guide.to_come[-1, int(min(max(newest - guide.origin, 0), last))])
    for flight in range(base, min(base + SPAN + 1, len(a.due))):
        if a.due[flight] >= newest:
            break
        if not landed >> (flight - base) & 1:
            cost += max(_cost(a, flight, newest, 0.0) - guide.prices[flight], 0.0)
    return cost


@inlined
def _extend(a: Arrays, tail: Any, source: Any, filled: int, flight: int, runway: int) -> None:
    for place in range(filled):
        for column in range(6):
            tail[place, column] = source[place, column]
    tail[filled, _FLIGHT], tail[filled, _RUNWAY], tail[filled, _KIND] = flight, runway, a.kind[flight]


@compiled
def beam_search(a: Arrays, width: int, choices: int, haste: float, guide: Guide, stop: Any) -> tuple[Any, Any, bool]:
    """Each flight's runway and time, and whether any label was dropped for want of width. Empty if `stop` was set.

    A label may land any of its first `choices` waiting flights next.
    """
    count, runways = a.allowed.shape
    length = min(count, 24 + 6 * runways)
    reach, pull = a.reach, 1.5 * a.mean_separation
    rate = a.dearest
    overrun, shut = OVERRUN * rate, 2 if len(a.closures) else 1
    soonest = a.earliest.copy()
    for flight in range(count - 2, -1, -1):
        soonest[flight] = min(soonest[flight], soonest[flight + 1])

    tails, next_tails = np.zeros((width, length + 1, 6)), np.zeros((width, length + 1, 6))
    bases, sets, costs, floors = np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros(1), np.full(1, -np.inf)
    parents, left = np.empty((count, width), np.int32), np.empty((count, width, 2), np.int32)
    left_times, paid = np.empty((count, width)), np.zeros(1)
    room = width * min(choices, count) * runways * shut
    moves, cost, deadlines = np.empty((room, 7), np.int64), np.empty(room), np.empty(room)
    ends, scores, table = np.empty((room, runways, 4)), np.empty(room), np.empty(2 * room + 1, np.int64)
    order = np.empty(room, np.int64)
    tail, moving, free, narrow = (
        np.zeros((length + 1, 6)),
        np.zeros(length + 1, np.bool_),
        np.empty((runways, 2)),
        False,
    )

    for layer in range(count):
        filled, made, slots = min(layer, length), 0, 2 * room * len(bases) // width + 1
        table[:slots] = -1
        for label in range(len(bases)):
            if stop[0]:
                return np.zeros(0, np.int64), np.zeros(0), True
            base, landed, tried, urgent = bases[label], sets[label], 0, count
            # A flight that is due long after the runways are free is not worth trying before those that wait.
            _summarise(a, tails[label], filled - 1, -np.inf, ends[made])
            first_free, last_free = np.inf, -np.inf
            for runway in range(runways):
                first_free, last_free = min(first_free, ends[made, runway, 1]), max(last_free, ends[made, runway, 1])
            near = max(a.due[base], first_free + reach) + reach * (1.5 if runways == 1 else 1.0)
            if not a.alike_runways:
                near = max(near, last_free + 2 * reach) if not len(a.closures) else np.inf
            for offset in range(min(SPAN + 1, count - base) if a.max_shift < count else 0):
                if not landed >> offset & 1:
                    urgent = min(urgent, a.rank[base + offset])
            for offset in range(min(SPAN + 1, count - base)):
                flight = base + offset
                if landed >> offset & 1 or (a.after[flight] >> (SPAN - offset)) & ~landed:
                    continue
                if a.rank[flight] != urgent and (a.rank[flight] > layer + a.max_shift or urgent + a.max_shift <= layer):
                    continue
                if tried and a.due[flight] > near:
                    break
                if tried == choices:
                    narrow = True
                    break
                tried += 1
                new_base, new_set = base, landed | 1 << offset
                while new_set & 1:
                    new_base, new_set = new_base + 1, new_set >> 1
                for option in range(runways * shut):
                    runway, deadline = option // shut, np.inf
                    if not a.allowed[flight, runway]:
                        continue
                    if option % shut:  # the flight has just been tried after a closure, and is now tried before it
                        for closure in range(len(a.closures)):
                            if (
                                a.closures[closure, 0] == runway
                                and abs(a.closures[closure, 2] - tail[filled, _TIME]) <= _TIGHT
                            ):
                                deadline = a.closures[closure, 1]
                        if not a.earliest[flight] <= deadline < np.inf:
                            continue
                    _extend(a, tail, tails[label], filled, flight, runway)
                    cost[made] = costs[label] + _land(a, tail, filled, deadline, reach, floors[label], overrun, moving)
                    if cost[made] == np.inf:
                        continue
                    key = _summarise(a, tail, filled, soonest[min(new_base, count - 1)] - reach, ends[made])
                    key = (key * 1_000_003 + new_base) * -7046029254386353131 + new_set * 2870177450012600261
                    slot = (key ^ (key >> 31)) % slots
                    rival, beaten = table[slot], False
                    while rival >= 0 and not beaten:
                        if moves[rival, 5] == key and scores[rival] == 0:
                            beaten = _beats(cost, ends, rival, made, pull, 20 * rate)
                            if not beaten and _beats(cost, ends, made, rival, pull, 20 * rate):
                                scores[rival] = np.inf
                        rival = moves[rival, 6]
                    if not beaten:
                        move = moves[made]
                        move[0], move[1], move[2], move[3], move[4] = label, flight, runway, new_base, new_set
                        move[5], move[6], table[slot], deadlines[made], scores[made] = (
                            key,
                            table[slot],
                            made,
                            deadline,
                            0,
                        )
                        made += 1
        if not made:
            return np.zeros(0, np.int64), np.zeros(0), True

        alive = 0
        for k in range(made):
            order[alive], alive = k, alive + (scores[k] == 0)
        kept = order[:alive]
        if len(kept) > width:
            narrow, horizon = True, min(count, layer + choices + _LOOKAHEAD * runways)
            for k in kept:
                if len(guide.prices):
                    future = _priced(a, guide, moves[k, 3], moves[k, 4], ends[k], free)
                    scores[k] = cost[k] + future - paid[moves[k, 0]] - guide.prices[moves[k, 1]]
                else:
                    scores[k] = cost[k] + _to_come(a, moves[k, 3], moves[k, 4], horizon, ends[k], free, haste)
            ranks = np.argsort(scores[kept])
            for place in range(width):
                ranks[place] = kept[ranks[place]]
            kept = ranks[:width]
        next_floors, next_paid, costs = np.empty(len(kept)), np.empty(len(kept)), np.empty(len(kept))
        bases, sets = np.empty(len(kept), np.int64), np.empty(len(kept), np.int64)
        for label in range(len(kept)):
            move, grown = moves[kept[label]], next_tails[label]
            _extend(a, grown, tails[move[0]], filled, move[1], move[2])
            _land(a, grown, filled, deadlines[kept[label]], reach, floors[move[0]], overrun, moving)
            parents[layer, label], next_floors[label] = move[0], floors[move[0]]
            bases[label], sets[label], costs[label] = move[3], move[4], cost[kept[label]]
            next_paid[label] = paid[move[0]] + guide.prices[move[1]] if len(guide.prices) else 0.0
            if layer >= length:  # the oldest landing leaves the tail, and nothing may come near it again
                left[layer, label, 0], left[layer, label, 1] = grown[0, _FLIGHT], grown[0, _RUNWAY]
                left_times[layer, label] = grown[0, _TIME]
                next_floors[label] = max(next_floors[label], grown[0, _TIME] + reach)
                _extend(a, grown, grown[1:], length, 0, 0)
        tails, next_tails, paid, floors = next_tails, tails, next_paid, next_floors

    runway_of, time_of, label = np.zeros(count, np.int64), np.zeros(count), 0
    for other in range(len(costs)):
        label = other if costs[other] < costs[label] else label
    for landing in tails[label, :length]:
        runway_of[int(landing[_FLIGHT])], time_of[int(landing[_FLIGHT])] = landing[_RUNWAY], landing[_TIME]
    for layer in range(count - 1, length - 1, -1):
        runway_of[left[layer, label, 0]], time_of[left[layer, label, 0]] = (
            left[layer, label, 1],
            left_times[layer, label],
        )
        label = parents[layer, label]
    return runway_of, time_of, narrow
