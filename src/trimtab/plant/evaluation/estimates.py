"""A policy's gain, its interval, and its risk."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.plant.evaluation.simulation import Simulated, simulate
from trimtab.plant.models.limits import ScaledLimit
from trimtab.plant.policies.policy import Policy
from trimtab.plant.policies.problem import ControlProblem
from trimtab.search.budget import Budget

STRUCTURAL_ERROR = 0.08
"""A share of the gain, for faults in the model's form that no check on the log can see."""
_OPTIMISM_PER_DISTANCE, _LEAST_OPTIMISM, _MOST_OPTIMISM = 0.01, 0.03, 0.3
_SLACK = 0.001
"""The share of rows past a limit that a simulation cannot tell from none."""
_RUN_ROWS, _TOLERANCE = 4, (0.003, 0.005)
"""A tolerant test allows one standard error, for rows that pass a limit in runs of this length, within these shares."""
_LEAST_WORST = 0.5
"""In standard deviations, how far past a limit a rare row may be where the operators never were."""
_BATCHES = 8
STUDENT = 2.2
"""The interval's half-width in standard errors: between the normal's 1.96, and Student's 2.36 for the batches."""


@dataclass(frozen=True)
class Evaluation:
    """All scaled. Arrays end in the simulated rows that count."""

    gain: float
    """By how much the objective is better than under the operators, once settled."""
    error: float
    savings: np.ndarray
    settled_rows: np.ndarray
    """The dataset's row for each of `savings`."""
    setpoints: np.ndarray
    """(rows, setpoints), beside `savings`."""
    excess: np.ndarray
    """(limits, rows), from the moment that the policy takes over."""
    operators_excess: np.ndarray
    rows: np.ndarray
    lowered: float
    """By how much the estimate was marked down or capped, which leaves the high end where it was."""

    @property
    def interval(self) -> tuple[float, float, float]:
        """The low end, the estimate and the high end, at 95%."""
        return self.gain - STUDENT * self.error, self.gain, self.gain + self.lowered + STUDENT * self.error

    def capped(self, other: "Evaluation | None", factor: float) -> "Evaluation":
        """With no higher an estimate than `factor` times that of `other`. A few weeks can favour a policy by chance."""
        lower = max(self.gain - factor * other.gain, 0) if other else 0
        return replace(self, gain=self.gain - lower, lowered=self.lowered + lower)

    def rate(self, limit: int) -> float:
        return float((self.excess[limit] > 0).mean())

    def shortfalls(self, limits: list[ScaledLimit], share: float, tolerant: bool = False) -> np.ndarray:
        """By how much each limit's column would have to fall back, to use only `share` of what is allowed.

        Where the operators set the allowance, their rate is itself an estimate, which a `tolerant` test allows for.
        """
        needed, count = [], len(np.unique(self.rows))
        for excess, theirs, limit in zip(self.excess, self.operators_excess, limits, strict=True):
            rate, slack = limit.rate, _SLACK
            if limit.rate == limit.operators_rate:
                rate = max(rate, (theirs > 0).mean())
                slack = np.clip(np.sqrt(_RUN_ROWS * rate / count), *_TOLERANCE) if tolerant else slack
            too_often, furthest = np.quantile(excess, [1 - min(share * (rate + slack), 1), 1 - share * _SLACK])
            needed.append(max(too_often, furthest - max(share * limit.worst, _LEAST_WORST), 0) * limit.binds)
        return np.array(needed, np.float32)

    def keeps(self, limits: list[ScaledLimit]) -> bool:
        return not self.shortfalls(limits, 1, tolerant=True).any()


def evaluate(problem: ControlProblem, policy: Policy, budget: Budget, first_row: int = 0) -> Evaluation:
    """Over the rows of the log from `first_row` on, beside what the operators did there. Raises TimeoutError."""
    run = simulate(problem, policy, budget, first_row)
    cases = np.arange(len(run.rows))
    outputs = problem.outputs_of(run.inputs, run.signals + run.member_errors[cases % len(run.member_errors), cases])
    excess, theirs = (
        np.array([limit.excess(each)[run.sound] for limit in problem.limits]).reshape(-1, run.sound.sum())
        for each in (outputs, problem.logged_outputs[run.rows])
    )
    savings, model_error = _savings(problem, run)
    rows = run.rows[run.settled]
    gain, sampling_error = _long_run_mean(savings, rows, problem.data.spec.sign * problem.operators_effects[:, 0])
    setpoints, optimism = run.inputs[run.settled][:, : problem.setpoints], _optimism(problem, run)
    gain -= (lowered := optimism * abs(gain))
    error = float(np.linalg.norm([model_error, sampling_error, max(STRUCTURAL_ERROR, optimism) * gain]))
    return Evaluation(gain, error, savings, rows, setpoints, excess, theirs, run.rows[run.sound], lowered)


