"""Fitting the ensemble of networks, which learns what the linear equations leave unexplained."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from trimtab.learn.networks import MLP
from trimtab.learn.steps import finite_metrics
from trimtab.plant.models.dynamics import Ensemble, mean_and_deviation
from trimtab.plant.models.filters import Edges, block_edges, block_means, pad_start
from trimtab.plant.models.identification import Identified
from trimtab.plant.models.regression import standard_scores
from trimtab.search.budget import Budget

MEMBERS = 4
HIDDEN = (96, 96, 96)
EPOCHS, MOST_UPDATES = 60, 10_000
WORTH_KEEPING = 0.2
"""The share of a signal's unexplained variance that a network must explain, on rows that it has not seen."""
_NEGLIGIBLE = 0.05
"""In a signal's standard deviations."""
_PAIRS, _ROUND, _FOLDS, _STRETCH = 128, 100, 5, 128
_THREADS = 2
_LAG = 4
"""A network is fitted to each row less a share of the row this far back, so that drift is not taken for an effect."""
_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(), optax.add_decayed_weights(0.05))


def _loss(member: MLP, features: Array, targets: Array, carried: Array) -> Array:
    """`features` and `targets` start with (2, rows): the earlier rows, and the later.

    It is the squared error for the mean, and a pinball loss that puts two deviations at the error's 96th percentile.
    Limits are broken in the tail, which a fitted variance gets wrong wherever noise changes its shape.
    """
    mean, deviation = mean_and_deviation(member(features))
    errors = targets - mean
    beyond = jnp.abs(jax.lax.stop_gradient(errors)) - 2 * deviation
    squares = ((errors[1] - carried * errors[0]) ** 2).mean(axis=0)
    return jnp.log(squares + 1e-3).mean() + jnp.maximum(0.96 * beyond, -0.04 * beyond).mean()


@jax.jit
def _descend(
    state: tuple[MLP, Any], features: Array, targets: Array, carried: Array, batches: Array, rate: Array
) -> Any:
    def step(state: tuple[MLP, Any], rows: Array) -> tuple[tuple[MLP, Any], Array]:
        (member, moments), pairs = state, jnp.stack([rows - _LAG, rows])
        loss, gradient = jax.value_and_grad(_loss)(member, features[pairs], targets[pairs], carried)
        change, moments = _OPTIMISER.update(gradient, moments, member)
        return (optax.apply_updates(member, jax.tree.map(lambda by: -rate * by, change)), moments), loss

    return jax.lax.scan(step, state, batches)


@dataclass(frozen=True)
class _Examples:
    """A setpoint that reacts to the plant is replaced by its instrument, or a network would learn the reaction."""

    features: np.ndarray
    targets: np.ndarray
    scales: np.ndarray
    carried: np.ndarray
    """For each signal, the correlation between a row's target and the one `_LAG` rows back."""
    rows: np.ndarray
    edges: Edges
    of_setpoints: np.ndarray
    """Which features are setpoints."""

    @staticmethod
    def of(model: Identified, count: int) -> "_Examples":
        known, window, inputs = model.known, model.dynamics.window, model.known.instruments
        edges = block_edges(window, single_rows=16 if inputs.shape[1] <= 8 else 2)
        features = block_means(pad_start(inputs, len(inputs) + window - 1), edges).reshape(len(inputs), -1)
        targets = np.array([fit.disturbance for fit in model.fits[:count]], np.float32).T
        scales = targets[known.scored].std(axis=0) + 1e-3
        targets /= scales
        rows = np.flatnonzero(known.scored[_LAG:] & known.scored[:-_LAG]) + _LAG
        carried = (targets[rows] * targets[rows - _LAG]).mean(axis=0).clip(0, 1)
        of_setpoints = np.tile(np.arange(inputs.shape[1]) < known.setpoints, len(edges) - 1)
        return _Examples(features, targets, scales, carried, rows, edges, of_setpoints)

    def errors(self, member: MLP, rows: np.ndarray, shown: np.ndarray | bool = True) -> np.ndarray:
        return self.targets[rows] - member(self.features[rows] * shown)[:, : self.targets.shape[1]]

    def squared_errors(self, member: MLP, rows: np.ndarray) -> np.ndarray:
        """(3, rows, signals): with no network, with one that is not told the setpoints, and with one that is."""
        earlier, later = (
            np.array([self.targets[at], self.errors(member, at, ~self.of_setpoints), self.errors(member, at)])
            for at in (rows - _LAG, rows)
        )
        return (later - self.carried * earlier) ** 2

    def fit(self, rows: list[np.ndarray], updates: float, rng: np.random.Generator, budget: Budget) -> list[MLP]:
        """One network for each set of rows."""
        sizes, rounds = [self.features.shape[1], *HIDDEN, 2 * self.targets.shape[1]], max(int(updates) // _ROUND, 3)
        count, given = len(rows), jax.device_put((self.features, self.targets, self.carried))

        def trained(place: int, rows: np.ndarray, rng: np.random.Generator) -> MLP:
            own = budget.share(1 / math.ceil((count - place) / _THREADS))
            member = MLP.start(sizes, rng, 0.1)
            state = member, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(_OPTIMISER.init, member))
            for share in own.steps(rounds):
                batches, rate = rng.choice(rows, (_ROUND, _PAIRS)).astype(np.int32), 5e-3 * (1.02 - share)
                state, losses = _descend(state, *given, batches, np.float32(rate))
                finite_metrics({"model_loss": np.asarray(losses).mean()})
                budget.report("Fitting the networks")
            return jax.tree.map(np.asarray, state[0])

        with ThreadPoolExecutor(_THREADS) as threads:
            return list(threads.map(trained, range(count), rows, rng.spawn(len(rows))))


