"""Trying a policy in a world, over logged loads and noise, beside what the operators did there."""

from dataclasses import dataclass

import numpy as np

from trimtab.plant.dataset import Dataset
from trimtab.plant.fence import Fence
from trimtab.plant.models.checks import predict
from trimtab.plant.risk import Allowance
from trimtab.plant.world import Policy, World, roll_out, roughness, settling_rows, surprises

_CASES, _SCORED_ROWS = 96, 128
_STRUCTURAL_ERROR = 0.08
"""A share of the gain, for faults of the model that no check on the log can see."""
_DOUBT_PER_NOVELTY = 0.01
"""The share of the gain that is written off, and added to its error, for each unit of `Trial.novelty`."""


@dataclass(frozen=True)
class Trial:
    """All scaled. Arrays end in (cases, rows)."""

    savings: np.ndarray
    """(members, cases, rows): by how much the objective is better than under the operators, once settled."""
    excess: np.ndarray
    """(limits, members, cases, rows), from the moment that the policy takes over."""
    operators_excess: np.ndarray
    """(limits, cases, rows)"""
    rows: np.ndarray
    """The dataset's rows that were replayed."""
    operators_doubt: float
    """The standard error of the operators' own mean, which differs from one period to the next."""
    novelty: float
    """By how much the settings' squared Mahalanobis distance from the log's mean exceeds that of the log's own rows.

    Each setpoint may stay in its visited range while their combination is one that the operators never tried.
    """
    roughness: float

    def rate(self, limit: int) -> float:
        return float((self.excess[limit] > 0).mean())

    def shortfalls(self, limits: tuple[Allowance, ...], share: float = 0.6) -> np.ndarray:
        """By how much each limit's column would have to fall back, to use only `share` of what is allowed."""
        needed = []
        for excess, theirs, limit in zip(self.excess, self.operators_excess, limits, strict=True):
            # Where the operators set the allowance, they may have done worse on these rows than over the whole log.
            rate = max(limit.rate, (theirs > 0).mean() * (limit.rate == limit.operators_rate)) + 0.001
            too_often, furthest = np.quantile(excess, [1 - min(share * rate, 1), 1 - share * 0.001])
            needed.append(max(too_often, furthest - share * limit.worst, 0) * limit.binds)
        return np.array(needed, np.float32)

    def keeps(self, limits: tuple[Allowance, ...]) -> bool:
        return not self.shortfalls(limits, 1).any()

    def gain(self, share: float, share_error: float) -> tuple[float, float, float]:
        """The low end, the estimate and the high end, given the `share` of predicted effects that came true."""
        by_member = self.savings.mean(axis=(1, 2))
        doubt = min(_DOUBT_PER_NOVELTY * self.novelty, 0.3)
        estimate = by_member.mean() * min(share, 1) * (1 - doubt) - by_member.std() / 2
        error = np.linalg.norm(
            [
                by_member.std(ddof=1),
                self.operators_doubt,
                *by_member.mean() * np.array([share_error, _STRUCTURAL_ERROR, doubt]),
            ]
        )
        return estimate - 2 * error, estimate, estimate + 2 * error


class Proving:
    """The same stretches of the log for every policy, so that they differ only by their own merit."""

    def __init__(
        self, world: World, data: Dataset, fence: Fence, limits: tuple[Allowance, ...], rng: np.random.Generator
    ) -> None:
        self.world, self.data, self.fence, self.limits = world, data, fence, limits
        self.past, self.horizon = max(data.window + 3, 16), settling_rows(fence, data.window)
        self.rows = data.stretches(rng, _CASES, self.past + self.horizon + _SCORED_ROWS)
        self.surprise = surprises(world.model, data)[self.rows]
        self._operators, _ = self._outputs(data.inputs[self.rows])

    def _outputs(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each member's expected objective once settled, and its outputs with the log's noise."""
        mean, spread = (
            np.asarray(side)[:, :, self.past - self.data.window + 1 :] for side in predict(self.world.model, inputs)
        )
        return self.data.spec.sign * mean[..., self.horizon :, 0], mean + spread * self.surprise[:, self.past :]

    def run(self, policy: Policy) -> Trial:
        logged = self.data.values[self.rows]
        inputs = np.asarray(roll_out(self.world, policy, self.fence, logged, self.surprise, self.past))
        (costs, outputs), settled = self._outputs(inputs), inputs[:, -_SCORED_ROWS:]
        precision = np.linalg.pinv(self.data.inputs.T @ self.data.inputs / len(self.data), 1e-4)
        savings, theirs = self._operators - costs, self.data.outputs[self.rows[:, self.past :]]
        independent = min(_CASES, len(self.data) / _SCORED_ROWS)
        return Trial(
            savings=savings,
            excess=np.array([limit.feared_excess(outputs) for limit in self.limits]),
            operators_excess=np.array([limit.excess(theirs) for limit in self.limits]),
            rows=self.rows[:, self.past :],
            operators_doubt=float(savings.mean(axis=(0, 2)).std() / np.sqrt(independent)),
            novelty=max(float(((settled @ precision) * settled).sum(axis=-1).mean()) - len(precision), 0),
            roughness=float(roughness(settled[..., : len(self.fence.step)])),
        )
