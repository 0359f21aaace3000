"""One signal's equation, with the Box-Jenkins structure of system identification (Ljung 1999).

    signal[t] = sum of weight * filter(term)[t] + disturbance[t]
    disturbance[t] = a weighted sum of its own past + innovation[t]

Both sides are filtered by the disturbance's autoregression, which gives generalised least squares: drift is then not
mistaken for a slow effect. Setpoints that react to the plant are replaced by instruments, in two-stage least squares.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from trimtab.plant.models.dynamics import products
from trimtab.plant.models.filters import Edges, first_order_lag
from trimtab.plant.models.regression import Posterior, Regression, gram_of

_FAST_EDGES = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_NOISE_EDGES = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 512, 1024)
_ADDED_NOISE = 0.2
"""As a share of the disturbance's standard deviation."""
NUISANCE_PRIOR = 10.0


@dataclass(frozen=True)
class Basis:
    """The filters through which a term can act. Each has a settled gain of 1.

    First come the means over the last few rows. Independent priors on their weights favour a response that is smooth
    and dies away (Chen, Ohlsson and Ljung 2012). Then come first-order lags, up to one so slow that it integrates.
    """

    edges: Edges
    time_constants: np.ndarray

    @staticmethod
    def of(window: int, rows: int) -> "Basis":
        ladder = window / 2 * 2.0 ** np.arange(15)
        return Basis(tuple(edge for edge in _FAST_EDGES if edge <= window), np.r_[ladder[ladder < rows / 6], rows])

    def __len__(self) -> int:
        return self.fast_count + len(self.time_constants)

    @property
    def fast_count(self) -> int:
        return len(self.edges) - 1

    @property
    def first_slow(self) -> int:
        """From this filter on, a response is easily mistaken for drift, and needs evidence of its own."""
        return self.fast_count + min(3, len(self.time_constants) - 1)

    def apply(self, terms: np.ndarray, features: np.ndarray, out: np.ndarray) -> None:
        """Fills `out`, (features, rows), from `terms`, (terms, rows). `features` is as in `Equation`."""
        window, rows = self.edges[-1], terms.shape[1]
        sums = _running_sums(terms, window)
        for place in np.unique(features[1]):
            own = np.flatnonzero(features[1] == place)
            if place < self.fast_count:
                length = self.edges[place + 1]
                for feature, term in zip(own, features[0, own], strict=True):
                    out[feature] = (sums[term, -rows:] - sums[term, -rows - length : -length]) / length
            else:
                out[own] = first_order_lag(terms[features[0, own]].T, self.time_constants[place - self.fast_count]).T

    def block_weights(self) -> np.ndarray:
        """(blocks, fast filters): each fast filter as a weighted sum of the means over blocks of ages."""
        return np.triu(np.diff(self.edges)[:, None] / np.array(self.edges[1:]))


def _running_sums(values: np.ndarray, lead: int) -> np.ndarray:
    sums = np.zeros((len(values), lead + values.shape[1]))
    np.cumsum(values, axis=1, dtype=float, out=sums[:, lead:])
    return sums


def past_means(values: np.ndarray, edges: Edges) -> np.ndarray:
    """(columns, rows) to (columns * blocks, rows): the means over blocks of the rows before each."""
    sums, rows = _running_sums(values, edges[-1] + 1), values.shape[1]
    blocks = [
        (sums[:, -rows - near - 1 : -near - 1] - sums[:, -rows - far - 1 : -far - 1]) / (far - near)
        for near, far in pairwise(edges)
    ]
    return np.stack(blocks, axis=1).reshape(-1, rows)


