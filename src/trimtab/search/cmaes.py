"""CMA-ES from the `cma` package, over the unit box."""

import warnings
from collections.abc import Callable

import numpy as np


def cma_es(
    costs_of: Callable[[np.ndarray], np.ndarray], start: np.ndarray, evaluations: int, rng: np.random.Generator
) -> None:
    """Restarts from a random point, with twice the population, each time that it converges (IPOP)."""
    with warnings.catch_warnings(action="ignore"):  # it warns if it cannot plot
        import cma

    size, population = len(start), 4 + int(3 * np.log(max(len(start), 2)))
    while evaluations > 0:
        options = {"bounds": [0, 1], "popsize": population, "verbose": -9, "seed": np.nan, "tolx": 1e-7, "tolfun": 1e-9}
        # It needs two dimensions or more, so a single variable gets an idle partner.
        strategy = cma.CMAEvolutionStrategy(
            np.resize(start, max(size, 2)), 0.3, options | {"randn": lambda *shape: rng.normal(size=shape)}
        )
        while evaluations > 0 and not strategy.stop():
            positions = strategy.ask()
            strategy.tell(positions, np.minimum(costs_of(np.array(positions)[:, :size]), 1e30).tolist())
            evaluations -= population
        start, population = rng.random(size), 2 * population
