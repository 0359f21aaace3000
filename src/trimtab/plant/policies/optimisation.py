"""Policy optimisation: gradient descent through simulations of the model, with a Lagrange multiplier for each limit.

Each simulation replays a stretch of the log in a draw from the model's posterior. This is the method of PILCO
(Deisenroth and Rasmussen 2011) and MOOSE (Swazinna, Udluft and Runkler 2021).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from trimtab.learn.networks import MLP
from trimtab.learn.steps import finite_metrics
from trimtab.plant.models.dynamics import MEMBER_ERROR
from trimtab.plant.models.filters import averaging_matrix
from trimtab.plant.policies.feedback import FeedbackPolicy
from trimtab.plant.policies.problem import ControlProblem
from trimtab.plant.policies.rollouts import CASES, LASTING, Batch, Simulator
from trimtab.search.budget import Budget

UPDATES = 400
RISK_SHARE = 0.6
"""The share of a limit's allowed rate that a policy aims to use."""
UNCERTAINTY_PENALTY = 1.0
"""The cost that a policy minimises is this many standard errors above its mean."""
MOVE_COST = 0.05
"""What a move of one standard deviation in each row must earn, in standard deviations of the operators' effect."""
_HIDDEN, _MEMORY, _HARMONICS = (48, 48), 12, 3
_LEARNING_RATE = 0.01
_UNCHECKED = 8


def untrained_policy(problem: ControlProblem, rng: np.random.Generator) -> FeedbackPolicy:
    """It starts near the operators' usual setpoints, and blind to its residuals, so it uses only those that pay."""
    dynamics, count, support = problem.dynamics, problem.setpoints, problem.support
    disturbances = len(dynamics.inputs) - count
    means = averaging_matrix((0, 1, 4, 16) if disturbances <= 8 else (0, 1), 16)
    edges = (*(edge for edge in (0, 1, 4, 12) if edge < dynamics.window), dynamics.window)
    residual_filters = averaging_matrix(edges, dynamics.window)
    watched = [s for s in range(len(dynamics.signals)) if dynamics.deviation[s] > 0.05 or s in problem.stores]
    scales = np.diag([0.5 if s in problem.stores else 1 for s in range(len(dynamics.signals))])[:, watched]
    memory = min(_MEMORY, dynamics.window) if dynamics.ensemble and count <= 8 else 0
    harmonics = _HARMONICS if problem.daily else 0
    outside = 1 + len(means) * disturbances + 2 * harmonics
    network = MLP.start([outside + len(residual_filters) * len(watched) + memory * count, *_HIDDEN, count], rng, 0.1)
    network.weights[0][outside : outside + len(residual_filters) * len(watched)] = 0
    low, high = support.bounds(np.zeros(disturbances, np.float32))
    network.biases[-1][:] = np.arcsin((2 * (support.usual[0] - low) / (high - low + 1e-6) - 1).clip(-0.8, 0.8))
    changes = np.r_[means[:1], 2 * (means[1:] - means[:1])]
    return FeedbackPolicy(
        network,
        dynamics,
        support,
        changes,
        residual_filters,
        scales.astype(np.float32),
        memory,
        harmonics,
        drops_harmful_moves=not (memory or harmonics),
    )


class Progress(NamedTuple):
    network: MLP
    moments: Any
    multipliers: Any
    states: Any
    """(cases, time constants, signals): how the slow states differ from the log's."""


_OPTIMISER = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(3.0), optax.scale_by_adam(b2=0.99))


