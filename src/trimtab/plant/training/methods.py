"""The ways to learn a policy. JAX takes a second to load, so each imports what it trains with only when it runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from trimtab.plant.evaluation.estimates import Evaluation, evaluate
from trimtab.plant.models.identification import Identified
from trimtab.plant.policies.bcq import BCQPolicy
from trimtab.plant.policies.policy import Policy
from trimtab.plant.policies.problem import ControlProblem
from trimtab.search.budget import Budget

TRIES = 3
_NEARLY = 0.85
"""A policy that uses more of the allowed risk in the rows that it was trained on would often fail on others."""
_MARGIN_SHARE, _CAUTIOUS_SHARE = 0.6, 0.15
"""A margin is sized to bring a policy's risk down to this share of what is allowed."""
_LEAST_CAUTION = 0.05
"""In standard deviations of a limit's column."""
_FURTHER = 0.4
"""The effort of training on from existing weights, as a share of training anew."""
_COMPILE_SECONDS = 3.0
"""Compiling cannot be cut short, so a stage that needs it does not start with less time than this."""
History = list[dict[str, float]]


@dataclass(frozen=True)
class Candidate:
    method: str
    policy: Policy
    in_training: Evaluation | None
    """Over the rows that it was trained on, if there was time."""
    history: History


class Method(Protocol):
    def model(self, linear: Identified, signals: int, rng: np.random.Generator, budget: Budget) -> Identified:
        """The model that the policy is evaluated in. Its first `signals` signals are those of the outputs."""

    def candidates(
        self, problem: ControlProblem, rng: np.random.Generator, budget: Budget, start: Policy | None
    ) -> Iterator[Candidate]:
        """A policy and then, if that is asked for, a more cautious one. `start` is an older one in the same scaling."""


@dataclass(frozen=True)
class ModelBased:
    networks: bool | None
    """Whether the model has an ensemble. None leaves that to a trial on the log."""

    def model(self, linear: Identified, signals: int, rng: np.random.Generator, budget: Budget) -> Identified:
        if self.networks is False or budget.left < 3 * _COMPILE_SECONDS:
            return linear
        from trimtab.plant.models.networks import with_networks

        return with_networks(linear, signals, rng, budget.share(0.35), required=bool(self.networks))

    def candidates(
        self, problem: ControlProblem, rng: np.random.Generator, budget: Budget, start: Policy | None
    ) -> Iterator[Candidate]:
        _check_time(problem, budget)
        from trimtab.plant.policies.optimisation import PolicyOptimiser, untrained_policy

        optimiser = PolicyOptimiser(problem, untrained_policy(problem, rng))
        progress = optimiser.first()

        def train(margins: np.ndarray, effort: float) -> Policy:
            nonlocal progress
            progress = optimiser.train(progress, margins, rng, budget, effort)
            return replace(optimiser.start, network=progress.network)

        for policy, found in _within_limits(problem, train, budget):
            yield Candidate("ensemble" if problem.dynamics.ensemble else "response", policy, found, [])


class ConstrainedBCQ:
    def model(self, linear: Identified, signals: int, rng: np.random.Generator, budget: Budget) -> Identified:
        return ModelBased(networks=None).model(linear, signals, rng, budget)

    def candidates(
        self, problem: ControlProblem, rng: np.random.Generator, budget: Budget, start: Policy | None
    ) -> Iterator[Candidate]:
        _check_time(problem, budget)
        from trimtab.plant.policies.bcq_training import fit_bcq, untrained_bcq

        data, count, history = problem.data, len(problem.data.spec.limits), History()
        newest = start if isinstance(start, BCQPolicy) else untrained_bcq(data, problem.dynamics.window, rng)

        def train(margins: np.ndarray, effort: float) -> Policy:
            nonlocal newest, history
            effort = _FURTHER if isinstance(start, BCQPolicy) else effort
            # BCQ keeps a rate past a moved limit, not a distance from it, and so falls back further than it is told.
            newest, curves = fit_bcq(newest, data, problem.limits[:count], margins[:count] / 2, rng, budget, effort)
            history = history or curves
            return newest

        for policy, found in _within_limits(problem, train, budget):
            yield Candidate("bcq", policy, found, history)


METHODS: dict[str, Method] = {
    "auto": ModelBased(networks=None),
    "response": ModelBased(networks=False),
    "ensemble": ModelBased(networks=True),
    "bcq": ConstrainedBCQ(),
}


def _check_time(problem: ControlProblem, budget: Budget) -> None:
    if budget.left < _COMPILE_SECONDS * (1 + len(problem.limits) / 20):
        raise TimeoutError


def _within_limits(
    problem: ControlProblem, train: Callable[[np.ndarray, float], Policy], budget: Budget
) -> Iterator[tuple[Policy, Evaluation | None]]:
    """A policy that a simulation finds too near a limit is trained on, with the limit moved in by the shortfall."""

    def tried(margins: np.ndarray, effort: float) -> tuple[Policy, Evaluation | None]:
        policy = train(margins, effort)
        try:
            return policy, evaluate(problem, policy, budget)
        except TimeoutError:
            return policy, None

    margins = np.zeros(len(problem.limits), np.float32)
    policy, found = tried(margins, 1)
    for _ in range(TRIES - 1):
        if found and found.shortfalls(problem.limits, _NEARLY).any():
            margins = margins + found.shortfalls(problem.limits, _MARGIN_SHARE).clip(max=1)
            policy, found = tried(margins, _FURTHER)
    yield policy, found
    if found:
        yield tried(margins + found.shortfalls(problem.limits, _CAUTIOUS_SHARE).clip(_LEAST_CAUTION, 1), _FURTHER)