def autoregression_of(disturbance: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights of a disturbance's `past_means`, reaching back over a good part of the log, and the variance left.

    White noise is taken to be added to the disturbance. Without it, the fit of a smooth signal would rest on the finest
    detail of each response, which no model has right and no advice needs.
    """
    edges = tuple(edge for edge in _NOISE_EDGES if edge <= max(len(scored) // 16, 8))
    gram = gram_of(np.r_[past_means(disturbance[None], edges), disturbance[None]], scored)
    gram += np.diag((_ADDED_NOISE**2 * gram[-1, -1] + 1e-9) / np.r_[np.diff(edges), 1])
    noise = (gram[-1, -1] - np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]) @ gram[:-1, -1]) / scored.sum()
    # A mean over a long block hardly varies, so its weight is mostly noise unless it is shrunk.
    return np.linalg.solve(gram[:-1, :-1] + noise * np.diag(np.arange(1, len(edges)) ** 2.0), gram[:-1, -1]), noise


def whitened(values: np.ndarray, autoregression: np.ndarray) -> np.ndarray:
    """(columns, rows), less what `autoregression` predicts from their `past_means`."""
    edges, rows = _NOISE_EDGES[: len(autoregression) + 1], values.shape[1]
    steps = np.diff(autoregression / np.diff(edges), prepend=0, append=0)
    filtered = values.astype(float)
    for row, sums in zip(filtered, _running_sums(values, edges[-1] + 1), strict=True):
        for age, step in zip(edges, steps, strict=True):
            row -= step * sums[-rows - age - 1 : -age - 1]
    return filtered


@dataclass(frozen=True)
class Regressors:
    """What the equations of one log share."""

    inputs: np.ndarray
    """(rows, inputs and factors)"""
    setpoints: int
    logged: int
    """How many of the inputs are not factors."""
    basis: Basis
    nuisance: np.ndarray
    """(columns, rows): a constant, the time of day, and the slow lags' initial states."""
    scored: np.ndarray
    """The rows whose innovations count."""
    instruments: np.ndarray
    """The same as `inputs`, with an instrumental variable in place of each setpoint that needs one."""

    @cached_property
    def instrumented(self) -> np.ndarray:
        return np.flatnonzero((self.inputs != self.instruments).any(axis=0))

    @cached_property
    def switches(self) -> np.ndarray:
        """Which inputs have only two values, so that a square would add nothing."""
        return ((self.inputs == self.inputs.min(axis=0)) | (self.inputs == self.inputs.max(axis=0))).all(axis=0)

    @property
    def one(self) -> int:
        """The index that stands for 1 in a term."""
        return self.inputs.shape[1]


@dataclass(frozen=True)
class Equation:
    pairs: np.ndarray
    """(2, terms), as `products` takes them, with the lower index first."""
    term_means: np.ndarray
    features: np.ndarray
    """(2, features): each one's term and filter."""
    autoregression: np.ndarray
    posterior: Posterior
    """Over the features' weights, then those of the nuisance columns."""
    design_effect: float = 1.0

    @property
    def size(self) -> int:
        return self.features.shape[1]

    @property
    def weights(self) -> np.ndarray:
        return self.posterior.mean[: self.size]

    def setpoints_in(self, count: int) -> np.ndarray:
        """Which of the first `count` inputs are in any term."""
        return np.isin(range(count), self.pairs)

    def terms(self, inputs: np.ndarray) -> np.ndarray:
        """(terms, rows)"""
        return np.ascontiguousarray((products(inputs, self.pairs) - self.term_means).T)

    def response(self, known: Regressors, weights: np.ndarray | None = None) -> np.ndarray:
        """(rows,). The filters are linear, so terms are summed before they are filtered."""
        table = self.by_filter(self.weights if weights is None else weights, known.basis)
        used = np.flatnonzero(table.any(axis=1))
        filtered = np.empty((len(used), len(known.inputs)))
        known.basis.apply(table[used] @ self.terms(known.inputs), np.array([range(len(used)), used]), filtered)
        return filtered.sum(axis=0)

    def by_filter(self, weights: np.ndarray, basis: Basis) -> np.ndarray:
        """(..., features) to (..., filters, terms)."""
        table = np.zeros((*weights.shape[:-1], len(basis), self.pairs.shape[1]))
        table[..., self.features[1], self.features[0]] = weights[..., : self.size]
        return table

    def regression(self, known: Regressors, signal: np.ndarray) -> Regression:
        replaced = np.flatnonzero(np.isin(self.pairs[:, self.features[0]], known.instrumented).any(axis=0))
        count = self.size + len(known.nuisance)
        columns = np.empty((count + 1 + len(replaced), len(signal)), np.float32)
        known.basis.apply(whitened(self.terms(known.inputs), self.autoregression), self.features, columns)
        columns[self.size : count], columns[count] = known.nuisance, whitened(signal[None], self.autoregression)
        if len(replaced):
            terms = self.terms(known.instruments)
            terms = whitened(terms - terms.mean(axis=1, keepdims=True), self.autoregression)
            known.basis.apply(terms, self.features[:, replaced], columns[count + 1 :])
        return Regression(columns, replaced, known.scored)

    def keeping(self, features: np.ndarray) -> "Equation":
        """With only those features, and the terms that they use. The posterior is cut down, not found anew."""
        terms, renumbered = np.unique(self.features[0, features], return_inverse=True)
        kept, old = np.r_[features, self.size : len(self.posterior.mean)], self.posterior
        return replace(
            self,
            pairs=self.pairs[:, terms],
            term_means=self.term_means[terms],
            features=np.array([renumbered, self.features[1, features]]),
            posterior=Posterior(old.prior[kept], old.mean[kept], old.covariance[np.ix_(kept, kept)], old.noise),
        )
