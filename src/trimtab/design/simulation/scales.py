"""How large a model's states are, and how quick it is, from a rough simulation of its start design."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from trimtab.design.problem.arrays import call
from trimtab.design.problem.building import BUILDING
from trimtab.design.problem.equations import Equations
from trimtab.design.simulation.long_inputs import Linear
from trimtab.design.simulation.solvers import Cvodes, SimulationError

_LINEARISED_POINTS = 4


@dataclass(frozen=True)
class Scales:
    sizes: np.ndarray
    """What each state's absolute tolerance is a share of. It is at most 1, as the start design may be unstable."""
    quickest: float
    """The shortest time constant."""

    @staticmethod
    def of(equations: Equations, values: np.ndarray, stops: tuple[float, ...], exact: Linear | None = None) -> "Scales":
        start = call(equations.start, values)[0]
        assumed, rate = np.full(len(start), 1e-6), _fastest_rate(equations, 0, start, values)
        found = Scales(1000 * assumed, 1 / rate)
        with suppress(SimulationError):
            for _ in range(3):
                with BUILDING:
                    solver = exact or Cvodes(equations, assumed, 1e-4, found.quickest)
                grid, states = solver.solve(values, stops, 16)
                reached, seen = np.abs(states).max(axis=0), found.quickest
                for point in np.linspace(len(states) - 1, 0, _LINEARISED_POINTS, False, dtype=int):
                    rate = max(rate, _fastest_rate(equations, grid.times[point], states[point], values))
                found = Scales(np.where(reached > 0, np.minimum(reached, 1), assumed), 1 / rate)
                if found.quickest < seen / 100 and found.quickest < stops[-1] / 1000:
                    continue  # the grid may have missed a transient
                if (found.sizes > assumed / 1000).all():
                    break
                assumed = np.minimum(found.sizes, assumed)  # these states were lost in the absolute tolerance
        return found


def _fastest_rate(equations: Equations, time: float, state: np.ndarray, values: np.ndarray) -> float:
    jacobian = np.nan_to_num(call(equations.jacobian, np.array([time]), state, values), posinf=0, neginf=0)
    return float(np.abs(np.linalg.eigvals(jacobian)).max(initial=1e-300))