def _optimism(problem: ControlProblem, run: Simulated) -> float:
    """The share of the gain that is written off, as a policy that is optimised in a model profits from its faults.

    Each setpoint may stay in its visited range while their combination is one that the operators never tried. So the
    share grows with how far the settings' squared Mahalanobis distance exceeds that of the log's own rows.
    """
    columns = np.r_[np.flatnonzero(problem.constraints.step), problem.setpoints : len(problem.dynamics.inputs)]
    logged, advised = (x[:, columns] for x in (problem.inputs, run.inputs[run.settled]))
    precision = np.linalg.pinv(logged.T @ logged / len(logged), 1e-4)
    theirs, ours = (((x @ precision) * x).sum(axis=-1).mean() for x in (logged, advised))
    return float(np.clip(_OPTIMISM_PER_DISTANCE * (ours - theirs), _LEAST_OPTIMISM, _MOST_OPTIMISM))


def _long_run_mean(savings: np.ndarray, rows: np.ndarray, operators: np.ndarray) -> tuple[float, float]:
    """The mean of `savings`, and its standard error by the method of batch means.

    Operators do better in some weeks than in others, which says nothing about the policy. What their setpoints cost is
    known for the whole log, so it serves as a control variate.
    """
    order = np.argsort(rows)

    def batch_means(values: np.ndarray, count: int) -> np.ndarray:
        return np.array([batch.mean() for batch in np.array_split(values, count)])

    theirs, ours = (batch_means(values[order], 4 * _BATCHES) for values in (operators[rows], savings))
    slope = np.clip(np.cov(theirs, ours)[0, 1] / (theirs.var(ddof=1) + 1e-12), 0, 1)
    parts = [(savings - slope * operators[rows])[order], slope * operators]
    variance = sum(batch_means(part, _BATCHES).var(ddof=1) / _BATCHES for part in parts)
    return float(sum(part.mean() for part in parts)), float(np.sqrt(variance))


def _savings(problem: ControlProblem, run: Simulated) -> tuple[np.ndarray, float]:
    """For each settled row, with the slow responses that are still to come, and the model's error in their mean."""
    dynamics, sign = problem.dynamics, problem.data.spec.sign
    inputs, rows, counts = run.inputs[run.settled], run.rows[run.settled], run.settled.sum(axis=1)
    weights = (run.settled / np.maximum(counts, 1)[:, None]).astype(np.float32)
    term_change = dynamics.terms(run.inputs) - dynamics.terms(problem.inputs[run.rows])
    change, *others = (np.einsum("cr,cr...->c...", weights, each) for each in (term_change, run.linear, run.slow))
    # A case's own draw matters to its feedback and its risk. For the gain, it would only add noise.
    own_error = (change[..., None] * (problem.settled_gains - problem.settled_gains.mean(axis=0))[: len(change)]).sum(
        axis=1
    )
    signals = (run.signals + (problem.outstanding(change, *others) - own_error)[:, None])[run.settled]

    def saved(shift: np.ndarray | float) -> np.ndarray:
        return sign * (problem.logged_outputs[rows, 0] - problem.outputs_of(inputs, signals + shift)[:, 0])

    savings, steps = saved(0), 0.01 * np.eye(len(dynamics.signals), dtype=np.float32)
    sensitivity = np.array([(saved(step) - savings).mean() / 0.01 for step in steps])
    of_weights = counts @ change / counts.sum() @ problem.settled_gains @ sensitivity
    of_networks = run.member_errors[:, run.settled].mean(axis=1) @ sensitivity
    # Where a limit holds the gain back, the error in its model matters too. Two cases differ only in their draws.
    by_case = np.bincount(np.nonzero(run.settled)[0], savings, len(counts)) / np.maximum(counts, 1)
    of_feedback = np.sqrt((np.diff(by_case.reshape(-1, 2)) ** 2).mean()) / 2
    error = float(np.linalg.norm([of_weights.std(), of_networks.std(), of_feedback]))
    return savings - _borrowed(problem, run, savings), error


def _borrowed(problem: ControlProblem, run: Simulated, savings: np.ndarray) -> float:
    """The part of the mean saving that comes from leaving stores emptier, or fuller, than they began.

    It is found by regressing each case's saving on its stores' change, as a control variate.
    """
    counts = run.settled.sum(axis=1)
    if not problem.stores or np.count_nonzero(counts) < 4 * (1 + len(problem.stores)):
        return 0.0
    levels = run.slow.sum(axis=2)[..., problem.stores]
    changes = (np.diff(levels, axis=1, prepend=0) * run.settled[..., None]).sum(axis=1)
    totals = np.bincount(np.nonzero(run.settled)[0], savings, len(counts))
    values = np.linalg.lstsq(np.c_[changes, counts], totals, rcond=None)[0][:-1]
    return float(changes.sum(axis=0) @ values / counts.sum())
