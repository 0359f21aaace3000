"""The paper's design problem as an environment."""

import numpy as np

from trimtab.design.search.evaluation import Evaluator

LIMIT_PENALTY = 2.0
WORST_REWARD = -3.0
WORST_STATE = 5.0


class DesignEnvironment:
    """The state is the last objective f, the action is every variable in [-1, 1], and the reward is f0 - f.

    Both are in units of the start design's f0. The paper's reward has no term for limits, so one is added.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.actions = len(evaluator.problem.variables)
        self._start = 0.0 if evaluator.start.failure else evaluator.start.cost / evaluator.scale

    def reset(self, count: int) -> np.ndarray:
        return np.full((count, 1), self._start, np.float32)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The next states and the rewards, for one action a row."""
        outcomes = self.evaluator.evaluate((np.clip(actions, -1, 1).astype(float) + 1) / 2)
        fall = self._start - np.array([outcome.cost for outcome in outcomes]) / self.evaluator.scale
        rewards = fall - LIMIT_PENALTY * np.array([outcome.excess for outcome in outcomes])
        # A very bad design would otherwise take up all of the critic's attention.
        rewards = np.maximum(np.sign(rewards) * np.log1p(np.abs(rewards)), WORST_REWARD)
        return np.clip(self._start - fall, -WORST_STATE, WORST_STATE)[:, None].astype(np.float32), rewards
