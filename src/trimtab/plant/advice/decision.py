"""From an outlook to the next setpoints: the policy's proposal, the guard, the constraints, and the reasons."""

from dataclasses import dataclass

import numpy as np

from trimtab.plant.advice import guard
from trimtab.plant.advice.outlook import Outlook, heading_of
from trimtab.plant.advice.reasons import Purpose, purposes
from trimtab.plant.models.limits import ScaledLimit, scaled_limits
from trimtab.plant.policies.constraints import Constraints
from trimtab.plant.policies.policy import first_proposal
from trimtab.plant.stored import PlantModel


@dataclass(frozen=True)
class Decision:
    setpoints: np.ndarray
    """In the spec's units."""
    heading: np.ndarray
    """Scaled, as is the `path`."""
    path: np.ndarray
    purposes: list[Purpose]
    required: np.ndarray
    """Which setpoints are outside what the spec allows or the log supports."""


@dataclass(frozen=True)
class Decider:
    model: PlantModel
    limits: list[ScaledLimit]
    scaled: Constraints
    exact: Constraints
    """In the spec's units and in double precision, for the rows until the next advice."""

    @staticmethod
    def of(model: PlantModel) -> "Decider":
        spec, profile = model.about.spec, model.about.profile
        exact, scaled = (Constraints.of(spec, profile, model.about.held, scaled) for scaled in (False, True))
        return Decider(model, scaled_limits(spec, profile), scaled, exact.paced(spec.pace))

    def decide(self, outlook: Outlook, row: np.ndarray, time_of_day: np.ndarray, leading_back: bool) -> Decision:
        """`row` is the newest, in the spec's units."""
        policy, about, now = self.model.policy, self.model.about, row[: len(outlook.now)]
        planner = policy.planner(outlook.rows[None, -policy.window :], time_of_day)
        proposed, bounds = first_proposal(planner, 1)[0], self.scaled.bounds(outlook.rows[-1])
        proposed = np.where(np.isfinite(proposed), proposed, outlook.now)
        target = self.scaled.allowed(proposed, *bounds)
        if leading_back:
            usual = self.scaled.allowed(outlook.usual, *bounds)
            target = proposed = guard.fallback(outlook, self.limits, target, usual)
        # A proposal is in single precision, which must not pass for a move.
        exact = np.where(proposed == outlook.now, now, about.profile.unscaled(proposed))
        advised = self.exact.move(row, exact, policy.stepwise and not leading_back)

        first = np.where(advised == now, outlook.now, about.profile.scaled(advised))
        if not leading_back and (policy.stepwise or policy.cycles or about.stores):
            path = outlook.plan(planner, first, self.scaled, about.spec.pace)
        else:
            path = outlook.ramp(np.where(advised == now, outlook.now, target), self.scaled)
        heading = heading_of(outlook.now, np.concatenate([first[None], path[about.spec.pace :]]))
        required = (self.exact.allowed(now, *self.exact.bounds(row)) != now) | ~self.exact.grid.holds(now)
        while True:
            found = purposes(outlook, self.limits, heading, np.flatnonzero(advised != now))
            harmful = [purpose.setpoint for purpose in found if purpose.harmful and not required[purpose.setpoint]]
            # A move that a constraint ties to another is not judged by itself.
            harmful = [place for place in harmful if not self.exact.relations.weights[:, place].any()]
            if leading_back or not (harmful and policy.drops_harmful_moves):
                return Decision(advised, heading, path, found, required)
            advised[harmful] = now[harmful]
            heading[harmful] = path[:, harmful] = outlook.now[harmful]
