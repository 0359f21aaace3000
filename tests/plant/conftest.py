"""A small generated plant whose answers are known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

SPEC = """
time = "time"
period = "1min"
minimize = "fuel"
disturbances = ["load"]
states = ["spare"]

[actions]
air = { min = 0, max = 10, max_step = 0.7 }
feed = { min = 0, max = 10, max_step = 0.7 }

[limits]
heat = { max = 66 }
"""


class Kiln:
    """Fuel is least with air at 6. More feed always saves fuel, but takes heat past 66 from a feed of 6.5 up.

    The operators try levels around 4.5 for air and 5 for feed. With `effect` at 0, neither does anything to fuel.
    With `chasing`, they also raise feed after fuel has run high, which an unlogged drift makes it do.
    """

    spec = SPEC

    def __init__(self, effect=1.0, chasing=0.0):
        self.effect, self.chasing = effect, chasing

    def fuel(self, log):
        """The mean fuel at a log's setpoints, free of load and noise."""
        return 100 + self.effect * (0.5 * (log["air"] - 6) ** 2 - (log["feed"] - 5)).mean()

    def run(self, seed, rows, advisor=None):
        """A log. After 64 rows the advisor, if there is one, takes over on the same loads and noise."""
        rng, usual = np.random.default_rng(seed), np.array([4.5, 5.0])
        setpoints, felt, liked, load, drift, seen, log = usual, usual, usual, 0.0, 0.0, 0.0, []
        for row in range(rows):
            noise = rng.normal(size=5)
            liked = np.where(rng.random(2) < 1 / 15, usual + rng.uniform(-1, 1, 2) * [3, 2], liked)
            wanted = liked + np.array([0, self.chasing * seen])
            if advisor and row >= 64:
                advised = advisor.advise(pl.DataFrame(log[-64:])).setpoints
                wanted = np.array([advised["air"], advised["feed"]])
            setpoints = np.clip(np.clip(wanted, setpoints - 0.7, setpoints + 0.7), 0, 10)
            air, feed = felt = felt + 0.6 * (setpoints - felt)
            load, drift = 0.98 * load + 0.2 * noise[0], 0.995 * drift + 0.1 * noise[1]
            upset = (4 if self.chasing else 0.3) * drift + 0.2 * noise[2]
            seen += 0.05 * (upset - seen)
            log.append(
                {
                    "time": datetime(2026, 1, 5) + timedelta(minutes=row),
                    "air": setpoints[0],
                    "feed": setpoints[1],
                    "load": 50 + 5 * load,
                    "fuel": 100 + load + self.effect * (0.5 * (air - 6) ** 2 - (feed - 5)) + upset,
                    "heat": 40 + 4 * feed + 0.3 * noise[3],
                    "spare": 20 + noise[4],
                    "ambient": 15.0,
                    "vent": 1.0,
                }
            )
        return pl.DataFrame(log)


@pytest.fixture(scope="session")
def kiln():
    return Kiln
