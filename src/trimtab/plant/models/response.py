"""The step-response model: each input and its square act through their own lags."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from trimtab.learn.networks import STATIC
from trimtab.plant.dataset import Dataset
from trimtab.plant.models.causes import habits, reactions
from trimtab.plant.models.lags import Edges, block_edges, lagged
from trimtab.plant.models.moves import Moves
from trimtab.plant.models.noise import Whitener, past_of

MEMBERS = 16


def terms_of(inputs: Any) -> Any:
    """Products of inputs are left out: they fit transients, and then mislead about settled values."""
    return inputs.__array_namespace__().concat([inputs, inputs**2], axis=-1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ResponseModel:
    """Its members are draws from the posterior, in opposite pairs so that their mean is the posterior's."""

    weights: Any
    """(members, blocks, terms, outputs)"""
    offset: Any
    """(members, outputs)"""
    spread: Any
    edges: Edges = field(metadata=STATIC)

    def predict(self, inputs: Any) -> tuple[Any, Any]:
        """(..., rows, inputs) to the outputs' means and spreads, each (members, ..., rows - window + 1, outputs)."""
        xp, blocks = inputs.__array_namespace__(), lagged(terms_of(inputs), self.edges)
        mean = xp.moveaxis(xp.tensordot(blocks, self.weights, axes=((-2, -1), (1, 2))) + self.offset, -2, 0)
        return mean, xp.broadcast_to(self.spread, mean.shape)


@dataclass(frozen=True)
class ResponseFit:
    model: ResponseModel
    doubted: np.ndarray
    """The setpoints whose gradual moves were not trusted as experiments."""
    untrusted: np.ndarray
    """(setpoints, outputs): where an apparent effect may be only the operators' reaction to the output."""
    evidence: np.ndarray
    """For each output, the log of the marginal likelihood."""


def fit_response(data: Dataset, rng: np.random.Generator) -> ResponseFit:
    count, edges, moves = data.spec.input_count, block_edges(data.window), Moves.of(data)
    blocks = data.blocks(terms_of(data.inputs), edges)
    centre, outputs = blocks.mean(axis=0), data.outputs[data.ends]
    design = (blocks - centre).reshape(len(blocks), -1)
    straight = np.c_[blocks[..., :count].reshape(len(blocks), -1), np.ones(len(blocks), np.float32)]
    errors = outputs - straight @ np.linalg.lstsq(straight.T @ straight, straight.T @ outputs, rcond=1e-6)[0]
    share = moves.sudden_share
    # Where sudden moves are plenty, gradual ones are not needed, and are doubted even if no reaction shows.
    habit = reactions(data, moves.gradual, errors)
    doubted = habit.any(axis=1) | ((moves.counts >= 30) & (share > 0.5) & (share < 0.99))
    weights, evidence = np.zeros((MEMBERS, design.shape[1], outputs.shape[1]), np.float32), np.zeros(outputs.shape[1])
    kept = np.ones((outputs.shape[1], *blocks.shape[1:]), np.float32)
    for _ in range(2):  # the noise model and the weights each depend on the other
        for output, actual in enumerate(outputs.T):
            whiten = Whitener(data, errors[:, output])
            # Operators may also react to another output, whose noise may go with this one's.
            others = past_of(data, np.delete(errors, output, axis=1))[:, :3].reshape(len(actual), -1)
            x = np.c_[
                whiten(design) * kept[output].ravel(),
                habits(data, doubted, whiten),
                others,
                np.ones(len(actual), np.float32),
            ]
            mean, covariance, evidence[output] = _posterior(x, whiten(actual - actual.mean()), blocks.shape[1:], count)
            own = slice(design.shape[1])
            errors[:, output] = actual - actual.mean() - design @ (mean[own] * kept[output].ravel())
            draws = rng.multivariate_normal(
                np.zeros(design.shape[1]), covariance[own, own], MEMBERS // 2, method="eigh", check_valid="ignore"
            )
            weights[..., output] = (mean[own] + np.r_[draws, -draws]) * kept[output].ravel()
            # Sudden moves say little about curvature, so a doubted setpoint keeps its square only if that is plain.
            squares = count + np.flatnonzero(doubted)
            bends = weights[..., output].reshape(MEMBERS, *blocks.shape[1:]).sum(axis=1)[:, squares]
            kept[output][:, squares] = np.abs(bends.mean(axis=0)) > 4 * bends.std(axis=0)
    offset = outputs.mean(axis=0) - centre.ravel() @ weights
    spread = np.maximum((outputs - design @ weights.mean(axis=0)).std(axis=0), 1e-3)
    trusted_moves = moves.sudden + moves.gradual * ~doubted
    model = ResponseModel(weights.reshape(MEMBERS, *blocks.shape[1:], -1), offset, spread, edges)
    # Raising a dose whenever the emission runs high makes the dose seem to raise it, so only an effect the other way
    # is believed. A trace of a habit's reaction gets into sudden moves too, and the effect must stand well above that.
    slopes = model.weights.sum(axis=1)[:, : len(doubted)]
    slope, faint = slopes.mean(axis=0), np.abs(slopes.mean(axis=0)) < 5 * slopes.std(axis=0)
    untrusted = (reactions(data, trusted_moves, errors) * slope > 0) | ((habit * slope > 0) & faint)
    return ResponseFit(model, doubted, untrusted, evidence)


def _posterior(
    x: np.ndarray, y: np.ndarray, shape: tuple[int, ...], inputs: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Bayesian regression in which the data choose a prior size for each term and for each block (MacKay 1992).

    A term or an age that explains nothing shrinks to zero. Columns after the blocks of terms have a wide prior.
    """
    gram, projection, total = (x.T @ x).astype(float), (x.T @ y).astype(float), float(y @ y)
    size, noise = shape[0] * shape[1], total / len(y) + 1e-9
    of_block, of_term = np.ones((shape[0], 1)), np.where(np.arange(shape[1]) < inputs, 0.1, 0.003)[None]
    for step in range(16):
        prior = np.r_[(of_block * of_term).ravel() + 1e-10, np.full(len(gram) - size, 10.0)]
        root = np.sqrt(prior)
        scaled = gram * np.outer(root, root) / noise + np.eye(len(gram))
        covariance = np.linalg.inv(scaled) * np.outer(root, root)
        mean = covariance @ projection / noise
        determined = 1 - covariance.diagonal() / prior
        misfit = max(total - 2 * mean @ projection + mean @ gram @ mean, 0)
        evidence = -(len(y) * np.log(noise) + misfit / noise + mean**2 @ (1 / prior) + np.linalg.slogdet(scaled)[1]) / 2
        noise = misfit / max(len(y) - determined.sum(), 1) + 1e-6
        used, free = (mean**2 / prior)[:size].reshape(shape), determined[:size].reshape(shape)
        # The 0.5 is a weak hyperprior: it keeps a term that the log cannot judge from vanishing with false certainty.
        if step % 2:
            of_block = of_block * (used.sum(axis=1, keepdims=True) + 0.5) / (free.sum(axis=1, keepdims=True) + 0.5)
        else:
            of_term = of_term * (used.sum(axis=0, keepdims=True) + 0.5) / (free.sum(axis=0, keepdims=True) + 0.5)
    return mean, covariance, float(evidence)
