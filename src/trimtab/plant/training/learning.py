"""Training from top to bottom: fit a model, test it, fit a policy, evaluate that, and decide.

Every choice is made on the earlier rows. The held-out rows only pass or fail the one model and the policy that result.
If the policy fails on a limit, a more cautious one is tested, which knows nothing of those rows either.
"""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.plant.evaluation.estimates import Evaluation, evaluate
from trimtab.plant.models.confounding import misleading_effects
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.identification import identify
from trimtab.plant.models.limits import allowed_risk
from trimtab.plant.models.outputs import Outputs
from trimtab.plant.models.signs import CONTRADICTED, KnownSign, known_signs, with_signs
from trimtab.plant.models.uncertainty import Uncertain
from trimtab.plant.models.validation import CONFIRMED, Calibration, validate
from trimtab.plant.policies.policy import Policy
from trimtab.plant.policies.problem import NOTABLE_EFFECT, ControlProblem
from trimtab.plant.results import Verdict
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
    contradicted: list[KnownSign]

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
    verdict: Verdict = "no_gain_shown"

    @property
    def advises(self) -> bool:
        return self.verdict != "no_gain_shown"


def learn(
    data: Dataset, outputs: Outputs, method: Method, seed: int, budget: Budget, start: Policy | None = None
) -> Learned:
    rng, tested = np.random.default_rng(seed), None
    try:
        tested = tested_model(data, outputs, method, rng, budget)
        if obstacle := _obstacle(tested):
            return Learned(obstacle, tested)

        log.info("Learning a policy")
        for candidate in method.candidates(tested.fitted, rng.spawn(1)[0], budget.share(0.8), start):
            log.info("Evaluating it on the held-out rows")
            evaluation = evaluate(tested.corrected, candidate.policy, budget, data.split)
            evaluation = evaluation.capped(candidate.in_training, tested.understated_by)
            if evaluation.keeps(tested.corrected.limits):
                break
    except TimeoutError:
        return Learned(NO_TIME, tested)
    verdict: Verdict = "no_gain_shown"
    if not evaluation.keeps(tested.corrected.limits):
        reason = "The advice did not keep the limits on held-out time."
    elif evaluation.interval[0] > 0 and _confirmed(tested, 0):
        verdict, reason = "gain", "The advice kept the limits and surely gained on held-out time."
    elif unkept := _unkept_rates(tested):
        verdict, reason = (
            "keeps_limits",
            f"The advice kept the rate for {', '.join(unkept)}, which the operators did not.",
        )
    else:
        reason = "The advice's gain on held-out time was not surely above zero."
    return Learned(reason, tested, candidate, evaluation, verdict)


def tested_model(data: Dataset, outputs: Outputs, method: Method, rng: np.random.Generator, budget: Budget) -> Tested:
    """Raises TimeoutError."""
    log.info(f"Fitting a model to {data.split:,} rows, and holding out the newest {len(data) - data.split:,}")
    (for_networks, rng), signs = rng.spawn(2), known_signs(data.spec, outputs.measured)
    model = identify(earlier := data.rows(0, data.split), outputs, budget)
    if model.active.any() and not signs:  # networks could not be held to a sign
        model = method.model(model, len(outputs.measured), for_networks, budget)
    limits, signals, equations = allowed_risk(data), model.dynamics.signals, [fit.equation for fit in model.fits]
    plant = Uncertain.of(model.dynamics, with_signs(equations, signs, model.known.inputs), model.basis, rng)
    disturbances = np.array([fit.disturbance for fit in model.fits])
    gains = plant.linear_gains(len(data.spec.actions))
    misleading = misleading_effects(model.habits, earlier, model.dynamics.inputs(earlier.values), disturbances, gains)
    at_stake = [0, *(limit.output for limit in limits if limit.operators_rate)]
    doubted = misleading[:, [s for output in at_stake for s in outputs.signals_of(output, signals)]].any(axis=1)
    unproved = ~model.active | doubted
    # A known effect that the log does not show has no known size, and would be taken for none.
    unproved[[sign.setpoint for sign in signs if sign.score(equations[sign.signal], model.known.inputs) <= 0]] = True
    fitted = ControlProblem.of(plant, earlier, outputs, unproved, limits)
    validated = validate(model, data, len(outputs.measured), signs, rng, budget)
    contradicted = [sign for sign, score in zip(signs, validated.sign_scores, strict=True) if score < -CONTRADICTED]
    corrected = replace(fitted, plant=validated.plant, data=data)
    return Tested(fitted, corrected, validated.calibrations, misleading, unproved, contradicted)


def _confirmed(tested: Tested, output: int, errors: float = CONFIRMED) -> bool:
    """Whether the setpoints' effect on an output came true on held-out time, or needs no model."""
    problem = tested.fitted
    computed = min(problem.outputs.sources[output], default=problem.setpoints) < problem.setpoints
    found = [tested.calibrations[signal] for signal in problem.signals_of(output)]
    return computed or any(each.slope > errors * each.error for each in found)


def _unkept_rates(tested: Tested) -> list[str]:
    """The limits whose stated rate the operators did not keep, and that the setpoints are seen to affect."""
    return [
        limit.name
        for limit in tested.fitted.limits[: len(tested.fitted.data.spec.limits)]
        if limit.rate < limit.operators_rate and _confirmed(tested, limit.output)
    ]


def _obstacle(tested: Tested) -> str | None:
    """Why no policy can be shown to help, whatever it does."""
    problem, spec = tested.fitted, tested.fitted.data.spec
    if not _confirmed(tested, 0) and not _unkept_rates(tested):
        objective = spec.label(spec.objective)
        return f"On held-out time, the setpoints were not seen to change {objective} as any model predicted."
    if tested.unproved.all():
        return "The operators' moves react to the outcome in a way that would look just like their effect."
    for limit in problem.limits[: len(spec.limits)]:
        matters = limit.operators_rate and problem.effect_sizes[limit.output] > NOTABLE_EFFECT
        if matters and not _confirmed(tested, limit.output, _LIMIT_CONFIRMED):
            return (
                f"The log cannot tell how the setpoints affect {spec.label(limit.name)}, "
                "so advice could not be shown to keep its limit."
            )
    return None
