"""What each move is for."""

from dataclasses import dataclass

import numpy as np

from trimtab.files.errors import some_of
from trimtab.files.settings import spell_duration
from trimtab.plant.advice.outlook import Outlook
from trimtab.plant.models.limits import ScaledLimit
from trimtab.plant.policies.constraints import Constraints
from trimtab.plant.spec import Spec

_NEGLIGIBLE = 1e-3
"""In a column's standard deviations."""
_PROBE, _NOTABLE_RISK = 0.5, 0.01
"""A limit holds a setpoint back if this many standard deviations more would add this much to its risk."""
_RECENT_ROWS, _NOTABLE_CHANGE = 8, 0.3


@dataclass(frozen=True)
class Purpose:
    """What taking one setpoint to its heading brings once settled, with the others at theirs."""

    setpoint: int
    change: float
    """In the objective's units."""
    benefits: list[str]
    """For the limits and the stores."""
    harmful: bool
    """Whether the objective suffers, with no such benefit."""

    def sentence(self, spec: Spec, heading: float, otherwise: str) -> str:
        """`otherwise` is the reason for a move that is harmful by itself."""
        name, objective = spec.names[self.setpoint], spec.objective
        taking = f"Taking {spec.label(name)} towards {spec.quantity(name, heading)}"
        if not self.change and not self.benefits:
            return f"{taking} keeps it at the operators' usual setting for these conditions."
        size = spec.quantity(objective, abs(self.change), 3)
        effect = f"{'lowers' if self.change < 0 else 'raises'} {spec.label(objective)} by {size}"
        return f"{taking} {', and '.join([effect, otherwise] if self.harmful else [effect, *self.benefits])}."


def purposes(outlook: Outlook, limits: list[ScaledLimit], heading: np.ndarray, moving: np.ndarray) -> list[Purpose]:
    """For each of the `moving` setpoints, the best for the objective first."""
    if not len(moving):
        return []
    spec, profile = outlook.model.about.spec, outlook.model.about.profile
    without = np.where(np.eye(len(heading), dtype=bool)[moving], outlook.now, heading)
    expected, places = outlook.settled(np.concatenate([heading[None], without])), spec.output_places
    changes = profile.spread[places[0]] * (expected.outputs[0, 0] - expected.outputs[1:, 0])
    costly = (spec.sign * changes > 0).tolist()
    benefits = [_for_stores(outlook, place, heading[place] > outlook.now[place]) for place in moving]
    for limit in limits:
        risks, excess = 100 * outlook.risk(limit, expected), limit.excess(expected.outputs[:, None])[:, 0]
        values = (
            profile.centre[place := places[limit.output]] + profile.spread[place] * expected.outputs[:, limit.output]
        )
        for case, own in enumerate(benefits, 1):
            if risks[case] - risks[0] > 1:
                own.append(f"cuts the risk on {spec.label(limit.name)} from {risks[case]:.0f}% to {risks[0]:.0f}%")
            elif costly[case - 1] and excess[case] - excess[0] > _NEGLIGIBLE:
                own.append(
                    f"cuts the risk on {spec.label(limit.name)} by taking it from {values[case]:.4g} to {values[0]:.4g}"
                )
    found = [
        Purpose(place, change, own, harms and not own)
        for place, change, own, harms in zip(moving.tolist(), changes.tolist(), benefits, costly, strict=True)
    ]
    return sorted(found, key=lambda purpose: spec.sign * purpose.change)


def held_back(outlook: Outlook, limits: list[ScaledLimit], heading: np.ndarray, constraints: Constraints) -> list[str]:
    """For each limit, the setpoints that would gain by going further, were it not for that limit."""
    spec, movable = outlook.model.about.spec, np.flatnonzero(constraints.step)
    if not (limits and len(movable)):
        return []
    probes = _PROBE * np.eye(len(heading), dtype=np.float32)[movable]
    expected = outlook.settled(heading + np.concatenate([0 * probes[:1], probes, -probes]))
    gains, found = spec.sign * (expected.outputs[1:, 0] - expected.outputs[0, 0]) < -_NEGLIGIBLE, []
    for limit in limits:
        risks = outlook.risk(limit, expected)
        if len(cases := np.flatnonzero(gains & (risks[1:] - risks[0] > _NOTABLE_RISK))):
            moves = [
                f"{spec.label(spec.names[movable[case % len(movable)]])} {'higher' if case < len(movable) else 'lower'}"
                for case in cases
            ]
            found.append(f"The limit on {spec.label(limit.name)} stops advice from taking {some_of(moves)}.")
    return found


def recent_changes(outlook: Outlook) -> list[str]:
    """The disturbance that has just moved most, if any has moved much."""
    spec, profile = outlook.model.about.spec, outlook.model.about.profile
    before, now = outlook.rows[[-1 - _RECENT_ROWS, -1], : spec.input_count]
    changes = np.abs(now - before) * (np.arange(len(now)) >= len(outlook.now))
    if changes[place := int(changes.argmax())] < _NOTABLE_CHANGE:
        return []
    name = spec.names[place]
    if labels := spec.categories(name):
        return [f"{spec.label(name)} has just changed to {labels[round(now[place])]}."]
    start, end = (spec.quantity(name, profile.unscaled(row)[place]) for row in (before, now))
    return [
        f"{spec.label(name)} has gone from {start} to {end} in the last {spell_duration(_RECENT_ROWS * spec.period)}."
    ]


def _for_stores(outlook: Outlook, setpoint: int, raised: bool) -> list[str]:
    model, found = outlook.model, []
    for signal, gain in zip(model.about.stores, model.store_gains[setpoint], strict=True):
        column = model.dynamics.signals.columns[signal]
        name = model.about.spec.label(model.about.spec.names[column]) if column >= 0 else "a store"
        if gain:
            found.append(f"cuts the risk that {name} runs {'low' if (gain > 0) == raised else 'high'} later")
    return found
