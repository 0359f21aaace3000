"""An old model beside a new one, on the newest rows, which neither has learned from."""

import numpy as np

from trimtab.plant.evaluation.estimates import Evaluation, evaluate
from trimtab.plant.results import Comparison
from trimtab.plant.stored import PlantModel
from trimtab.plant.training.evidence import Evidence
from trimtab.plant.training.learning import NO_TIME
from trimtab.search.budget import Budget

_WORTH_A_CHANGE = 0.05
"""A smaller share of the error or of the gain is no reason to replace a model that is in use."""
_STRETCHES = 8


def compare(old: PlantModel, evidence: Evidence, budget: Budget) -> Comparison:
    """Both policies are tried in the new model, which favours the new one. So that must first predict better."""
    data, learned, tested = evidence.data, evidence.learned, evidence.learned.tested
    later = np.flatnonzero(data.with_history(old.dynamics.window) & (np.arange(len(data)) >= data.split))
    responding = np.flatnonzero(np.array(data.spec.output_places) >= data.spec.input_count)
    inputs = old.dynamics.inputs_of(data.values)
    old_errors = data.outputs - old.outputs_of(inputs, old.dynamics.response(inputs))[:, : len(data.spec.outputs)]
    before, after = (
        errors[later][:, responding] ** 2 for errors in (old_errors, evidence.errors if tested else old_errors)
    )
    ours, theirs, reason = learned.evaluation, None, learned.reason
    try:
        theirs = evaluate(tested.corrected, old.policy, budget, data.split) if tested and ours else None
    except TimeoutError:
        reason = NO_TIME
    if not (tested and ours and theirs):
        recommended, reason = False, f"The new log cannot judge either. {reason}"
    elif not _predicts_better(before, after):
        recommended, reason = False, "The new model does not predict the newest rows surely better."
    elif not ours.keeps(tested.corrected.limits):
        recommended, reason = False, "No new advice was shown to keep the limits."
    elif not theirs.keeps(tested.corrected.limits):
        recommended, reason = True, "It predicts the newest rows better, and the old advice no longer keeps the limits."
    elif learned.verdict == "gain" and _gains_more(theirs, ours):
        recommended, reason = True, "It predicts the newest rows better, and its advice gains more."
    else:
        recommended, reason = False, "The new model predicts better, but its advice does not surely gain more."
    names = [data.spec.outputs[place] for place in responding]
    old_error, new_error = (
        dict(zip(names, (evidence.spread[responding] * np.sqrt(squares.mean(axis=0))).tolist(), strict=True))
        for squares in (before, after)
    )
    return Comparison(
        recommended=recommended,
        reason=reason,
        rows=len(later),
        old_error=old_error,
        new_error=new_error,
        old=evidence.candidate("old", theirs),
        new=evidence.candidate("new", ours),
    )


def _predicts_better(before: np.ndarray, after: np.ndarray) -> bool:
    """From squared errors, (rows, outputs). Errors drift, so whole stretches count as one observation each."""
    old, new = (np.array([part.mean(axis=0) for part in np.array_split(s, _STRETCHES)]) for s in (before, after))
    gains = np.log((old + 1e-9) / (new + 1e-9)).mean(axis=1) / 2
    return bool(gains.mean() > max(_WORTH_A_CHANGE, 2 * gains.std(ddof=1) / np.sqrt(_STRETCHES)))


def _gains_more(old: Evaluation, new: Evaluation) -> bool:
    """Both ran over the same rows, so their difference is far better known than either."""
    differences = (new.savings - old.savings)[np.argsort(new.settled_rows)]
    means = np.array([part.mean() for part in np.array_split(differences, _STRETCHES)])
    return bool(means.mean() > max(_WORTH_A_CHANGE * abs(new.gain), 2 * means.std(ddof=1) / np.sqrt(_STRETCHES)))
