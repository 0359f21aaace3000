"""Particle swarm optimisation (Kennedy and Eberhart 1995), with Clerc's constriction values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trimtab.search.budget import Budget

INERTIA = 0.7298
PULL = 1.49618


@dataclass(frozen=True)
class Found:
    position: np.ndarray
    cost: np.ndarray
    evaluations: int


def particle_swarm(
    costs_of: Callable[[np.ndarray], np.ndarray],
    positions: np.ndarray,
    rounds: int,
    rng: np.random.Generator,
    budget: Budget,
) -> Found:
    """Minimise over the unit box, from `positions` of shape (..., particles, dimensions).

    Leading axes are separate swarms that fly side by side. A cost that is NaN ranks last.
    """
    velocities = np.zeros_like(positions)
    best, best_costs = positions, np.full(positions.shape[:-1], np.inf)
    for done in range(1, rounds + 1):  # noqa: B007
        costs = costs_of(positions)
        best, best_costs = np.where((costs < best_costs)[..., None], positions, best), np.fmin(costs, best_costs)
        leader = np.take_along_axis(best, best_costs.argmin(axis=-1)[..., None, None], axis=-2)
        if budget.spent:
            break
        own, social = PULL * rng.random((2, *positions.shape))
        velocities = INERTIA * velocities + own * (best - positions) + social * (leader - positions)
        moved = np.clip(positions + velocities, 0, 1)
        # A particle rebounds from a wall. If it stopped there, a swarm whose leader is on the wall could never leave.
        rebound = -rng.random(positions.shape) * (moved - positions)
        positions, velocities = moved, np.where(moved == positions + velocities, velocities, rebound)
    return Found(leader[..., 0, :], best_costs.min(axis=-1), done * positions.shape[-2])
