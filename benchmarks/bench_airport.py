"""Landing under an airport's rules: Heathrow's variants, a generated mixed day, and a live change.

python benchmarks/bench_airport.py SHARED [heathrow mixed live]
"""

import resource
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from trimtab import landing

DAWN = datetime(2026, 6, 1, 5)


def heathrow(shared, airport):
    base = (shared / "landing/traffic/heathrow.toml").read_text("utf-8")
    span = 'start = "11:00"\nend = "11:20"\n'
    for name, text in {
        "by wake": base,
        "by type": base.replace('wake = "wake"', 'type = "type"'),
        "routes": base.replace('wake = "wake"', 'wake = "wake"\nroute = "quadrant"'),
        "a closure": f'{base}[[closures]]\nrunway = "27L"\n{span}',
        "a spacing": f'{base}[[spacing]]\ngap = "150s"\n{span}',
    }.items():
        airport.write_text(text, "utf-8")
        result = landing.solve(shared / "landing/traffic/heathrow_2017-08-04.csv", airport=airport)
        print(f"{name}: {result.cost}, gap {result.gap_percent:.2f}%, {result.solve_seconds:.1f} s")


def movements(count, hours, seed=0):
    rng = np.random.default_rng(seed)
    departs = rng.random(count) < 0.5
    return pl.DataFrame(
        {
            "id": [f"F{number}" for number in range(count)],
            "wake": rng.choice(["H", "M", "L"], count, p=[0.25, 0.72, 0.03]),
            "eta": [DAWN + timedelta(seconds=int(second)) for second in rng.uniform(0, 3600 * hours, count)],
            "operation": np.where(departs, "departure", "arrival"),
            "route": np.where(departs, rng.choice(list("NESW"), count), ""),
        }
    )


def two_runways(shared, airport):
    airport.write_text('runways = ["L", "R"]\n' + (shared / "cases/landing/mixed.toml").read_text("utf-8"), "utf-8")


def mixed(shared, airport):
    two_runways(shared, airport)
    for limit in (1, None, 20):
        started, result = time.perf_counter(), landing.solve(movements(1300, 17), airport=airport, time_limit=limit)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{result.cost:.0f} against FCFS's {result.fcfs_cost:.0f}, gap {result.gap_percent:.1f}%,", end=" ")
        print(f"{time.perf_counter() - started:.1f} s, {memory:.0f} MB")


def live(shared, airport):
    two_runways(shared, airport)
    sequencer, seconds = landing.Sequencer(airport), []
    for flight in movements(60, 0.8).iter_rows(named=True):
        sequencer.update(flight)
    sequencer.plan(DAWN)
    for minute in range(5, 41, 5):
        start, started = DAWN + timedelta(minutes=minute), time.perf_counter()
        sequencer.close("L", start, start + timedelta(minutes=2))
        sequencer.plan(DAWN)
        seconds.append(time.perf_counter() - started)
    print(f"A closure and a new plan: {1000 * np.median(seconds):.0f} ms, and at most {1000 * max(seconds):.0f}")


if __name__ == "__main__":
    for part in sys.argv[2:] or ["heathrow", "mixed", "live"]:
        with tempfile.TemporaryDirectory() as folder:
            globals()[part](Path(sys.argv[1]), Path(folder) / "airport.toml")
