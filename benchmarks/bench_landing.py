"""The default landing method on the OR-Library cases, on two Heathrow days, and on generated banks.

python benchmarks/bench_landing.py SHARED [command prove heathrow banks paper]
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from itertools import product
from pathlib import Path

import numpy as np

from trimtab import landing
from trimtab.landing.demo import arrivals_csv


def run(*arguments):
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("trimtab"), "landing", "solve", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout), time.perf_counter() - started


def cases(shared):
    with (shared / "landing/orlib/best_known.csv").open() as file:
        return [
            (shared / f"landing/orlib/{row['instance']}.txt", int(row["runways"]), float(row["cost"]))
            for row in csv.DictReader(file)
        ]


def command(shared, out):
    from landing_judge import judge

    reached, proved, times = 0, 0, []
    for path, runways, best in cases(shared):
        result, seconds = run(path, "--runways", runways, "--time-limit", 2, "--out", out)
        verdict = judge(path, out / "schedule.csv", runways)
        if verdict["faults"] or verdict["cost"] > best:
            print(f"missed {path.stem} on {runways}: {verdict} against {best}")
        else:
            reached += 1
        proved, times = proved + (result["status"] == "optimal"), [*times, seconds]
    print(f"--time-limit 2: {reached} best known, {proved} proved; command {min(times):.1f} to {max(times):.1f} s")
    times = [run(shared / "landing/orlib/airland1.txt", "--out", out)[1] for _ in range(5)]
    print(f"airland1, the whole command: {min(times):.2f} to {max(times):.2f} s")


def prove(shared, out):
    results = [
        (path.stem, runways, landing.solve(path, runways=runways, prove=True, time_limit=30))
        for path, runways, _ in cases(shared)
    ]
    print(f"--prove --time-limit 30: {sum(result.status == 'optimal' for *_, result in results)} proved")
    for name, runways, result in results:
        if result.solve_seconds > 3 or (runways == 1 and result.flights >= 50) or (name, runways) == ("airland13", 2):
            print(
                f"  {name} on {runways}: {result.cost}, {result.status}, "
                f"gap {result.gap_percent:.2f}%, {result.solve_seconds:.2f} s"
            )


def heathrow(shared, out):
    for path in sorted((shared / "landing/traffic").glob("heathrow_*.csv")):
        result, seconds = run(path, "--airport", path.with_name("heathrow.toml"), "--out", out)
        print(f"{path.stem}: {result['cost']}, {result['status']}, FCFS {result['fcfs_cost']}, command {seconds:.1f} s")


def banks(shared, out):
    airport = files("trimtab.landing") / "examples/airport.toml"
    for runways, per_hour, seed in product((1, 2, 3), (30, 33), (11, 12)):
        (path := out / "banks.csv").write_bytes(arrivals_csv(np.random.default_rng(seed), 300, per_hour * runways))
        short, long = (landing.solve(path, airport=airport, runways=runways, time_limit=limit) for limit in (5, 60))
        print(
            f"banks of {per_hour} an hour on each of {runways}: {short.cost:.0f} in {short.solve_seconds:.1f} s, "
            f"{100 * (short.cost / long.cost - 1):.2f}% above a run of {long.solve_seconds:.1f} s; "
            f"gap {short.gap_percent:.1f}%"
        )


def paper(shared, out):
    for method in ("ddpg", "dqn"):
        print(landing.train(method, out / method).summary())
    for name in ("airland8", "airland9", "airland13"):
        for method in ("fcfs", "pso", "ddpg", "dqn", "dqn-pso", "auto"):
            policy = out / method.removesuffix("-pso") if method.startswith("d") else None
            result = landing.solve(shared / f"landing/orlib/{name}.txt", method=method, policy=policy)
            print(f"{name} by {result.method}: {result.cost} in {result.solve_seconds:.2f} s")


if __name__ == "__main__":
    sys.path.insert(0, str(Path(sys.argv[1]) / "judges"))
    for part in sys.argv[2:] or ["command", "prove", "heathrow", "banks", "paper"]:
        with tempfile.TemporaryDirectory() as folder:
            globals()[part](Path(sys.argv[1]), Path(folder))
