"""The time and memory of plant commands, each with empty compile caches.

python benchmarks/bench_plant_speed.py beside OLD_CHECKOUT LOG_FOLDER ...   train and advise, beside another version
python benchmarks/bench_plant_speed.py year                                 a year of minutes, with 50 setpoints
python benchmarks/bench_plant_speed.py limits                               40 setpoints and 30 limits in 20 s
python benchmarks/bench_plant_speed.py large                                inspecting a 1 GB log
"""

import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

from trimtab.plant import Advisor


def timed(*arguments, checkout=None):
    with tempfile.TemporaryDirectory() as cache:
        settings = {"JAX_COMPILATION_CACHE_DIR": cache} | ({"PYTHONPATH": f"{checkout}/src"} if checkout else {})
        command, started = [sys.executable, "-c", "from trimtab.cli import main; main()"], time.perf_counter()
        done = subprocess.run(
            [*command, *map(str, arguments)], env=os.environ | settings, check=True, capture_output=True
        )
        return time.perf_counter() - started, done.stdout.decode()


def peak_memory():
    return f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB at most"


def beside(out, old, *folders):
    for folder in map(Path, folders):
        rows, seconds = pl.read_csv(folder / "log.csv", try_parse_dates=True), {}
        rows[-64:].write_csv(out / "recent.csv")
        for checkout in (old, None):
            model = out / f"{folder.name}-{'old' if checkout else 'new'}"
            train = ["plant", "train", folder / "log.csv", "--spec", folder / "plant.toml", "--out", model]
            advise = ["plant", "advise", model, out / "recent.csv"]
            seconds[checkout] = [timed(*command, checkout=checkout)[0] for command in (train, advise)]
        advisor, calls = Advisor.load(model), []
        for end in range(256, 756):
            started = time.perf_counter()
            advisor.advise(rows[end - 256 : end])
            calls.append(time.perf_counter() - started)
        for name, before, after in zip(("train", "advise"), seconds[old], seconds[None], strict=True):
            print(f"{folder.name}, {name}: {before:.2f} s before, {after:.2f} s now, {before / after:.1f}x")
        print(f"{folder.name}, a loaded Advisor: a median of {1000 * np.median(calls):.1f} ms on 256 rows")


def wide_plant(out, rows, setpoints, states, limits):
    """A fifth of the setpoints move the cost, and each state follows a few setpoints and the load."""
    rng = np.random.default_rng(0)

    def wander(count, memory):
        return lfilter([np.sqrt(2 / memory)], [1, 1 / memory - 1], rng.normal(size=(rows, count)), axis=0)

    moved = np.maximum.accumulate(np.arange(rows)[:, None] * (rng.random((rows, setpoints)) < 1 / 150), axis=0)
    inputs = np.c_[np.take_along_axis(rng.normal(size=(rows, setpoints)), moved, axis=0), wander(1, 300)]
    felt = lfilter([0.25], [1, -0.75], inputs, axis=0)
    mixing = rng.normal(size=(setpoints + 1, states)) * (rng.random((setpoints + 1, states)) < 0.1)
    measured = felt @ mixing + 0.5 * wander(states, 100) + 0.2 * rng.normal(size=(rows, states))
    cost = 100 + ((felt[:, : setpoints // 5] - 0.7) ** 2).sum(axis=1) + wander(1, 500)[:, 0] + rng.normal(size=rows)
    names = [*(f"u{i}" for i in range(setpoints)), "load", *(f"x{i}" for i in range(states)), "cost"]
    times = pl.Series("time", 1_700_000_000_000 + 60_000 * np.arange(rows)).cast(pl.Datetime("ms"))
    table = pl.DataFrame(np.c_[inputs, measured, cost], names).with_columns(times)
    table.write_csv(out / "log.csv", float_precision=3, datetime_format="%F %T")
    lines = ['time = "time"', 'period = "1min"', 'minimize = "cost"', 'disturbances = ["load"]']
    lines += [f"states = {names[setpoints + 1 :]}"]
    lines += [f"actions.u{i} = {{ min = -6, max = 6, max_step = 0.5 }}" for i in range(setpoints)]
    lines += [f"limits.x{i} = {{ max = {np.quantile(measured[:, i], 0.98):.3f} }}" for i in range(limits)]
    (out / "plant.toml").write_text("\n".join(lines))
    return "plant", "train", out / "log.csv", "--spec", out / "plant.toml", "--out", out / "model"


def year(out):
    seconds, summary = timed(*wide_plant(out, 525_600, 50, 60, 2))
    print(f"{seconds:.0f} s, {peak_memory()}. {summary}")


def limits(out):
    seconds, summary = timed(*wide_plant(out, 20_000, 40, 30, 30), "--time-limit", 20)
    print(f"{seconds:.1f} s. {summary}")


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
    seconds, _ = timed("plant", "inspect", log, "--spec", spec, "--out", out / "report")
    print(f"{log.stat().st_size / 1e9:.2f} GB, {columns} columns: {seconds:.1f} s, {peak_memory()}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"beside": beside, "year": year, "limits": limits, "large": large}[sys.argv[1]](Path(scratch), *sys.argv[2:])
