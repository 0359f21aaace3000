"""Whether the gain's interval is a 95% one, over short logs of plants drawn at random.

    python benchmarks/bench_coverage.py gain|none [COUNT] [FIRST_SEED]

With `gain`, the truth is what the advice gains in closed loop. With `none`, no setpoint affects the cost.
"""

import sys
import tempfile
from collections import deque
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from trimtab import plant

SPEC = """
time = "time"
period = "5min"
minimize = "cost"
disturbances = ["load"]
limits.heat = { max = 56 }
actions.a = { min = -6, max = 6, max_step = 1 }
actions.b = { min = -6, max = 6, max_step = 1 }
"""


class RandomPlant:
    """Two setpoints act through a dead time and a lag. Operators move `a` at will, and may move `b` in reaction."""

    def __init__(self, seed, effect):
        rng = np.random.default_rng([seed, 0])
        self.rows, self.dead, self.lag = rng.integers(1500, 3000), rng.integers(4), rng.uniform(1, 6)
        self.slopes, self.bends = (
            effect * rng.uniform(0.5, 2, 2) * rng.choice([-1, 1], 2),
            effect * rng.uniform(0, 0.6, 2),
        )
        self.by_load, self.heats = effect * rng.uniform(-0.5, 0.5), rng.uniform(1, 2.5, 2) * [rng.choice([-1, 1]), 1]
        self.memory, self.drift, self.noise = rng.choice([10, 50, 300]), rng.uniform(0.3, 2), rng.uniform(0.2, 1)
        self.hold, self.watches = rng.uniform(15, 50), rng.choice(["", "heat", "cost"])

    def run(self, seed, rows, advisor=None, schedule=None):
        """The log, and each row's cost without its noise, its drift and the load's own part.

        A `schedule` gives the setpoints for each row, and NaN where the operators choose.
        """
        noise, crew = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2])
        now, wanted, felt, pipe = np.zeros(2), np.zeros(2), np.zeros(2), deque([np.zeros(2)] * self.dead)
        slow, keep, log, costs = noise.normal(size=3), np.exp(-1 / np.array([60, self.memory, 100])), [], []
        for row in range(rows):
            if advisor and row >= 64:
                wanted = np.array(list(advisor.advise(pl.DataFrame(log[-64:])).setpoints.values()))
            elif log:
                wanted = np.where(
                    crew.random(2) < [1 / self.hold, (not self.watches) / self.hold], crew.normal(size=2), wanted
                )
                if self.watches and crew.random() < 0.1:
                    off = (50 - log[-1]["heat"]) / 4 if self.watches == "heat" else (log[-1]["cost"] - 100) / 6
                    wanted[1] = np.clip(0.5 * now[1] + off + 0.6 * crew.normal(), -3, 3)
            given = wanted if schedule is None or np.isnan(schedule[row]).any() else schedule[row]
            now = given.clip(now - 1, now + 1)
            pipe.append(now)
            felt = felt + (pipe.popleft() - felt) / self.lag
            load, upset, fouling = slow = keep * slow + np.sqrt(1 - keep**2) * noise.normal(size=3)
            costs.append(100 + self.slopes @ felt + self.bends @ felt**2 + self.by_load * felt[0] * load)
            log.append(
                {
                    "time": datetime(2026, 1, 5) + timedelta(minutes=5 * row),
                    **dict(zip("ab", now.tolist(), strict=True)),
                    "load": load,
                    "cost": costs[-1] + 2 * load + self.drift * upset + self.noise * noise.normal(),
                    "heat": 50 + self.heats @ felt + load + 0.7 * fouling + 0.5 * noise.normal(),
                }
            )
        return pl.DataFrame(log), np.array(costs)


def main(kind, count=100, first=0):
    claims = covered = 0
    for seed in range(int(first), int(first) + int(count)):
        with tempfile.TemporaryDirectory() as folder:
            simulated, spec = RandomPlant(seed, kind == "gain"), Path(folder) / "plant.toml"
            spec.write_text(SPEC)
            result = plant.train(simulated.run(seed, simulated.rows)[0], spec, Path(folder) / "model")
            found = result.reason
            if result.verdict == "gain":
                advised = simulated.run(10_000 + seed, 1100, plant.Advisor.load(Path(folder) / "model"))[1][100:]
                truth = 100 * (1 - advised.mean() / simulated.run(10_000 + seed, 20_000)[1].mean())
                inside = result.gain_percent.low <= truth <= result.gain_percent.high
                claims, covered = claims + 1, covered + inside
                found = f"claims {result.gain_percent}, gains {truth:.3g}%{'' if inside else ', outside'}"
            print(f"{seed}: {found}", flush=True)
    print(f"A gain was claimed on {claims} of {count} logs, and its interval covered the truth on {covered}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
