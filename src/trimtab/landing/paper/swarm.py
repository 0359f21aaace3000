"""PSO, where a particle is a window's vector of landing times."""

import numpy as np

from trimtab.landing.paper.windows import Windows
from trimtab.search.budget import Budget
from trimtab.search.swarm import particle_swarm

PARTICLES = 16
ROUNDS = 25


def swarm_times(
    windows: Windows, rng: np.random.Generator, budget: Budget, seeds: np.ndarray | None = None
) -> np.ndarray:
    """The best times found in PARTICLES * ROUNDS evaluations a window, from random particles or around `seeds`.

    `seeds` is (windows, seeds, aircraft).
    """
    flock, (count, size) = windows.repeated(PARTICLES), windows.target.shape
    if seeds is None:
        shares = rng.random(flock.target.shape)
        if budget.spent:  # with no time to search, the targets are the safe choice
            shares[::PARTICLES] = windows.shares_of(windows.target)
    else:
        moves = 0.5 * rng.normal(size=(count, PARTICLES, size)) * windows.time_unit[..., None]
        moves[:, : seeds.shape[1]] = 0
        shares = flock.shares_of((seeds[:, np.arange(PARTICLES) % seeds.shape[1]] + moves).reshape(-1, size))

    def costs(positions: np.ndarray) -> np.ndarray:
        return flock.total(flock.times_at(positions.reshape(-1, size))).reshape(count, PARTICLES)

    return windows.times_at(particle_swarm(costs, shares.reshape(count, PARTICLES, size), ROUNDS, rng, budget).position)
