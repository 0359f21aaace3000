"""An old model beside a new one, on the newest rows, which neither has learned from."""

from dataclasses import replace

import numpy as np

from trimtab.plant.contest import Contest, Entry
from trimtab.plant.evidence import Evidence
from trimtab.plant.models.checks import over_log
from trimtab.plant.results import Comparison
from trimtab.plant.stored import PlantModel
from trimtab.plant.trials import Trial

_WORTH_A_CHANGE = 0.05
"""A smaller share of the error or of the gain is no reason to replace a model that is in use."""
_STRETCHES = 8


def compare(old: PlantModel, contest: Contest, winner: Entry | None) -> Comparison:
    """Both policies are tried in the new model, which favours the new one. So that must first predict better."""
    later, evidence, proving = contest.later, Evidence(contest), contest.proving
    responding = np.flatnonzero(np.array(later.spec.output_places) >= later.spec.input_count)
    before, after = (
        ((later.outputs - over_log(model, later, later.inputs)[0].mean(axis=0))[later.ends] ** 2)[:, responding]
        for model in (old.world.model, proving.world.model)
    )
    theirs = Entry("old", trial=proving.run(old.policy))
    ours = replace(winner or contest.enter("hold", contest.budget), name="new")
    assert theirs.trial
    assert ours.trial
    if contest.obstacle:
        recommended, reason = False, f"The new log cannot judge either. {contest.obstacle}"
    elif not _predicts_better(before, after):
        recommended, reason = False, "The new model does not predict the newest rows surely better."
    elif not ours.trial.keeps(contest.limits):
        recommended, reason = False, "No new advice was shown to keep the limits."
    elif not theirs.trial.keeps(contest.limits):
        recommended, reason = True, "It predicts the newest rows better, and the old advice no longer keeps the limits."
    elif _gains_more(theirs.trial, ours.trial):
        recommended, reason = True, "It predicts the newest rows better, and its advice gains more."
    else:
        recommended, reason = False, "The new model predicts better, but its advice does not surely gain more."
    names = [later.spec.outputs[place] for place in responding]
    old_error, new_error = (
        dict(zip(names, (evidence.spread[responding] * np.sqrt(squares.mean(axis=0))).tolist(), strict=True))
        for squares in (before, after)
    )
    return Comparison(
        recommended=recommended,
        reason=reason,
        rows=len(later.ends),
        old_error=old_error,
        new_error=new_error,
        old=evidence.candidate(theirs),
        new=evidence.candidate(ours),
    )


def _predicts_better(before: np.ndarray, after: np.ndarray) -> bool:
    """From squared errors, (rows, outputs). Errors drift, so whole stretches count as one observation each."""
    old, new = (np.array([part.mean(axis=0) for part in np.array_split(s, _STRETCHES)]) for s in (before, after))
    gains = np.log((old + 1e-9) / (new + 1e-9)).mean(axis=1) / 2
    return bool(gains.mean() > max(_WORTH_A_CHANGE, 2 * gains.std(ddof=1) / np.sqrt(_STRETCHES)))


def _gains_more(old: Trial, new: Trial) -> bool:
    by_member = (new.savings - old.savings).mean(axis=(1, 2))
    return bool(by_member.mean() > max(_WORTH_A_CHANGE * abs(new.savings.mean()), 2 * by_member.std(ddof=1)))
