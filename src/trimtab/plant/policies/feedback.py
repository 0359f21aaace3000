"""The model-based policy: a small network from the plant's estimated state to setpoints."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trimtab.learn.networks import MLP, Array
from trimtab.plant.models.dynamics import Dynamics
from trimtab.plant.models.filters import harmonics, pad_start
from trimtab.plant.policies.policy import ADVICE_ROWS, Planner


@dataclass(frozen=True)
class Support:
    """The setpoints that the log supports, given the disturbances."""

    usual: np.ndarray
    """(1 + disturbances, setpoints): the operators' mean setpoints, as a line in the disturbances."""
    reach: np.ndarray
    """(2, setpoints): how far below and above that line a policy may go."""
    visited: np.ndarray
    """(2, setpoints)"""

    def usual_at(self, disturbances: np.ndarray) -> np.ndarray:
        return self.usual[0] + disturbances @ self.usual[1:]

    def bounds(self, disturbances: np.ndarray) -> np.ndarray:
        """(..., 2, setpoints)"""
        return np.clip(self.usual_at(disturbances)[..., None, :] + self.reach, *self.visited)


@dataclass(frozen=True)
class FeedbackPolicy:
    """It sees the disturbances, the time of day, the model's residuals and, with `memory`, its own last moves.

    A residual holds a store's level or an unlogged cause, and also the model's own error, which the policy therefore
    corrects. This is internal model control (Garcia and Morari 1982).
    """

    stepwise: ClassVar[bool] = False
    network: MLP
    dynamics: Dynamics
    support: Support
    disturbance_filters: np.ndarray
    """(features, rows): each a weighted sum of the last rows."""
    residual_filters: np.ndarray
    residual_scales: np.ndarray
    """(signals, watched): which residuals it sees, and at what scale."""
    memory: int
    harmonics: int
    drops_harmful_moves: bool
    saturation: float = np.pi / 2
    """The largest activation that counts, beyond which a sine would turn back."""

    @property
    def cycles(self) -> bool:
        return self.memory > 0

    @property
    def needs_time_of_day(self) -> bool:
        return self.harmonics > 0

    @property
    def window(self) -> int:
        return min(max(self.dynamics.window + self.residual_filters.shape[1] - 1, self.memory), ADVICE_ROWS)

    def outside_features(self, disturbances: np.ndarray, time_of_day: np.ndarray) -> np.ndarray:
        """What advice cannot change, from (..., rows, disturbances)."""
        recent = self.disturbance_filters @ disturbances[..., -self.disturbance_filters.shape[1] :, :]
        flat = recent.reshape(*recent.shape[:-2], recent.shape[-2] * recent.shape[-1])
        return np.concatenate(
            [np.ones((*flat.shape[:-1], 1), np.float32), flat, harmonics(time_of_day, self.harmonics)], axis=-1
        )

    def activations(self, outside: Array, residuals: Array, setpoints: Array) -> Array:
        """`residuals` is (cases, rows, signals), and `setpoints` is (cases, memory, setpoints)."""
        features = (self.residual_filters @ (residuals @ self.residual_scales)).clip(-4, 4) / 2
        swing = setpoints - setpoints.sum(axis=1, keepdims=True) / max(self.memory, 1)
        parts = [outside, features.reshape(len(outside), -1), swing.reshape(len(outside), -1)]
        return self.network(outside.__array_namespace__().concat(parts, axis=-1))

    def within(self, activations: Array, bounds: Array) -> Array:
        """A sine keeps setpoints within `bounds`, and unlike tanh reaches them."""
        share = (1 + activations.__array_namespace__().sin(activations.clip(-self.saturation, self.saturation))) / 2
        return bounds[..., 0, :] + share * (bounds[..., 1, :] - bounds[..., 0, :])

    def planner(self, rows: np.ndarray, time_of_day: np.ndarray) -> Planner:
        count, inputs = self.support.usual.shape[1], self.dynamics.inputs_of(rows)
        disturbances = pad_start(inputs[..., count : len(self.dynamics.inputs)], self.disturbance_filters.shape[1])
        residuals = self.dynamics.residuals(rows, self.residual_filters.shape[1], inputs)
        outside, bounds = self.outside_features(disturbances, time_of_day), self.support.bounds(disturbances[:, -1])
        setpoints, level = rows[:, rows.shape[1] - self.memory :, :count], residuals[:, -4:].mean(axis=1, keepdims=True)

        def propose(planned: np.ndarray, slow: np.ndarray) -> np.ndarray:
            if not (ahead := planned.shape[1]):
                return self.within(self.activations(outside, residuals, setpoints), bounds)
            coming = (
                np.where(slow.any(axis=1, keepdims=True), residuals[:, -1:], level) + slow / self.dynamics.deviation
            )
            seen, recent = (
                np.concatenate(parts, axis=1)[:, ahead:] for parts in ((residuals, coming), (setpoints, planned))
            )
            return self.within(self.activations(outside, seen, recent), bounds)

        return propose
