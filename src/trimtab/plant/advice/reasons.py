"""What each move is for."""

from dataclasses import dataclass

import numpy as np

from trimtab.plant.advice.outlook import Outlook
from trimtab.plant.models.limits import ScaledLimit

_NEGLIGIBLE = 1e-3
"""In a column's standard deviations."""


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

    def sentence(self, name: str, heading: float, objective: str, otherwise: str) -> str:
        """`otherwise` is the reason for a move that is harmful by itself."""
        if not self.change and not self.benefits:
            return f"Taking {name} towards {heading:.4g} keeps it at the operators' usual setting for these conditions."
        effect = f"{'lowers' if self.change < 0 else 'raises'} {objective} by {abs(self.change):.3g}"
        effects = [effect, otherwise] if self.harmful else [effect, *self.benefits]
        return f"Taking {name} towards {heading:.4g} {', and '.join(effects)}."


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
                own.append(f"cuts the risk on {limit.name} from {risks[case]:.0f}% to {risks[0]:.0f}%")
            elif costly[case - 1] and excess[case] - excess[0] > _NEGLIGIBLE:
                own.append(f"cuts the risk on {limit.name} by taking it from {values[case]:.4g} to {values[0]:.4g}")
    found = [
        Purpose(place, change, own, harms and not own)
        for place, change, own, harms in zip(moving.tolist(), changes.tolist(), benefits, costly, strict=True)
    ]
    return sorted(found, key=lambda purpose: spec.sign * purpose.change)


def _for_stores(outlook: Outlook, setpoint: int, raised: bool) -> list[str]:
    model, found = outlook.model, []
    for signal, gain in zip(model.about.stores, model.store_gains[setpoint], strict=True):
        column = model.dynamics.signals.columns[signal]
        name = model.about.spec.names[column] if column >= 0 else "a store"
        if gain:
            found.append(f"cuts the risk that {name} runs {'low' if (gain > 0) == raised else 'high'} later")
    return found