@dataclass(frozen=True)
class PolicyOptimiser:
    """It compiles once, and can then train on with other margins."""

    problem: ControlProblem
    start: FeedbackPolicy

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(self.problem, self.start)

    def _loss(self, network: MLP, progress: Progress, batch: Batch, margins: Array) -> tuple[Array, Any]:
        problem, simulator, dynamics = self.problem, self._simulator, self.problem.dynamics
        rollout, past = simulator.simulate(replace(self.start, network=network), batch, progress.states), simulator.past
        history = jnp.concatenate([batch.inputs[:, :past, : problem.setpoints], rollout.setpoints], axis=1)
        inputs = jnp.concatenate([history, batch.inputs[..., problem.setpoints :]], axis=-1)
        members, deviation = dynamics.fast_members(inputs[:, 1:])
        residuals = (batch.residuals + batch.bias[:, None])[:, past:]
        signals = members.mean(axis=0) + deviation * residuals + rollout.slow.sum(axis=2)
        disagreement = MEMBER_ERROR * (members - members.mean(axis=0))

        cost, error = self._cost(batch, inputs, signals, disagreement, rollout.slow)
        own = disagreement[np.arange(CASES) % len(disagreement), np.arange(CASES)]
        penalties, rates = self._risk(problem.outputs_of(inputs[:, past:], signals + own), batch.sound, margins)
        moves = jnp.diff(history[:, past - 1 :: simulator.stride], axis=1)[:, simulator.decisions // 3 :]
        movement = jnp.sqrt((moves / simulator.stride) ** 2 + 1e-4).sum(axis=-1).mean()
        # A saturated activation has no gradient, so it is drawn back.
        saturation = jax.nn.relu(jnp.abs(rollout.activations) - np.pi / 2 + 0.1).sum(axis=-1).mean() / 20
        loss = cost + UNCERTAINTY_PENALTY * error + progress.multipliers @ penalties + MOVE_COST * movement + saturation
        return loss, (cost, rates, rollout.last_states)

    def _cost(
        self, batch: Batch, inputs: Array, signals: Array, disagreement: Array, slow: Array
    ) -> tuple[Array, Array]:
        """The mean objective with slow effects at their settled size, and its standard error.

        A store pays once for being run down, so with one only the later rows are costed.
        """
        problem, dynamics = self.problem, self.problem.dynamics
        rows = problem.scored_rows if problem.stores else signals.shape[1]
        change = (dynamics.terms(inputs[:, -rows:]) - dynamics.terms(batch.inputs[:, -rows:])).mean(axis=1)
        after, before = (
            dynamics.linear_response(each[:, 1 - dynamics.window - rows :]).mean(axis=1)
            for each in (inputs, batch.inputs)
        )
        owed = problem.outstanding(change, after - before, slow[:, -rows:].mean(axis=1))

        def objective(shift: Array) -> Array:
            values = problem.outputs_of(inputs[:, -rows:], signals[:, -rows:] + (owed + shift)[:, None])[..., 0]
            return problem.data.spec.sign * values.mean() / problem.effect_sizes[0]

        cost, sensitivity = jax.value_and_grad(objective)(jnp.zeros(len(dynamics.signals)))
        sensitivity = jax.lax.stop_gradient(sensitivity)
        of_weights = (change.mean(axis=0) @ problem.settled_gains @ sensitivity).var()
        of_networks = (disagreement[:, :, -rows:] @ sensitivity).mean(axis=-1).var(axis=0).mean()
        return cost, jnp.sqrt(of_weights + 1e-6) + jnp.sqrt(of_networks + 1e-6)

    def _risk(self, outputs: Array, sound: Array, margins: Array) -> tuple[Array, Array]:
        """For each limit, a smooth penalty on going past it, and the share of the later rows that do."""
        problem, penalties, rates = self.problem, [], []
        late = np.arange(outputs.shape[1]) >= outputs.shape[1] - problem.scored_rows
        # A case that starts from the log also answers for the time that its setpoints take to arrive.
        counted, penalised = sound * late, sound * (late | ~LASTING[:, None])
        for limit, margin in zip(problem.limits, margins, strict=True):
            excess, width = limit.excess(outputs) + margin, self._softness[limit.output] / limit.rows**0.5
            rates.append((jax.nn.sigmoid(excess / width) * counted).sum() / (counted.sum() + 1))
            hinges = jax.nn.softplus(excess / width) + 3 * jax.nn.softplus((excess - RISK_SHARE * limit.worst) / width)
            penalties.append(limit.binds * width / problem.effect_sizes[limit.output] * (hinges * penalised).mean())
        return jnp.array(penalties), jnp.array(rates)

    @cached_property
    def _softness(self) -> np.ndarray:
        """For each output, the width over which the penalty starts: a small share of its change from row to row."""
        return np.diff(self.problem.logged_outputs, axis=0).std(axis=0).clip(0.15, 1) / 8

    @cached_property
    def _targets(self) -> np.ndarray:
        return np.array([max(RISK_SHARE * limit.rate, 5e-4) for limit in self.problem.limits], np.float32)

    @cached_property
    def _update(self) -> Callable[..., tuple[Progress, dict[str, Array]]]:
        def update(progress: Progress, batch: Batch, margins: Array, rate: Array) -> tuple[Progress, dict[str, Array]]:
            gradient, (cost, rates, states) = jax.grad(self._loss, has_aux=True)(
                progress.network, progress, batch, margins
            )
            change, moments = _OPTIMISER.update(gradient, progress.moments)
            network = jax.tree.map(lambda weight, by: weight - rate * (by + 0.02 * weight), progress.network, change)
            multipliers = progress.multipliers * jnp.exp(0.04 * jnp.clip(rates / self._targets - 1, -1, 3))
            kept = jnp.nan_to_num(states).clip(-8, 8) * LASTING[:, None, None]
            progress = Progress(network, moments, multipliers.clip(0.1, 3 / self._targets), kept)
            return progress, {"cost": cost, "risk": rates.sum()}

        return jax.jit(update)

    def first(self) -> Progress:
        network = self.start.network
        shape = CASES, len(self.problem.plant.time_constants), len(self.start.dynamics.signals)
        moments = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(_OPTIMISER.init, network))
        return Progress(network, moments, 0.2 / np.maximum(self._targets, 0.01), np.zeros(shape, np.float32))

    def train(
        self, progress: Progress, margins: np.ndarray, rng: np.random.Generator, budget: Budget, effort: float = 1.0
    ) -> Progress:
        """Each limit is moved in by its margin. Less `effort` means fewer and smaller steps."""
        updates = round(effort * UPDATES * (2 if self.start.memory else 1))
        for done, share in enumerate(budget.steps(updates)):
            rate = np.float32(_LEARNING_RATE * min(effort, 1) * min(0.05 + 20 * share, 1.02 - share))
            progress, metrics = self._update(progress, self._simulator.batch(rng), margins, rate)
            if done % _UNCHECKED == 0:  # a check waits for the result, so the next batch could not be drawn meanwhile
                finite_metrics(metrics)
            budget.report(f"Optimising the policy: {share:.0%}")
        return jax.tree.map(np.asarray, progress)
