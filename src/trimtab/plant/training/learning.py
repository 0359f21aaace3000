"""Training from top to bottom: fit a model, test it, fit a policy, evaluate that, and decide.

Every choice is made on the earlier rows. The held-out rows only pass or fail the one model and the policy that result.
If the policy fails on a limit, a more cautious one is tested, which knows nothing of those rows either.
"""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.plant.evaluation.estimates import Evaluation, evaluate
from trimtab.plant.models.confounding import misleading_effects
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.identification import Identified, identify
from trimtab.plant.models.limits import allowed_risk
from trimtab.plant.models.outputs import Outputs
from trimtab.plant.models.uncertainty import Uncertain
from trimtab.plant.models.validation import Calibration, validate
from trimtab.plant.policies.policy import Policy
from trimtab.plant.policies.problem import NOTABLE_EFFECT, ControlProblem
from trimtab.plant.training.methods import Candidate, Method
from trimtab.search.budget import Budget, log

NO_TIME = "The time limit ended before advice could be learned and tested. Give a longer --time-limit."
_LIMIT_CONFIRMED = 1.64
"""In standard errors, for an effect on a limit. The simulation allows for what uncertainty remains."""


@dataclass(frozen=True)
class Tested:
    """A model that was fitted on the earlier rows, and what the held-out rows say of it."""

    fitted: ControlProblem
    """Over the earlier rows."""
    corrected: ControlProblem
    """Over all rows, with the effects as the held-out rows show them."""
    calibrations: list[Calibration]
    misleading: np.ndarray
    """(setpoints, signals): where an apparent effect may be only the operators' reaction."""
    unproved: np.ndarray
    """Which setpoints have no effect that can be relied on."""

    @property
    def understated_by(self) -> float:
        """The least factor by which the held-out rows show the effects on the objective to be larger than fitted."""
        found = [self.calibrations[signal] for signal in self.fitted.signals_of(0)]
        return max(min((each.slope - 2 * each.error for each in found), default=1), 1)

    @property
    def held(self) -> list[str]:
        return [
            name
            for name, step in zip(self.fitted.data.spec.actions, self.fitted.constraints.step, strict=True)
            if not step
        ]


@dataclass(frozen=True)
class Learned:
    reason: str
    tested: Tested | None = None
    candidate: Candidate | None = None
    evaluation: Evaluation | None = None
    gains: bool = False


def learn(
    data: Dataset, outputs: Outputs, method: Method, seed: int, budget: Budget, start: Policy | None = None
) -> Learned:
    for_networks, for_draws, for_policy = np.random.default_rng(seed).spawn(3)
    tested = None
    try:
        log.info(f"Fitting a model to {data.split:,} rows, and holding out the newest {len(data) - data.split:,}")
        model = identify(data.rows(0, data.split), outputs, budget)
        if model.active.any():
            model = method.model(model, len(outputs.measured), for_networks, budget)
        tested = _test(model, data, outputs, for_draws, budget)
        if obstacle := _obstacle(tested):
            return Learned(obstacle, tested)

        log.info("Learning a policy")
        for candidate in method.candidates(tested.fitted, for_policy, budget.share(0.8), start):
            log.info("Evaluating it on the held-out rows")
            evaluation = evaluate(tested.corrected, candidate.policy, budget, data.split)
            evaluation = evaluation.capped(candidate.in_training, tested.understated_by)
            if evaluation.keeps(tested.corrected.limits):
                break
    except TimeoutError:
        return Learned(NO_TIME, tested)
    if not evaluation.keeps(tested.corrected.limits):
        return Learned("The advice did not keep the limits on held-out time.", tested, candidate, evaluation)
    if evaluation.interval[0] <= 0:
        return Learned("The advice's gain on held-out time was not surely above zero.", tested, candidate, evaluation)
    return Learned(
        "The advice kept the limits and surely gained on held-out time.", tested, candidate, evaluation, True
    )


def _test(model: Identified, data: Dataset, outputs: Outputs, rng: np.random.Generator, budget: Budget) -> Tested:
    earlier, limits, signals = data.rows(0, data.split), allowed_risk(data), model.dynamics.signals
    plant = Uncertain.of(model.dynamics, [fit.equation for fit in model.fits], model.basis, rng)
    disturbances = np.array([fit.disturbance for fit in model.fits])
    gains = plant.linear_gains(len(data.spec.actions))
    misleading = misleading_effects(model.habits, earlier, model.dynamics.inputs(earlier.values), disturbances, gains)
    at_stake = [0, *(limit.output for limit in limits if limit.operators_rate)]
    doubted = misleading[:, [s for output in at_stake for s in outputs.signals_of(output, signals)]].any(axis=1)
    unproved = ~model.active | doubted
    fitted = ControlProblem.of(plant, earlier, outputs, unproved, limits)
    validated = validate(model, data, len(outputs.measured), rng, budget)
    return Tested(
        fitted, replace(fitted, plant=validated.plant, data=data), validated.calibrations, misleading, unproved
    )


def _obstacle(tested: Tested) -> str | None:
    """Why no policy can be shown to gain, whatever it does."""
    problem, spec = tested.fitted, tested.fitted.data.spec

    def calibrations(output: int) -> list[Calibration]:
        return [tested.calibrations[signal] for signal in problem.signals_of(output)]

    def computed_from_setpoints(output: int) -> bool:
        return min(problem.outputs.sources[output], default=problem.setpoints) < problem.setpoints

    if not computed_from_setpoints(0) and not any(found.confirmed for found in calibrations(0)):
        return f"On held-out time, the setpoints were not seen to change {spec.objective} as any model predicted."
    if tested.unproved.all():
        return "The operators' moves react to the outcome in a way that would look just like their effect."
    for limit in problem.limits[: len(spec.limits)]:
        matters = limit.operators_rate and problem.effect_sizes[limit.output] > NOTABLE_EFFECT
        seen = any(found.slope > _LIMIT_CONFIRMED * found.error for found in calibrations(limit.output))
        if matters and not seen and not computed_from_setpoints(limit.output):
            return (
                f"The log cannot tell how the setpoints affect {limit.name}, "
                "so advice could not be shown to keep its limit."
            )
    return None
