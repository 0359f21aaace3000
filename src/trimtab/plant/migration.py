"""Version 1 of the plant model format, as today's classes. Its models and policies are special cases of them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from trimtab.learn.networks import MLP
from trimtab.learn.packing import unpack
from trimtab.plant.models.dynamics import Dynamics, Ensemble
from trimtab.plant.models.filters import Edges, averaging_matrix
from trimtab.plant.models.signals import Inputs, Signals
from trimtab.plant.policies.feedback import FeedbackPolicy, Support
from trimtab.plant.policies.policy import Policy
from trimtab.plant.spec import Spec


def from_version_1(
    parts: Any, arrays: Mapping[str, np.ndarray], spec: Spec, unchanged: Mapping[str, Callable[..., Any]]
) -> tuple[Policy, Dynamics, np.ndarray, np.ndarray]:
    """The fields of a `PlantModel` after its description."""
    count, setpoints = spec.input_count, len(spec.actions)
    inputs = Inputs(np.arange(count), np.full(count, -1), np.zeros(count, np.float32))
    signals = Signals.plain(spec.output_places, len(spec.names))

    def response(weights: np.ndarray, offset: np.ndarray, spread: np.ndarray, edges: Edges) -> Dynamics:
        """Its terms were the inputs and then their squares, and its members were draws about their mean."""
        return replace(
            Dynamics.without_effects(inputs, signals, edges),
            pairs=np.array([[*range(count)] * 2, [count] * count + [*range(count)]]),
            term_means=np.zeros(2 * count, np.float32),
            fast=weights.mean(axis=0),
            slow=np.zeros((0, 2 * count, len(signals)), np.float32),
            offset=offset.mean(axis=0),
            deviation=spread,
        )

    def ensemble(members: tuple[MLP, ...], edges: Edges) -> Dynamics:
        networks = Ensemble(members, edges, np.ones(len(signals), bool))
        return replace(Dynamics.without_effects(inputs, signals, (0, edges[-1])), ensemble=networks)

    def policy(
        network: MLP, model: Dynamics, usual: np.ndarray, reach: np.ndarray, watched: Any, memory: int
    ) -> Policy:
        """It saw the newest disturbances, and the limits' mean residuals over four rows."""
        return FeedbackPolicy(
            network,
            model,
            Support(usual, reach, np.outer([-np.inf, np.inf], np.ones(setpoints))),
            disturbance_filters=averaging_matrix((0, 1), 1),
            residual_filters=averaging_matrix((0, 4), 4),
            residual_scales=np.eye(len(signals), dtype=np.float32)[:, [output for output, _ in watched]],
            memory=memory,
            harmonics=0,
            drops_harmful_moves=False,
            saturation=np.inf,
        )

    older = {
        "ResponseModel": response,
        "Ensemble": ensemble,
        "SteeredPolicy": policy,
        "World": lambda model, **_: model,
    }
    migrated, dynamics = unpack(parts, arrays, {**unchanged, **older})  # type: ignore[dict-item]
    at_means = np.zeros((1 + count - setpoints, setpoints), np.float32)
    usual = migrated.support.usual if isinstance(migrated, FeedbackPolicy) else at_means
    return migrated, dynamics, usual, np.zeros((0, len(signals)), bool)
