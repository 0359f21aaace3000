"""The simulated boiler for Gymnasium agents."""

from typing import Any

import numpy as np

from trimtab.files.errors import needs_extra
from trimtab.plant.boiler.operation import Shift

with needs_extra("gym"):
    import gymnasium


class BoilerEnv(gymnasium.Env):
    """Observe the newest row, move each setpoint by a share of its largest step, and earn the efficiency in percent.

    `info["cost"]` counts the limits that the row is past. `names` are the observation's columns.
    """

    def __init__(self, minutes: int = 600) -> None:
        self._minutes, self._shift, self._taken = minutes, Shift(0), 0
        self.names = self._shift.spec.names
        self.observation_space = gymnasium.spaces.Box(-100, 20_000, (len(self.names),))
        self.action_space = gymnasium.spaces.Box(-1, 1, (len(self._shift.spec.actions),))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._shift, self._taken = Shift(int(self.np_random.integers(2**31))), 0
        return self._observed(self._shift.step()), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        spec, now = self._shift.spec, self._shift.row
        moves = zip(spec.actions.items(), np.asarray(action).tolist(), strict=True)
        row = self._shift.step({name: now[name] + share * limits.max_step for (name, limits), share in moves})
        self._taken += 1
        cost = sum(
            sign * (row[name] - bound) > 0 for name, limit in spec.limits.items() for sign, bound in limit.sides()
        )
        return self._observed(row), row["efficiency"], False, self._taken >= self._minutes, {"cost": cost}

    def _observed(self, row: dict[str, Any]) -> np.ndarray:
        return np.array([row[name] for name in self.names], np.float32)
