"""Expensive models beside COBYQA, a front beside NSGA-II, and a fit beside `least_squares`.

    python benchmarks/bench_design_kinds.py SHARED expensive|front|fit [STARTS]

`front` needs pymoo. Imports are not counted on either side; building the model and checking the answer are.
"""

import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares, minimize

from trimtab import design
from trimtab.design.problem.source import read_source
from trimtab.design.search.cluster import Workers
from trimtab.design.search.evaluation import Evaluator, SpentError
from trimtab.design.search.model_based import model_based_search
from trimtab.design.simulation.simulation import Simulation
from trimtab.search.budget import Budget

WELLS = np.array([[4, 4, 4, 4], [1, 1, 1, 1], [8, 8, 8, 8], [6, 6, 6, 6], [3, 7, 3, 7]])


def counted(x):
    return np.arange(1, len(x) + 1)


def levy(x):
    w = 1 + (x - 1) / 4
    inner = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + inner.sum() + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def ackley(x):
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean())) - np.exp(np.cos(2 * np.pi * x).mean())


def camel(point):
    x, y = point
    return (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2 + 1.0316285


SMOOTH = {
    "sphere": (5, -5, 5, lambda x: ((x - 1) ** 2).sum()),
    "ellipsoid": (10, -5, 5, lambda x: (np.cumsum(x - 0.5) ** 2).sum()),
    "booth": (2, -10, 10, lambda x: (x[0] + 2 * x[1] - 7) ** 2 + (2 * x[0] + x[1] - 5) ** 2),
    "rosenbrock": (4, -2, 2, lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()),
    "zakharov": (6, -5, 10, lambda x: x @ x + (counted(x) @ x / 2) ** 2 + (counted(x) @ x / 2) ** 4),
    "dixon_price": (5, -10, 10, lambda x: (x[0] - 1) ** 2 + counted(x)[1:] @ (2 * x[1:] ** 2 - x[:-1]) ** 2),
    "trid": (6, -36, 36, lambda x: ((x - 1) ** 2).sum() - x[1:] @ x[:-1] + 50),
}
ROUGH = {
    "rastrigin": (5, -5.12, 5.12, lambda x: (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum()),
    "ackley": (6, -15, 30, ackley),
    "levy": (8, -10, 10, levy),
    "schwefel": (4, -500, 500, lambda x: (418.9829 - x * np.sin(np.sqrt(np.abs(x)))).sum()),
    "styblinski_tang": (6, -5, 5, lambda x: (x**4 - 16 * x**2 + 5 * x).sum() / 2 + 39.16617 * len(x)),
    "michalewicz": (5, 0, np.pi, lambda x: 4.687658 - (np.sin(x) * np.sin(counted(x) * x**2 / np.pi) ** 20).sum()),
    "shekel": (4, 0, 10, lambda x: 10.1532 - (1 / (((x - WELLS) ** 2).sum(1) + np.array([1, 2, 2, 4, 4]) / 10)).sum()),
    "camel": (2, -2, 2, camel),
}
"""Each has its variables, their range, and its excess over the best."""


def ours(function, start, low, high, seed):
    """In this process, as starting a worker for each run would take far longer. One call is kept for the check."""
    variables = {f"x{i}": {"min": low, "max": high, "start": x} for i, x in enumerate(start)}
    simulation = Simulation(read_source({"minimize": "x0", "variables": variables}))
    workers = Workers(lambda _, question: [[float(function(np.array(question[0])))], []], 1)
    evaluator = Evaluator(simulation, Budget(), 10 * len(start), workers)
    with suppress(SpentError):
        model_based_search(evaluator, np.random.default_rng(seed))
    return evaluator.best.cost


def expensive(shared, starts=15):
    print("| Function | Variables | COBYQA | trimtab |\n|---|---|---|---|")
    for name, (count, low, high, function) in (SMOOTH | ROUGH).items():
        found, options = [], {"maxfev": 10 * count, "initial_tr_radius": (high - low) / 5}
        for seed in range(int(starts)):
            start = np.random.default_rng(seed).uniform(low, high, count)
            peer = minimize(function, start, method="COBYQA", bounds=[(low, high)] * count, options=options).fun
            found.append([peer, ours(function, start, low, high, seed)])
        print(
            f"| {name} | {count} | {np.median(found, axis=0)[0]:.3g} | {np.median(found, axis=0)[1]:.3g} |", flush=True
        )


def front(shared):
    """NSGA-II is stopped once its front dominates as much area as trimtab's."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import ElementwiseProblem
    from pymoo.indicators.hv import HV

    class Buffer(ElementwiseProblem):
        def _evaluate(self, at, out):
            times = np.linspace(0, 12, 601)
            x, v = solve_ivp(lambda t, s: [s[1], -at @ s], (0, 12), [0, 1], t_eval=times, rtol=1e-6, atol=1e-9).y
            stroke = np.abs(x).max()
            out["F"], out["G"] = [np.abs(at[0] * x + at[1] * v).max(), stroke], [0.5 - stroke, stroke - 1.5]

    design.optimize(shared / "cases/design/den_hartog.toml", simulations=20)
    for seed in range(3):
        started = time.perf_counter()
        points = np.array(
            [p.objectives for p in design.optimize(shared / "cases/design/buffer_front.toml", seed=seed).front]
        )
        seconds, area, started = time.perf_counter() - started, HV(ref_point=np.array([1.1, 1.6])), time.perf_counter()
        peer = NSGA2(pop_size=40).setup(Buffer(n_var=2, n_obj=2, n_ieq_constr=2, xl=0.05, xu=2), seed=seed)
        while peer.has_next() and not (peer.opt is not None and area(peer.opt.get("F")) >= area(points)):
            peer.next()
        print(f"trimtab {seconds:.2f} s, NSGA-II {time.perf_counter() - started:.2f} s, {peer.evaluator.n_eval} runs")


def fit(shared, starts=10):
    path, rows = shared / "cases/design/ring_down.toml", []
    times, readings = np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1).T

    def residuals(at):
        rates = lambda t, s: [s[1], -2 * at[1] * at[0] * s[1] - at[0] ** 2 * s[0]]  # noqa: E731
        return solve_ivp(rates, (0, times[-1]), [1, 0], t_eval=times, rtol=1e-8, atol=1e-10).y[0] - readings

    design.fit(path)
    for start in np.random.default_rng(0).uniform([0.5, 0], [5, 1], (int(starts), 2)):
        first = time.perf_counter()
        peer = least_squares(residuals, start, bounds=([0.5, 0], [5, 1])).x[0]
        second = time.perf_counter()
        own = design.fit(path, values={"frequency": start[0], "zeta": start[1]}).design["frequency"]
        rows.append(
            [second - first, time.perf_counter() - second, abs(peer - 1.99911) < 1e-3, abs(own - 1.99911) < 1e-3]
        )
    print("Median seconds, peer and trimtab:", np.median(rows, axis=0)[:2], "Right:", np.sum(rows, axis=0)[2:])


if __name__ == "__main__":
    {"expensive": expensive, "front": front, "fit": fit}[sys.argv[2]](Path(sys.argv[1]), *sys.argv[3:])
