"""The paper's method: constrained BCQ, with a window of past rows as the state and setpoint moves as the action."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trimtab.learn.bcq_policy import BCQNetworks, act
from trimtab.learn.networks import Array, Network
from trimtab.plant.models.filters import block_edges, block_means
from trimtab.plant.policies.policy import Planner

REACH = 1.6
"""In standard deviations of a setpoint. The VAE keeps each move usual, but many add up to a place that is not."""


@dataclass(frozen=True)
class AfterMove:
    """A critic that sees where a move leaves the setpoints, since their level matters far more than the move."""

    network: Network
    steps: tuple[float, ...]

    def __call__(self, state: Array, move: Array) -> Array:
        return self.network(state, state[..., : len(self.steps)] + move * np.array(self.steps, np.float32))


@dataclass(frozen=True)
class BCQPolicy:
    stepwise: ClassVar[bool] = True
    needs_time_of_day: ClassVar[bool] = False
    cycles: ClassVar[bool] = False
    drops_harmful_moves: ClassVar[bool] = False
    networks: BCQNetworks
    latent: np.ndarray
    """The same draws for every decision, so that the same rows give the same advice."""
    budget: np.ndarray
    steps: tuple[float, ...]
    phi: float
    window: int

    def planner(self, rows: np.ndarray, time_of_day: np.ndarray) -> Planner:
        def propose(planned: np.ndarray, slow: np.ndarray) -> np.ndarray:
            coming = np.repeat(rows[:, -1:], planned.shape[1], axis=1)
            coming[..., : len(self.steps)] = planned
            recent = np.concatenate([rows, coming], axis=1)[:, -self.window :]
            state = block_means(recent, block_edges(self.window)).reshape(len(rows), -1)
            moves = act(self.networks, state, self.latent, self.budget, self.phi)
            return (recent[:, -1, : len(self.steps)] + moves * np.array(self.steps, np.float32)).clip(-REACH, REACH)

        return propose
