"""Running the boiler under its operators or under an advisor, and comparing the two."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trimtab.files.settings import read_settings
from trimtab.plant.boiler.simulator import Boiler, Condition
from trimtab.plant.results import BoilerTrial
from trimtab.plant.spec import Spec

SPEC_FILE = Path(__file__).with_name("boiler.toml")
WARM_UP_ROWS = 64
_USUAL = {"o2_setpoint": 4.3, "overfire_damper": 45.0, "burner_tilt": 2.0}
_SPREAD = {"o2_setpoint": 0.55, "overfire_damper": 15.0, "burner_tilt": 6.0}

Policy = Callable[[pl.DataFrame], Mapping[str, float]]


class Shift:
    """The boiler with its operators. They like plenty of air, more at low load, and now and then try other settings."""

    def __init__(self, seed: int, condition: Condition | None = None, start: datetime = datetime(2026, 1, 5)) -> None:
        self.spec, self.boiler = read_settings(SPEC_FILE, Spec), Boiler(seed, condition)
        self._rng, self._preferred = np.random.default_rng([seed, 2]), dict(_USUAL)
        self.row: dict[str, Any] = {"time": start - timedelta(minutes=1), "load": 240.0, **_USUAL}

    def step(self, wanted: Mapping[str, float] | None = None) -> dict[str, Any]:
        """The next row of the log. Setpoints take one allowed step towards `wanted`, or else the operators' choice."""
        wanted, setpoints = wanted or self._habit(), {}
        for name, action in self.spec.actions.items():
            now = self.row[name]
            setpoints[name] = min(
                max(wanted[name], now - action.max_step, action.min), now + action.max_step, action.max
            )
        self.row = {"time": self.row["time"] + timedelta(minutes=1), **setpoints, **self.boiler.step(setpoints)}
        return self.row

    def _habit(self) -> dict[str, float]:
        for name in self._preferred:
            if self._rng.random() < 1 / 40:
                self._preferred[name] = _USUAL[name] + _SPREAD[name] * float(np.clip(self._rng.normal(), -2.5, 2.5))
        return self._preferred | {"o2_setpoint": self._preferred["o2_setpoint"] - 0.006 * (self.row["load"] - 240)}


def operate(seed: int, rows: int, policy: Policy | None = None, condition: Condition | None = None) -> pl.DataFrame:
    """A log of `rows` minutes. After a warm-up, `policy` takes over from the operators."""
    shift, log = Shift(seed, condition), list[dict[str, Any]]()
    for row in range(rows):
        log.append(shift.step(policy(pl.DataFrame(log[-WARM_UP_ROWS:])) if policy and row >= WARM_UP_ROWS else None))
    return pl.DataFrame(log)


def trial(
    policy: Policy, seeds: range = range(101, 104), rows: int = 600, condition: Condition | None = None
) -> BoilerTrial:
    limits = read_settings(SPEC_FILE, Spec).limits
    past = pl.any_horizontal(
        sign * (pl.col(name) - bound) > 0 for name, limit in limits.items() for sign, bound in limit.sides()
    )
    (efficiency, risk), (usual_efficiency, usual_risk) = (
        pl.concat(operate(seed, WARM_UP_ROWS + rows, who, condition)[WARM_UP_ROWS:] for seed in seeds)
        .select(pl.col("efficiency").mean(), past=100 * past.mean())
        .row(0)
        for who in (policy, None)
    )
    return BoilerTrial(
        minutes=rows * len(seeds),
        efficiency=efficiency,
        operators_efficiency=usual_efficiency,
        gain_percent=100 * (efficiency / usual_efficiency - 1),
        past_limit_percent=risk,
        operators_past_limit_percent=usual_risk,
    )
