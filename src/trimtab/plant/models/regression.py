"""Bayesian linear regression in which the data choose the prior: automatic relevance determination (MacKay 1992)."""

from dataclasses import dataclass, replace

import numpy as np

_LEAST_NOISE = 1e-6
"""A column that is computed from others has no noise, and would make the equations singular."""
_CHUNK = 8_192


def gram_of(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The inner products of `columns`, (columns, rows), over the flagged `rows`, summed in double precision."""
    gram = np.zeros((len(columns), len(columns)))
    for first in range(0, len(rows), _CHUNK):
        if (kept := rows[first : first + _CHUNK]).any():
            part = np.multiply(columns[:, first : first + _CHUNK], kept, dtype=float)
            gram += part @ part.T
    return gram


def least_squares(design: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(targets, design's columns), over the flagged `rows`. Both arguments are (columns, rows)."""
    gram, count = gram_of(np.concatenate([design, targets], dtype=np.float32), rows), len(design)
    inner = gram[:count, :count] + np.diag(1e-7 * gram.diagonal()[:count] + 1e-9)
    return np.linalg.solve(inner, gram[:count, count:]).T.astype(design.dtype)


def residuals_of(design: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """What `least_squares` leaves of `targets`, and 0 outside the flagged `rows`."""
    return (targets - least_squares(design, targets, rows) @ design) * rows


@dataclass(frozen=True)
class Moments:
    """The sufficient statistics of a regression of y on X."""

    gram: np.ndarray
    """Of the columns of X, and then y."""
    projected: np.ndarray
    """The same, after projection on the instruments for two-stage least squares. Without any, it is `gram`."""
    rows: int
    design_effect: float = 1.0
    """How many rows are worth one that is independent."""

    def taking(self, columns: np.ndarray) -> "Moments":
        kept = np.ix_(*[np.r_[columns, -1]] * 2)
        return Moments(self.gram[kept], self.projected[kept], self.rows, self.design_effect)

    def squared_error(self, weights: np.ndarray) -> float:
        signed = np.r_[weights, -1]
        return max(float(signed @ self.gram @ signed), 0)


@dataclass(frozen=True)
class Regression:
    columns: np.ndarray
    """(columns, rows): X, then y, then an instrument for each of the `replaced` columns of X."""
    replaced: np.ndarray
    scored: np.ndarray

    @property
    def count(self) -> int:
        return len(self.columns) - len(self.replaced) - 1

    def moments(self) -> Moments:
        whole, own = gram_of(self.columns, self.scored), slice(self.count + 1)
        if not len(self.replaced):
            return Moments(whole, whole, int(self.scored.sum()))
        exogenous = np.delete(np.arange(len(whole)), [*self.replaced, self.count])
        scale = 1 / np.sqrt(whole.diagonal()[exogenous] + 1e-12)
        cross = whole[exogenous, own] * scale[:, None]
        inner = whole[np.ix_(exogenous, exogenous)] * np.outer(scale, scale) + 1e-9 * np.eye(len(scale))
        return Moments(whole[own, own], cross.T @ np.linalg.solve(inner, cross), int(self.scored.sum()))

    def errors(self, weights: np.ndarray) -> np.ndarray:
        return (self.columns[self.count] - weights.astype(np.float32) @ self.columns[: self.count]) * self.scored

    def design_effect(self, errors: np.ndarray, columns: np.ndarray, block: int = 32) -> float:
        """How many times larger the sandwich variance of these columns' weights is than if errors were independent."""
        sources = np.arange(self.count)
        sources[self.replaced] = self.count + 1 + np.arange(len(self.replaced))
        ratios = [1.0]
        for column in (self.columns[source] * self.scored for source in sources[columns[:: len(columns) // 40 + 1]]):
            sums = np.add.reduceat(column * errors, np.arange(0, len(errors), block))
            ratios.append(sums @ sums * self.scored.sum() / ((column @ column) * (errors @ errors) + 1e-20))
        return max(float(np.mean(ratios)), 1)


@dataclass(frozen=True)
class Posterior:
    prior: np.ndarray
    """Each weight's prior variance."""
    mean: np.ndarray
    covariance: np.ndarray
    noise: float
    """The error variance that goes with `mean`."""

    @staticmethod
    def of(moments: Moments, prior: np.ndarray, noise: float) -> "Posterior":
        scale = np.outer(np.sqrt(prior), np.sqrt(prior))
        noise *= moments.design_effect
        covariance = np.linalg.inv(moments.projected[:-1, :-1] * scale / noise + np.eye(len(prior))) * scale
        mean = covariance @ moments.projected[:-1, -1] / noise
        freedom = max(moments.rows - (1 - covariance.diagonal() / prior).sum(), 1)
        return Posterior(prior, mean, covariance, moments.squared_error(mean) / freedom + _LEAST_NOISE)

    def log_bayes_factor(self, group: np.ndarray) -> float:
        """For a group of weights, against their all being zero: the Savage-Dickey ratio."""
        scale = np.sqrt(self.prior[group])
        variances, axes = np.linalg.eigh(self.covariance[np.ix_(group, group)] / np.outer(scale, scale))
        variances = np.maximum(variances, 1e-14)
        return float(((self.mean[group] / scale @ axes) ** 2 / variances + np.log(variances)).sum() / 2)


def learn_prior(moments: Moments, start: Posterior, groupings: list[np.ndarray], steps: int) -> Posterior:
    """Each grouping labels the first weights, and the weights of one label share a factor of their prior variance.

    The other weights keep their prior.
    """
    posterior, count = start, len(groupings[0])
    for step in range(steps):
        prior, labels = posterior.prior.copy(), groupings[step % len(groupings)]
        used = np.bincount(labels, (posterior.mean**2 / prior)[:count])
        determined = np.bincount(labels, (1 - posterior.covariance.diagonal() / prior)[:count].clip(0))
        # The 0.1 is a weak hyperprior: it keeps a term that the log cannot judge from vanishing with false certainty.
        prior[:count] *= ((used + 0.1) / (determined + 0.1)).clip(0.01, 100)[labels]
        posterior = Posterior.of(moments, prior, posterior.noise)
    return posterior


def backward_elimination(posterior: Posterior, groups: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """Which of the first weights remain once each group whose log Bayes factor is under `needed` is set to zero.

    The weakest goes first, and the rest are judged without it. Otherwise two that say the same would both go.
    """
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    margins, kept = [posterior.log_bayes_factor(own) - needed[own[0]] for own in members], np.ones(len(groups), bool)
    working = replace(posterior, mean=posterior.mean.copy(), covariance=posterior.covariance.copy())
    for margin, own in sorted(zip(margins, members, strict=True), key=lambda each: each[0]):
        if margin < 0 and working.log_bayes_factor(own) < needed[own[0]]:
            kept[own], cross = False, working.covariance[own]
            gain = np.linalg.solve(cross[:, own] + np.diag(1e-9 * posterior.prior[own]), cross)
            working.mean[:] -= working.mean[own] @ gain
            working.covariance[:] -= cross.T @ gain
    return kept


def standard_scores(products: np.ndarray, blocks: int = 64) -> np.ndarray:
    """How many standard errors the means of `products`, (rows, ...), are from 0, allowing for serial correlation."""
    sums = np.add.reduceat(products, np.linspace(0, len(products), min(blocks, len(products)), False, dtype=int))
    return sums.sum(axis=0) / np.sqrt((sums**2).sum(axis=0) + 1e-20)
