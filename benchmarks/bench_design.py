"""The design search beside pycma and SciPy's differential evolution over `solve_ivp`, and the whole command.

    python benchmarks/bench_design.py SHARED [SEEDS]

The mark is a feasible design within 0.1% of the best known. Imports are not counted on either side; building the
model is. A peer's time is its median over three seeds (one for the vehicle), and it is stopped after 30 s.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import cma
import numpy as np
from scipy.optimize import differential_evolution

from trimtab.design.problem.source import read_source
from trimtab.design.search.evaluation import Evaluator
from trimtab.design.search.methods import search
from trimtab.design.simulation.simulation import Simulation
from trimtab.search.budget import Budget

BEST = {
    "absorber": 0.52059862,
    "mass_damper": 4.4454364,
    "short_pulse": 0.20853,
    "roll_former": 0.020811,
    "vehicle": 254.09,
}
PATIENCE = 30


class StopError(Exception):
    pass


def peer_seconds(judge, path, best, method, seed):
    problem, started = read_source(path).problem, time.perf_counter()

    def cost(position):
        design = dict(zip(problem.variables, problem.design_at(np.clip(position, 0, 1)), strict=True))
        found = judge.evaluate(design, points=2_001, rtol=1e-6, steps=1)
        if (found["excess"] <= 1e-4 and found["objective"] <= 1.001 * best) or time.perf_counter() - started > PATIENCE:
            raise StopError
        return found["objective"] / best + 10 * found["excess"]

    with suppress(StopError):
        if method == "pycma":
            cma.fmin2(
                cost,
                problem.position_of(problem.start),
                0.3,
                {"bounds": [0, 1], "seed": seed + 1, "verbose": -9},
                restarts=9,
            )
        else:
            differential_evolution(cost, [(0, 1)] * len(problem.variables), seed=seed, tol=0)
    return time.perf_counter() - started


def our_seconds(path, best, seed):
    budget = Budget()
    evaluator = Evaluator(Simulation(read_source(path)), budget, 5_000)
    search("auto", evaluator, np.random.default_rng(seed))
    return min((o.seconds for o in evaluator.outcomes if o.feasible and o.cost <= 1.001 * best), default=np.inf)


def whole_command(judge, path, best, seed):
    """Seconds, and the judge's percentages: above the best, past a limit, and off the reported objective."""
    with tempfile.TemporaryDirectory() as out:
        command = [Path(sys.executable).with_name("trimtab"), "design", "optimize", path, "--out", out, "--json"]
        started = time.perf_counter()
        result = json.loads(subprocess.run([*command, "--seed", str(seed)], capture_output=True, check=True).stdout)
        seconds = time.perf_counter() - started
    found = judge.evaluate(result["design"])
    return seconds, *(
        100 * x
        for x in (found["objective"] / best - 1, found["excess"], abs(result["objective"] / found["objective"] - 1))
    )


def main(shared, seeds):
    sys.path.insert(0, str(shared / "judges"))
    from design_judge import Problem

    print(
        "| Problem | Slowest command, s | Worst above best, % | Past a limit, % | Off the judge, % |"
        "\n|---|---|---|---|---|"
    )
    paths = {name: shared / "design" / f"{name}.toml" for name in BEST}
    for name, path in paths.items():
        worst = np.max([whole_command(Problem(path), path, BEST[name], seed) for seed in range(seeds)], axis=0)
        print(f"| {name} | {worst[0]:.1f} | {worst[1]:.3f} | {worst[2]:.4f} | {worst[3]:.4f} |", flush=True)
    print("\n| Problem | pycma, s | Differential evolution, s | trimtab, s | Ratio |\n|---|---|---|---|---|")
    del paths["short_pulse"]  # solve_ivp steps over its pulse
    our_seconds(paths["absorber"], BEST["absorber"], 0)
    for name, path in paths.items():
        tries = range(1 if name == "vehicle" else 3)
        peers = [
            statistics.median(peer_seconds(Problem(path), path, BEST[name], method, seed) for seed in tries)
            for method in ("pycma", "scipy")
        ]
        ours = statistics.median(our_seconds(path, BEST[name], seed) for seed in range(3))
        print(f"| {name} | {peers[0]:.2f} | {peers[1]:.2f} | {ours:.3f} | {min(peers) / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 10)
