"""Plant advice in closed loop on the judges' plants, and the time and memory to read a 1 GB log.

    python benchmarks/bench_plant.py SHARED PLANT[:METHOD[:SEED]] ... [large]

The judges need industrial-benchmark-python==2.0 (without its dependencies) for ib, and tep-studio==0.2.0 for tep.
"""

import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from trimtab import plant


def closed_loop(shared, out, name, method="auto", seed=0):
    from plant_judge import PLANTS, compare

    log = shared / "plant" / name / "log.csv"
    trained = plant.train(log, log.with_name("plant.toml"), out, method=method, seed=int(seed))
    score = compare(PLANTS[name], out, log, PLANTS[name].trial_seeds)
    print(
        f"{name}, {trained.method}, seed {seed}: claimed {trained.gain_percent}, "
        f"measured {score['gain_percent']:.1f}%, "
        f"past a limit {score['advisor']['violation_rate']:.1%}, safe {score['safe']}, "
        f"trained in {trained.seconds:.0f} s"
    )


def large(out, columns=20):
    rng, log, rows = np.random.default_rng(0), out / "log.csv", 200_000
    values = pl.DataFrame(100 + rng.normal(size=(rows, columns)).round(4), [f"c{i}" for i in range(columns)])
    with log.open("wb") as file:
        for start in itertools.takewhile(lambda _: file.tell() < 1e9, itertools.count(0, rows)):
            times = pl.Series("time", 1_600_000_000_000 + 1_000 * (start + np.arange(rows))).cast(pl.Datetime("ms"))
            values.with_columns(times).write_csv(
                file, include_header=not start, datetime_format="%F %T", float_precision=4
            )
    states = [f"c{i}" for i in range(1, columns)]
    (spec := out / "plant.toml").write_text(
        f'time = "time"\nperiod = "1s"\nminimize = "c1"\nstates = {states}\n'
        f"[actions]\nc0 = {{ min = 0, max = 200, max_step = 5 }}"
    )
    started = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("trimtab"), "plant", "inspect", log, "--spec", spec, "--out", out / "report"],
        check=True,
    )
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(
        f"{log.stat().st_size / 1e9:.2f} GB, {columns} columns: "
        f"{time.perf_counter() - started:.1f} s, {peak:.2f} GB at most"
    )


if __name__ == "__main__":
    sys.path.insert(0, str(Path(sys.argv[1]) / "judges"))
    for case in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as folder:
            large(Path(folder)) if case == "large" else closed_loop(Path(sys.argv[1]), Path(folder), *case.split(":"))