def with_networks(
    model: Identified, count: int, rng: np.random.Generator, budget: Budget, required: bool
) -> Identified:
    """The model with an ensemble for its first `count` signals, if that is `required` or pays in a short trial."""
    examples = _Examples.of(model, count)
    fold, updates = examples.rows // _STRETCH % _FOLDS, min(EPOCHS * len(examples.rows) / (2 * _PAIRS), MOST_UPDATES)
    folds = [examples.rows[fold != place] for place in range(MEMBERS)]
    tested = [examples.rows[fold == place] for place in range(_THREADS)]
    trial = examples.fit(folds[:_THREADS], updates / 8, rng, budget) if fold.max() == _FOLDS - 1 else []
    if not (required or (trial and _pays(examples, trial, tested))):
        return model
    if trial:  # what looked like drift was in part an effect that the linear equations missed
        earlier, later = (
            np.concatenate([examples.errors(member, rows - lag) for member, rows in zip(trial, tested, strict=True)])
            for lag in (_LAG, 0)
        )
        examples = replace(
            examples, carried=((earlier * later).mean(axis=0) / ((later**2).mean(axis=0) + 1e-9)).clip(0, 1)
        )
    return _attached(model, examples, examples.fit(folds, updates, rng, budget))


def _pays(examples: _Examples, members: list[MLP], tested: list[np.ndarray]) -> bool:
    """Whether networks explain more of what the setpoints do. Explaining more of the disturbances changes no advice."""
    squares = np.concatenate([examples.squared_errors(*each) for each in zip(members, tested, strict=True)], axis=1)
    before, after = np.where(squares[0].sum(axis=0) < squares[1].sum(axis=0), *squares[:2]), squares[2]
    explained = 1 - after.mean(axis=0) / (before.mean(axis=0) + 1e-9)
    better = (explained > WORTH_KEEPING) & (explained * examples.scales**2 > _NEGLIGIBLE**2)
    return bool((better & (standard_scores(before - after, 16) > 2)).any())


def _attached(model: Identified, examples: _Examples, members: list[MLP]) -> Identified:
    """The networks' outputs are put in the signals' units, and are 0 for the indicators."""
    dynamics, count, signals = model.dynamics, len(examples.scales), len(model.dynamics.signals)
    placing = np.zeros((2 * count, 2 * signals), np.float32)
    placing[:count, :count], placing[count:, signals : signals + count] = np.diag(examples.scales), np.eye(count)
    placed = (
        MLP([*m.weights[:-1], m.weights[-1] @ placing], [*m.biases[:-1], m.biases[-1] @ placing]) for m in members
    )
    # Only noise that is new in each row can be taken to scale with the setpoints. A drift or a level cannot.
    varying = np.zeros(signals, bool)
    varying[:count] = (examples.carried < 0.6) & (examples.scales > 0.8 * dynamics.deviation[:count])
    ensemble = Ensemble(tuple(placed), examples.edges, varying)
    deviation = np.where(varying, np.pad(examples.scales, (0, signals - count)), dynamics.deviation)
    return replace(model, dynamics=replace(dynamics, ensemble=ensemble, deviation=deviation))
