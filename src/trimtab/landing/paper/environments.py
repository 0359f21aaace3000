"""The paper's two environments, each over a batch of windows."""

import numpy as np

from trimtab.landing.paper.windows import Windows

FEATURES = 8


def describe(windows: Windows, ready: np.ndarray, waiting: np.ndarray, landed_at: np.ndarray) -> np.ndarray:
    """(windows, aircraft, FEATURES + aircraft): each aircraft's own features, then its separations from the others.

    The first feature is 1 while the aircraft is waiting. Times are in mean separations, and costs in mean late costs.
    """
    unit, target = windows.time_unit, windows.target
    bound = np.maximum(windows.ready.min(axis=-1), windows.earliest)
    soonest = np.where(waiting, np.maximum(ready.min(axis=-1), bound), landed_at)
    due = np.where(waiting, np.maximum(soonest, target), landed_at)
    first = np.where(waiting, due, due.max(axis=1, keepdims=True)).min(axis=1, keepdims=True)
    times = [due - first, soonest - target, due - bound, (windows.latest - due) / 2, target - first]
    rates = [windows.early_cost, windows.late_costs[..., 0]]
    own = [waiting, *(np.clip(t / unit, -8, 8) for t in times), *(np.minimum(r / windows.cost_unit, 5) for r in rates)]
    gaps = windows.separation / unit[..., None] * ~np.eye(waiting.shape[1], dtype=bool)
    return np.concatenate([np.stack(own, axis=-1), gaps], axis=-1, dtype=np.float32)


class TimingEnvironment:
    """One step: the action is a share a in [0, 1] of each aircraft's window, and the reward is minus the cost."""

    def __init__(self, windows: Windows) -> None:
        self.windows = windows
        self.state = describe(windows, windows.ready, np.ones(windows.target.shape, bool), windows.target)

    def step(self, shares: np.ndarray) -> np.ndarray:
        return -self.windows.total(self.windows.times_at(shares))


class OrderingEnvironment:
    """Each step adds one waiting aircraft to the order, which is timed anew. The reward is minus the rise in cost."""

    def __init__(self, windows: Windows) -> None:
        self.windows = windows
        self.waiting = np.ones(windows.target.shape, bool)
        self.times, self._ready = windows.target, windows.ready
        self._order = np.zeros((len(windows.target), 0), np.int64)
        self._cost = np.zeros(len(windows.target))

    @property
    def state(self) -> np.ndarray:
        return describe(self.windows, self._ready, self.waiting, self.times)

    def step(self, aircraft: np.ndarray) -> np.ndarray:
        self.waiting[np.arange(len(aircraft)), aircraft] = False
        self._order = np.c_[self._order, aircraft]
        self.times, self._ready = self.windows.timed(self._order)
        before, self._cost = self._cost, (self.windows.costs(self.times) * ~self.waiting).sum(axis=1)
        return before - self._cost
