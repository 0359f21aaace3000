"""What more of each setpoint does to each output, once settled and with all else at its mean."""

import numpy as np

from trimtab.plant.results import Direction, Effect
from trimtab.plant.stored import Effects
from trimtab.plant.training.learning import Tested

_CURVE_POINTS, _STORED_DRAWS = 15, 64
_JUST_SHOWN = 2
"""In standard errors."""


def settled_effects(tested: Tested) -> list[Effect]:
    problem, found = tested.corrected, []
    dynamics, spec, profile = problem.dynamics, problem.data.spec, problem.data.profile
    level, feeds = dynamics.signals(problem.data.values).mean(axis=0), problem.plant.stores(problem.setpoints)
    store_gains = problem.plant.linear_gains(problem.setpoints).mean(axis=0) * feeds
    for place, setpoint in enumerate(spec.actions):
        inputs = np.zeros((_CURVE_POINTS + 1, dynamics.one), np.float32)
        low, high = np.quantile(problem.data.setpoints[:, place], [0.02, 0.98])
        inputs[1:, place] = np.linspace(low, high, _CURVE_POINTS)
        networks, draws = dynamics.settled_networks(inputs)[0], np.arange(len(problem.settled_gains))
        signals = dynamics.terms(inputs) @ problem.settled_gains + networks[draws % len(networks)]
        curves = problem.outputs_of(inputs[1:], level + signals[:, 1:] - signals[:, :1])
        values = profile.centre[place] + profile.spread[place] * inputs[1:, place].astype(float)
        for output, (name, column) in enumerate(zip(spec.outputs, spec.output_places, strict=True)):
            sources = problem.signals_of(output)
            confirmed = place in problem.outputs.sources[output] or any(
                tested.calibrations[s].confirmed for s in sources
            )
            direction: Direction = "cannot_tell"
            curve = []
            if confirmed and (filling := store_gains[place, sources].sum()):  # a store does not settle, so has no curve
                direction = "raises" if filling > 0 else "lowers"
            elif confirmed and not tested.misleading[place, sources].any():
                own = profile.centre[column] + profile.spread[column] * curves[..., output].astype(float)
                mean, error = own.mean(axis=0), 2 * (own - own.mean(axis=1, keepdims=True)).std(axis=0)
                direction, curve = (
                    _direction(own, profile.spread[column]),
                    np.c_[values, mean - error, mean, mean + error].tolist(),
                )
            if name != setpoint:
                found.append(Effect(setpoint=setpoint, output=name, direction=direction, curve=curve))
    return found


def stored_effects(tested: Tested) -> Effects:
    """What `whatif` needs: the model as the whole log shows it, and how far it may be off."""
    problem = tested.corrected
    dynamics, gains = problem.dynamics, problem.settled_gains[:_STORED_DRAWS]
    modelled = np.array(
        [(dynamics.pairs == place).any(axis=0) @ gains.std(axis=0) > 0 for place in range(problem.setpoints)]
    )
    errors = dynamics.signals(problem.data.values) - dynamics.response(problem.inputs)
    # An effect that was not found could still be as large as the log would only just have shown.
    changes = [np.diff(each[:: dynamics.window // 2], axis=0) for each in (problem.data.setpoints, errors)]
    unseen = _JUST_SHOWN * changes[1].std(axis=0) / np.linalg.norm(changes[0], axis=0).clip(1)[:, None]
    confirmed = np.zeros(len(dynamics.signals), bool)
    confirmed[: len(tested.calibrations)] = [each.confirmed for each in tested.calibrations]
    return Effects(
        dynamics,
        (gains - problem.settled_gains.mean(axis=0)).astype(np.float32),
        (unseen * ~modelled).astype(np.float32),
        tested.misleading | (modelled & ~confirmed),
    )


def _direction(curves: np.ndarray, spread: float) -> Direction:
    """`curves` is (draws, points). A rise or a fall counts if the draws agree on it, and it is not tiny."""
    changes = curves[:, None, :] - curves[:, :, None]
    sure = np.triu(np.abs(changes.mean(axis=0)) > 3 * changes.std(axis=0) + 0.05 * spread)
    rises, falls = (sure & (changes.mean(axis=0) > 0)).any(), (sure & (changes.mean(axis=0) < 0)).any()
    return "mixed" if rises and falls else "raises" if rises else "lowers" if falls else "cannot_tell"
