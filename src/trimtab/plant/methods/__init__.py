"""The ways to learn a policy from a prepared log."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    title: str
    steered: bool = True
    """Whether it is optimised through the model of its own name. Otherwise it learns from the log's transitions."""
    refits: bool = True
    """Whether it gains from training on with the held-out rows."""
    retreat: float = 1.0
    """The share of a trial's shortfall by which a limit is moved in for the next try."""


METHODS = {
    "response": Method("A schedule from a step-response model"),
    "ensemble": Method("A policy optimised through an ensemble of networks"),
    # Training on restarts BCQ's multiplier, and loses more than extra rows bring. BCQ keeps a rate past a moved limit,
    # not a distance from it, and so falls back further than it is told.
    "bcq": Method("Constrained BCQ", steered=False, refits=False, retreat=0.5),
}
"""Quickest first, so that a short time limit still leaves a candidate."""
