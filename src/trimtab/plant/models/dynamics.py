"""The model of a plant. Each signal is the sum of three parts:

- a fast response to the inputs of the last `window` rows: linear in its terms, plus an ensemble of networks;
- a slow response, which is the state of a bank of first-order lags, and stands for stores and wear;
- a disturbance that is not logged.

The last two are the signal's residual. It is measured from the newest rows, so advice needs no other memory.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trimtab.learn.networks import MLP, Array
from trimtab.plant.models.filters import Edges, block_means, first_order_lag, pad_start, running_sums
from trimtab.plant.models.signals import Inputs, Signals

FACTOR_ROWS = 4
"""A factor is a signal's mean residual over this many rows."""
MEMBER_ERROR = 2
"""The networks share one log, so they agree more than they should. Their differences count this many times."""
_WELL_KNOWN, _WIDENING = 1.5, 0.8
"""Near the edge of the log all networks err alike, so the predicted noise widens past this many standard deviations."""


def products(inputs: Array, pairs: np.ndarray) -> Array:
    """(..., inputs) to (..., terms). `pairs` is (2, terms) of indices, and the one past the last input stands for 1."""
    if isinstance(inputs, np.ndarray):
        padded = np.concatenate([inputs, np.ones_like(inputs[..., :1])], axis=-1)
        return padded[..., pairs[0]] * padded[..., pairs[1]]
    # The gradient of indexing is a scatter, which is far slower in JAX than that of a product.
    first, second = (
        inputs @ (np.arange(inputs.shape[-1])[:, None] == side) + (side == inputs.shape[-1]) for side in pairs
    )
    return first * second


@dataclass(frozen=True)
class Ensemble:
    """Networks over block means of the inputs. Each gives a mean and a standard deviation for every signal."""

    members: tuple[MLP, ...]
    edges: Edges
    varying: np.ndarray
    """Which signals' noise depends on the inputs."""

    def predict(self, inputs: Array) -> tuple[Array, Array]:
        """Each member's means, (members, ..., rows - window + 1, signals), and their mean standard deviation."""
        return self.of_blocks(block_means(inputs, self.edges))

    def of_blocks(self, blocks: Array) -> tuple[Array, Array]:
        xp = blocks.__array_namespace__()
        features = blocks.reshape(-1, blocks.shape[-2] * blocks.shape[-1])
        outputs = xp.stack([member(features) for member in self.members])
        outputs = outputs.reshape(len(outputs), *blocks.shape[:-2], -1)
        means, deviations = mean_and_deviation(outputs)
        beyond = xp.maximum(xp.abs(blocks[..., 0, :]).max(axis=-1, keepdims=True) - _WELL_KNOWN, 0)
        return means, deviations.mean(axis=0) * (1 + _WIDENING * beyond)


def mean_and_deviation(outputs: Array) -> tuple[Array, Array]:
    """From a network's raw outputs."""
    count = outputs.shape[-1] // 2
    return outputs[..., :count], 0.01 + outputs.__array_namespace__().logaddexp(outputs[..., count:], 0)


