"""OR-Tools CP-SAT with the usual pairwise model, on OR-Library cases. It gets 60 s and every core.

PEER_PYTHON benchmarks/peer_landing.py SHARED
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np
from ortools.sat.python import cp_model

CASES = [("airland8", 1), ("airland9", 1), ("airland13", 1), ("airland13", 2)]
CENTS = 100


def solve(path, runways):
    numbers = np.array(path.read_text().split(), float)
    table = numbers[2:].reshape(int(numbers[0]), -1)
    (earliest, target, latest), gaps = table[:, 1:4].astype(int).T.tolist(), table[:, 6:].astype(int).tolist()
    model, costs = cp_model.CpModel(), np.round(CENTS * table[:, 4:6]).astype(int).tolist()
    early = [model.new_int_var(0, due - first, "") for first, due in zip(earliest, target, strict=True)]
    late = [model.new_int_var(0, last - due, "") for last, due in zip(latest, target, strict=True)]
    times = [due - before + after for due, before, after in zip(target, early, late, strict=True)]
    runway = [model.new_int_var(0, min(place, runways - 1), "") for place in range(len(times))]
    for i, j in combinations(range(len(times)), 2):
        if latest[i] + gaps[i][j] > earliest[j] and latest[j] + gaps[j][i] > earliest[i]:
            leads, follows, apart = (model.new_bool_var("") for _ in range(3))
            model.add(times[j] >= times[i] + gaps[i][j]).only_enforce_if(leads)
            model.add(times[i] >= times[j] + gaps[j][i]).only_enforce_if(follows)
            model.add(runway[i] != runway[j]).only_enforce_if(apart)
            model.add_exactly_one(leads, follows, apart)
    model.minimize(sum(g * before + h * after for (g, h), before, after in zip(costs, early, late, strict=True)))
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = 60
    status = solver.status_name(solver.solve(model))
    return (
        f"{status.lower()}, {solver.objective_value / CENTS} in {solver.wall_time:.1f} s, "
        f"bound {solver.best_objective_bound / CENTS}"
    )


if __name__ == "__main__":
    for name, runways in CASES:
        print(f"CP-SAT, {name} on {runways}: {solve(Path(sys.argv[1]) / f'landing/orlib/{name}.txt', runways)}")
