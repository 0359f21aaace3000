"""A 300 MW tangentially fired boiler, one minute a step. `docs/boiler.md` says which figures are sourced."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

_LAG_MINUTES = {
    "o2": 1.5,
    "overfire": 2.0,
    "tilt": 2.0,
    "fired_load": 3.0,
    "exit_gas": 6.0,
    "steam": 4.0,
    "ash_carbon": 5.0,
}
_NOX_DEAD_MINUTES = 2


@dataclass(frozen=True)
class Condition:
    """What drifts over months, and is not logged."""

    fouling: float = 0.0
    """From 0 (clean) to 1: hotter exit gas, the more so with more air, and cooler steam."""
    hard_coal: float = 0.0
    """From 0 to 1: coal that burns out more slowly, and so needs more air."""


class Boiler:
    """Too much air carries heat up the stack. Too little, or too much of it over the fire, leaves carbon unburnt."""

    def __init__(self, seed: int, condition: Condition | None = None) -> None:
        self.condition = condition or Condition()
        self._rng = np.random.default_rng([seed, 1])
        self._load = self._demand = 240.0
        self._coal = 0.0
        self._lagged: dict[str, float] = {}
        self._analyser: deque[float] = deque(maxlen=_NOX_DEAD_MINUTES + 1)

    def _lag(self, name: str, settled: float) -> float:
        before = self._lagged.get(name, settled)
        self._lagged[name] = before + (1 - math.exp(-1 / _LAG_MINUTES[name])) * (settled - before)
        return self._lagged[name]

    def step(self, setpoints: Mapping[str, float]) -> dict[str, float]:
        """The readings after one more minute under `setpoints`."""
        noise, (change, demand) = self._rng.normal(size=9).tolist(), self._rng.random(2).tolist()
        if change < 1 / 120:
            self._demand = 165 + 135 * demand
        self._load += min(max(self._demand - self._load, -3), 3)
        self._coal = 0.998 * self._coal + 0.063 * noise[0]
        fouling, hard_coal = self.condition.fouling, self.condition.hard_coal

        load = (self._lag("fired_load", self._load) - 240) / 60
        o2 = self._lag("o2", setpoints["o2_setpoint"])
        overfire = self._lag("overfire", setpoints["overfire_damper"]) / 100
        tilt = self._lag("tilt", setpoints["burner_tilt"]) / 20
        # Low load, poor coal and air kept from the burners all raise the O2 that a clean burn needs.
        shortfall = 2.5 - 0.35 * load - 0.08 * self._coal + 0.7 * overfire + 1.3 * hard_coal - o2
        co = 25 + 160 * math.exp(min(2.2 * shortfall, 4))
        ash_carbon = self._lag(
            "ash_carbon", 0.7 + 0.9 * math.exp(min(1.2 * shortfall, 2.5)) + 0.35 * overfire + 0.25 * tilt**2
        )
        exit_gas = self._lag(
            "exit_gas", 130 + 7 * load + (2 + fouling) * (o2 - 3.5) + (3 + 4 * fouling) * tilt + 12 * fouling
        )
        steam = self._lag("steam", 540 + 2.5 * load + 3 * (o2 - 3.8) + 7 * tilt + 2 * overfire - 2 * fouling)
        self._analyser.append(960 * (1 + 0.11 * (o2 - 3.5) + 0.06 * load + 0.03 * tilt) * (1 - 0.4 * overfire))

        losses = {
            "flue gas": 4.6 + 0.32 * (o2 - 3.5) + 0.045 * (exit_gas - 130),
            "CO": 4e-4 * co * 21 / (21 - o2),
            "unburnt carbon": 0.21 * ash_carbon,
            "radiation": 0.4 * 300 / (240 + 60 * load),
            "ash heat": 0.35 - 0.03 * self._coal,
        }
        return {
            "load": self._load,
            "coal_quality": 21 + 0.6 * self._coal + 0.1 * noise[1],
            "o2": o2 + 0.05 * noise[2],
            "co": co * math.exp(0.08 * noise[3]),
            "ash_carbon": ash_carbon + 0.04 * noise[4],
            "exit_gas_temperature": exit_gas + 0.3 * noise[5],
            "steam_temperature": steam + 0.7 * noise[6],
            "nox": self._analyser[0] + 10 * noise[7],
            "efficiency": 100 - sum(losses.values()) + 0.04 * noise[8],
        }
