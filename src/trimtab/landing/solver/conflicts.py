"""Proving that no schedule exists, by finding a small set of flights that cannot all land."""

from dataclasses import replace

import numpy as np

from trimtab.landing.solver.exact import MOST_FLIGHTS, solve_exactly
from trimtab.landing.traffic import Traffic
from trimtab.search.budget import Budget


def find_conflict(traffic: Traffic, suspects: np.ndarray, budget: Budget) -> np.ndarray | None:
    """Looks among the flights nearest to each of the first `suspects`, which a search could not land in time."""
    free = replace(traffic, early_cost=0 * traffic.early_cost, late_costs=0 * traffic.late_costs)

    def impossible(flights: np.ndarray, share: float) -> bool:
        return (
            bool(len(flights))
            and not budget.spent
            and solve_exactly(free.only(flights), share * budget.left).bound == np.inf
        )

    for size in (2, 4, 8, 16, 32, 64, MOST_FLIGHTS):
        for suspect in suspects[:3]:
            # A flight gets in the way to the extent that its window lies inside the suspect's.
            distance = np.maximum(traffic.latest - traffic.latest[suspect], 0) + np.maximum(
                traffic.earliest[suspect] - traffic.earliest, 0
            )
            flights = np.sort(np.lexsort((np.arange(len(traffic)) != suspect, distance))[:size])
            if impossible(flights, 0.3):
                for flight in flights:
                    flights = rest if impossible(rest := flights[flights != flight], 0.1) else flights
                return flights
        if size >= len(traffic):
            break
    return None
