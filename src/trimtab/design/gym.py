"""The design problem for Gymnasium agents."""

from pathlib import Path
from typing import Any

import numpy as np

from trimtab.design.problem.source import read_source
from trimtab.design.search.environment import WORST_STATE, DesignEnvironment
from trimtab.design.search.evaluation import Evaluator
from trimtab.design.simulation.simulation import Simulation
from trimtab.files.errors import needs_extra
from trimtab.search.budget import Budget

with needs_extra("gym"):
    import gymnasium


class DesignEnv(gymnasium.Env):
    """Observe the last objective, set every variable in [-1, 1], and earn the objective's fall from the start."""

    def __init__(self, problem: str | Path, steps: int = 10) -> None:
        self._environment = DesignEnvironment(Evaluator(Simulation(read_source(problem)), Budget()))
        self._steps, self._taken = steps, 0
        self.observation_space = gymnasium.spaces.Box(-WORST_STATE, WORST_STATE, (1,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (self._environment.actions,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._taken = 0
        return self._environment.reset(1)[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        states, rewards = self._environment.step(np.asarray(action)[None])
        self._taken += 1
        evaluator = self._environment.evaluator
        design = dict(zip(evaluator.problem.variables, evaluator.outcomes[-1].design.tolist(), strict=True))
        return states[0], float(rewards[0]), False, self._taken >= self._steps, {"design": design}
