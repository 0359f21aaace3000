"""The paper's two landing environments for Gymnasium agents. Each episode is one of its 4-aircraft cases."""

from typing import Any

import numpy as np

from trimtab.files.errors import needs_extra
from trimtab.landing.paper.cases import paper_cases
from trimtab.landing.paper.environments import FEATURES, OrderingEnvironment, TimingEnvironment
from trimtab.landing.paper.windows import WINDOW

with needs_extra("gym"):
    import gymnasium

Step = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


def _states(aircraft: int) -> gymnasium.spaces.Box:
    return gymnasium.spaces.Box(-8, 8, (aircraft, FEATURES + aircraft))


class LandingOrderEnv(gymnasium.Env):
    """Choose the aircraft that lands next. Choosing one that has landed lands the first one still waiting."""

    def __init__(self, aircraft: int = WINDOW) -> None:
        self._aircraft = aircraft
        self.observation_space, self.action_space = _states(aircraft), gymnasium.spaces.Discrete(aircraft)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._episode = OrderingEnvironment(paper_cases(self.np_random, 1, self._aircraft))
        return self._episode.state[0], {}

    def step(self, action: int) -> Step:
        waiting = self._episode.waiting[0]
        reward = self._episode.step(np.array([action if waiting[action] else waiting.argmax()]))
        return self._episode.state[0], float(reward[0]), not waiting.any(), False, {}


class LandingTimeEnv(gymnasium.Env):
    """Choose every aircraft's time at once, as a share of its window from earliest to latest."""

    def __init__(self, aircraft: int = WINDOW) -> None:
        self._aircraft = aircraft
        self.observation_space, self.action_space = _states(aircraft), gymnasium.spaces.Box(0, 1, (aircraft,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._episode = TimingEnvironment(paper_cases(self.np_random, 1, self._aircraft))
        return self._episode.state[0].copy(), {}

    def step(self, action: np.ndarray) -> Step:
        return self._episode.state[0].copy(), float(self._episode.step(np.asarray(action)[None])[0]), True, False, {}