@dataclass(frozen=True)
class Dynamics:
    inputs: Inputs
    signals: Signals
    factors: tuple[int, ...]
    """The signals whose residuals show an unlogged cause that alters a setpoint's effect. They follow the inputs."""
    pairs: np.ndarray
    """The terms, as `products` takes them."""
    term_means: np.ndarray
    edges: Edges
    fast: np.ndarray
    """(blocks, terms, signals): the weight of each term's mean over each block of ages."""
    offset: np.ndarray
    time_constants: np.ndarray
    slow: np.ndarray
    """(time constants, terms, signals)"""
    deviation: np.ndarray
    """Each residual's standard deviation."""
    ensemble: Ensemble | None = None

    @staticmethod
    def without_effects(inputs: Inputs, signals: Signals, edges: Edges = (0, 1)) -> "Dynamics":
        count, no_terms = len(signals), np.zeros(0, np.float32)
        fast, slow = (np.zeros((lags, 0, count), np.float32) for lags in (len(edges) - 1, 0))
        offset, deviation = np.zeros(count, np.float32), np.ones(count, np.float32)
        return Dynamics(
            inputs, signals, (), np.zeros((2, 0), int), no_terms, edges, fast, offset, no_terms, slow, deviation
        )

    @property
    def window(self) -> int:
        return self.edges[-1]

    @property
    def one(self) -> int:
        """The index that stands for 1 in a term."""
        return len(self.inputs) + len(self.factors)

    @cached_property
    def _steps(self) -> np.ndarray:
        """(terms, edges * signals): by how much the impulse response changes at each of the `edges`."""
        steps = np.diff(self.fast / np.diff(self.edges)[:, None, None], axis=0, prepend=0, append=0)
        return steps.swapaxes(0, 1).reshape(self.fast.shape[1], len(self.edges) * len(self.signals)).astype(np.float32)

    def linear_terms(self, setpoints: int) -> np.ndarray:
        """(setpoints, terms): which term is each setpoint by itself."""
        return (self.pairs[0] == np.arange(setpoints)[:, None]) & (self.pairs[1] == self.one)

    def terms(self, inputs: Array) -> Array:
        return products(inputs, self.pairs) - self.term_means

    def linear_response(self, inputs: Array) -> Array:
        """(..., rows, inputs and factors) to (..., rows - window + 1, signals)."""
        sums, rows = running_sums(self.terms(inputs) @ self._steps), inputs.shape[-2]
        sums = sums.reshape(*sums.shape[:-1], len(self.edges), len(self.signals))
        steps = (sums[..., self.window - age : rows + 1 - age, place, :] for place, age in enumerate(self.edges))
        return sum(steps, self.offset).astype(np.float32)

    def fast_response(self, inputs: Array) -> tuple[Array, Array]:
        """The fast response, and the residual's standard deviation. Each is shaped as the `linear_response`."""
        members, deviation = self.fast_members(inputs)
        return members.mean(axis=0), deviation

    def fast_members(self, inputs: Array) -> tuple[Array, Array]:
        """The same, with a response for each member of the ensemble."""
        xp, linear = inputs.__array_namespace__(), self.linear_response(inputs)
        if self.ensemble is None:
            return linear[None], xp.broadcast_to(self.deviation, linear.shape)
        means, deviations = self.ensemble.predict(inputs)
        return linear + means, self.deviation * xp.where(self.ensemble.varying, deviations, 1)

    def slow_states(self, inputs: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """(time constants, ..., rows, signals), from (..., rows, inputs and factors). The slow response is their sum.

        With no `start`, the quicker lags have settled at the first row, and the slower start from the log's mean.
        """
        terms, states = (
            self.terms(inputs),
            np.zeros((len(self.slow), *inputs.shape[:-1], len(self.signals)), np.float32),
        )
        for place in np.flatnonzero(self.slow.any(axis=(1, 2))):
            drive, time_constant = terms @ self.slow[place], self.time_constants[place]
            first = drive[..., :1, :] * (time_constant < 2 * self.window) if start is None else start[place]
            states[place] = first_order_lag(drive, time_constant, first)
        return states

    def response(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, signals): the fast and the slow response to (rows, inputs and factors), from a plant at its mean."""
        fast = self.fast_response(pad_start(inputs, len(inputs) + self.window - 1))[0]
        return fast + self.slow_states(inputs).sum(axis=0)

    def settled_networks(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For inputs that stay as they are, (cases, inputs and factors): each network's part of the response,
        (members, cases, signals), and the residual's standard deviation.
        """
        if self.ensemble is None:
            return np.zeros((1, len(inputs), len(self.signals)), np.float32), self.deviation
        means, deviations = self.ensemble.of_blocks(np.repeat(inputs[:, None], len(self.ensemble.edges) - 1, axis=1))
        return means, self.deviation * np.where(self.ensemble.varying, deviations, 1)

    def inputs_of(self, rows: np.ndarray) -> np.ndarray:
        """(..., rows, columns) to (..., rows, inputs and factors). The first row stands in for those before it."""
        inputs = self.inputs(rows)
        if not self.factors:
            return inputs
        count, factors = rows.shape[-2], list(self.factors)
        unknown = np.concatenate([inputs, np.zeros((*inputs.shape[:-1], len(factors)), np.float32)], axis=-1)
        residuals = self.signals(rows) - self.linear_response(pad_start(unknown, count + self.window - 1))
        return np.concatenate([inputs, factors_of(residuals[..., factors] / self.deviation[factors])], axis=-1)

    def residuals(self, rows: np.ndarray, count: int, inputs: np.ndarray | None = None) -> np.ndarray:
        """(..., count, signals), for the last `count` rows, in standard deviations. `inputs` are `inputs_of` them."""
        needed = count + self.window - 1
        inputs = self.inputs_of(rows) if inputs is None else inputs
        mean, deviation = self.fast_response(pad_start(inputs[..., -needed:, :], needed))
        return (self.signals(pad_start(rows[..., -count:, :], count)) - mean) / deviation


def factors_of(residuals: np.ndarray) -> np.ndarray:
    """Each row's factors come from the rows before it, so that they hold none of its own noise."""
    earlier = pad_start(residuals, residuals.shape[-2] + FACTOR_ROWS)[..., :-1, :]
    return block_means(earlier, (0, FACTOR_ROWS))[..., 0, :].clip(-4, 4)
