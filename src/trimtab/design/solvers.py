"""Two independent ways to integrate state equations: CVODES to search with, and LSODA to verify with."""

import re
import warnings
from functools import lru_cache
from itertools import pairwise

import casadi as ca
import numpy as np

from trimtab.design.arrays import bound, call
from trimtab.design.equations import Equations
from trimtab.design.timeline import COARSE_STEPS, Grid

_STEPS_PER_POINT = 5_000
_CAUSES = {
    "CV_TOO_MUCH_WORK": "the solver made no headway (the response chatters or diverges)",
    "CV_ERR_FAILURE": "the response diverged or jumped",
    "CV_CONV_FAILURE": "the response diverged or jumped",
    "CV_TOO_MUCH_ACC": "the response diverged",
}
NOT_FINITE = "a rate or a measure was not a finite number"


class SimulationError(Exception):
    """This design could not be simulated. The message is the reason, and is counted."""


class Cvodes:
    """States are divided by `sizes`, so that one tolerance suits them all."""

    def __init__(self, equations: Equations, sizes: np.ndarray, tolerance: float) -> None:
        t, z, p = equations.rates.sx_in()
        stretch = ca.SX.sym("stretch", 2)
        # A change of the controls u makes CVODES stop and restart. Clamping t keeps each jump outside the stretch.
        rates = equations.rates(ca.fmin(ca.fmax(t, stretch[0]), stretch[1]), z * sizes, p) / sizes
        self._system = {"t": t, "x": z, "p": p, "u": stretch, "ode": rates}
        self._equations, self._sizes, self._tolerance = equations, sizes, tolerance
        self.on = lru_cache(16)(self._on)

    def _on(self, stops: tuple[float, ...], panels: int) -> tuple[Grid, ca.Function]:
        """The grid, and the function from a design to the states on it."""
        grid = Grid.between(stops, panels)
        options = {
            "reltol": self._tolerance,
            "abstol": self._tolerance,
            "max_step_size": stops[-1] / COARSE_STEPS,
            "max_num_steps": _STEPS_PER_POINT,
            "disable_internal_warnings": True,
            "show_eval_warnings": False,
            "second_order_correction": False,
        }
        solver = ca.integrator("solver", "cvodes", self._system, 0, grid.times[1:], options)
        p = ca.MX.sym("p", self._system["p"].numel())
        start = self._equations.start(p) / self._sizes
        scaled = solver(x0=start, p=p, u=np.repeat(grid.stretch, 4, axis=0).T)["xf"]
        return grid, ca.Function("states", [p], [ca.diag(self._sizes) @ ca.horzcat(start, scaled)])

    def solve(self, design: np.ndarray, stops: tuple[float, ...], panels: int) -> tuple[Grid, np.ndarray]:
        grid, states = self.on(stops, panels)
        return grid, run(states, design)


def run(function: ca.Function, design: np.ndarray) -> np.ndarray:
    try:
        # Unlike a buffered call, this one releases the GIL.
        result = function.call([design])[0]
    except RuntimeError as error:
        flag = re.search(r"CV_\w+", str(error))
        raise SimulationError(_CAUSES.get(flag[0] if flag else "", NOT_FINITE)) from None
    return result.full().T


class Lsoda:
    """SciPy's LSODA, which shares no code with CVODES, and takes Adams steps where the equations are not stiff."""

    def __init__(self, equations: Equations, sizes: np.ndarray, tolerance: float) -> None:
        inputs = equations.rates.sx_in()
        jacobian = ca.densify(ca.jacobian(equations.rates(*inputs), inputs[1]))
        self._functions = equations.rates, ca.Function("jacobian", inputs, [jacobian])
        self._equations, self._sizes, self._tolerance = equations, sizes, tolerance

    def solve(self, design: np.ndarray, stops: tuple[float, ...], panels: int) -> tuple[Grid, np.ndarray]:
        from scipy.integrate import ODEintWarning, odeint

        grid = Grid.between(stops, panels)
        states = np.empty((len(grid.times), len(self._sizes)))
        states[0] = call(self._equations.start, design)[0]
        rates, jacobian = (_Callback(function, design) for function in self._functions)
        options = {
            "rtol": self._tolerance,
            "atol": self._tolerance * self._sizes,
            "hmax": stops[-1] / COARSE_STEPS / 10,
        }
        ends = np.searchsorted(grid.times, stops)
        for first, last in pairwise(ends):
            times = grid.times[first : last + 1]
            with warnings.catch_warnings(action="error", category=ODEintWarning):
                try:
                    states[first : last + 1] = odeint(
                        rates, states[first], times, tuple(grid.stretch[first // 4]), jacobian, True,
                        tcrit=times[-1:], mxstep=_STEPS_PER_POINT, **options,
                    )  # fmt: skip
                except ODEintWarning:
                    raise SimulationError(_CAUSES["CV_TOO_MUCH_WORK"]) from None
        return grid, states


class _Callback:
    """A function of (t, x, p) that SciPy can call in a few microseconds."""

    def __init__(self, function: ca.Function, design: np.ndarray) -> None:
        self._inputs = [np.zeros(1), np.zeros(function.numel_in(1)), np.r_[design, 0.0]]
        self._output = np.zeros(function.size_out(0)[::-1])
        self._run = bound(function, self._inputs, self._output)

    def __call__(self, state: np.ndarray, time: float, low: float, high: float) -> np.ndarray:
        self._inputs[0][0], self._inputs[1][:] = min(max(time, low), high), state
        self._run()
        return self._output[0] if len(self._output) == 1 else self._output
