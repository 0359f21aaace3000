"""The last line of defence on a plant that has changed: when a promise or the model fails, advice leads back towards
the operators' usual settings. Holding would leave the plant wherever advice had taken it, often at the edge of a limit.
"""

from dataclasses import dataclass, field

import numpy as np

from trimtab.plant.advice.drift import alarm_level, widened
from trimtab.plant.advice.outlook import Outlook
from trimtab.plant.evaluation.estimates import Evaluation
from trimtab.plant.models.limits import ScaledLimit
from trimtab.plant.stored import Promise

WATCHED_ROWS = 64
_ERROR_ROWS = 12
_ROOM, _SPARE_ROWS = 1.25, 3
_UNRECORDED = Promise(rate=0.01, alarm=0.5)
"""For a model of the first format, which does not hold its promises."""


@dataclass(frozen=True)
class Alarm:
    reasons: list[str] = field(default_factory=list)
    past_limit: dict[str, float] = field(default_factory=dict)
    """For each limit whose promise has failed, the share of the watched rows that were past it."""


def promises(limits: list[ScaledLimit], evaluation: Evaluation) -> dict[str, Promise]:
    """Rows past a limit come in runs, so an alarm is set above the worst stretch of the simulations."""
    found = {}
    for limit, excess in zip(limits, evaluation.excess, strict=False):
        counts = np.convolve(excess > 0, np.ones(WATCHED_ROWS))
        usual = max(float(np.quantile(counts, 0.99)), 2 * limit.rate * WATCHED_ROWS)
        found[limit.name] = Promise(rate=limit.rate, alarm=(_ROOM * usual + _SPARE_ROWS) / WATCHED_ROWS)
    return found


def check(outlook: Outlook, limits: list[ScaledLimit], unlike_the_log: list[str]) -> Alarm:
    about, reasons, failed = outlook.model.about, list(unlike_the_log), {}
    outputs = outlook.rows[:, about.spec.output_places]
    for limit in limits:
        promise, past = about.promises.get(limit.name, _UNRECORDED), limit.excess(outputs)[-WATCHED_ROWS:] > 0
        # Once half of the watched rows are back inside, the cause has passed.
        if past.sum() > promise.alarm * WATCHED_ROWS and past[-WATCHED_ROWS // 2 :].any():
            failed[limit.name] = float(past.mean())
            reasons.append(
                f"{about.spec.label(limit.name)} was past its limit in {past.mean():.0%} of the last {len(past)} rows, "
                "which is more than was promised."
            )
    return Alarm([*reasons, *_harmful_errors(outlook, limits)], failed)


def _harmful_errors(outlook: Outlook, limits: list[ScaledLimit]) -> list[str]:
    """Where the model errs more than it ever did in its log, towards a higher cost or towards the nearer bound."""
    model, spec, found = outlook.model, outlook.model.about.spec, []
    errors = outlook.residuals[-_ERROR_ROWS:] * model.dynamics.deviation
    errors = np.median(
        errors / widened(model.dynamics.deviation, outlook.rows[-_ERROR_ROWS:, : len(outlook.now)]), axis=0
    )
    for signal, column in enumerate(model.dynamics.signals.columns):
        name = spec.names[column]
        if column < spec.input_count or name not in model.about.worst_miss:
            continue
        sides = [side for limit in limits if limit.name == name for side in limit.sides]
        nearest = sorted(sides, key=lambda side: side[0] * (side[1] - outlook.rows[-1, column]))[:1]
        harmful = [sign for sign, _ in nearest] + [spec.sign] * (name == spec.objective)
        if any(sign * errors[signal] > 2 * alarm_level(model.about, name) for sign in harmful):
            side = "above" if errors[signal] > 0 else "below"
            found.append(f"{spec.label(name)} runs far {side} what the model predicts.")
    return found


def fallback(outlook: Outlook, limits: list[ScaledLimit], proposed: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The `usual` setpoints, except where the policy's, the present or a switch's other value is safer for a limit."""
    count, others = len(usual), np.stack([proposed, outlook.now, _switched(outlook)])
    one_by_one = np.where(np.eye(count, dtype=bool), others[:, None], usual).reshape(-1, count)
    expected = outlook.settled(np.r_[usual[None], one_by_one])
    safer = np.zeros(others.shape)
    for limit in limits:
        risk, excess = outlook.risk(limit, expected)[0], limit.excess(expected.outputs[:, None])[:, 0]
        if risk > outlook.model.about.promises.get(limit.name, _UNRECORDED).rate / 2:
            safer += risk * (excess[0] - excess[1:]).reshape(others.shape)
    chosen = np.select(list(safer > 0), list(others), usual)
    # No fixed setting keeps a store's level, so the setpoints that feed one stay under feedback.
    return np.where(outlook.model.store_gains.any(axis=1), proposed, chosen)


def _switched(outlook: Outlook) -> np.ndarray:
    """The present setpoints, with each that has only two values in the log at its other one."""
    profile, count = outlook.model.about.profile, len(outlook.now)
    low, high = np.array([profile.low[:count], profile.high[:count]])
    two_valued = [
        any(end - start > 0.99 * span for start, end in holes)
        for holes, span in zip(profile.holes, high - low, strict=False)
    ]
    return np.where(two_valued, profile.scaled(low) + profile.scaled(high) - outlook.now, outlook.now)
