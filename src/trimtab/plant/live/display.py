"""What the operator's page shows."""

import time
from typing import Any

import numpy as np

from trimtab.files.settings import spell_duration
from trimtab.files.times import DAY, SECOND, microseconds
from trimtab.plant.live.console import Console
from trimtab.plant.live.deployment import versions
from trimtab.plant.logs.prepare import Log
from trimtab.plant.spec import Limit, Spec

_TREND_ROWS = 120
_RESPONSES = 6


def state(console: Console) -> dict[str, Any]:
    """Withdrawn advice is left out, so that nothing can show it by mistake."""
    spec, log, withdrawn = console.deployed.advisor.spec, console.log, console.withdrawn
    issued, stack = None if withdrawn else console.issued, versions(console.record)
    return {
        "objective": spec.label(spec.objective),
        "unit": spec.unit(spec.objective),
        "rehearsal": console.rehearsal,
        "recorded": bool(console.record.path),
        "goal": "lower" if spec.minimize else "raise",
        "time": log.when(-1) if log else None,
        "from_the_past": bool(log and log.dated and log.times[-1] < time.time() * SECOND - DAY),
        "withdrawn": withdrawn,
        "advice_id": issued and issued.id,
        "advice": issued and issued.advice,
        "setpoints": [
            {"name": name, "label": spec.titled(name), "now": log[name][-1] if log else None} for name in spec.actions
        ],
        "limits": [_limit(name, limit, spec, log) for name, limit in spec.limits.items()],
        "trend_span": spell_duration(_TREND_ROWS * spec.period),
        "trends": _trends(spec, log) if log else [],
        "responses": [
            {"advice_id": r.issued.id, "accepted": r.accepted, "reason": r.reason}
            | r.issued.advice.model_dump(include={"time", "current", "setpoints"})
            for r in console.record.responses(_RESPONSES)
        ],
        "model": {"version": stack[-1], "previous": stack[-2] if len(stack) > 1 else None},
        "drift": console.drift(),
    }


def _last_rows(log: Log, name: str, rows: int) -> np.ndarray:
    """One value for each of the last `rows` periods, and NaN in a gap."""
    ages, values = (log.times[-1] - log.times[-rows:]) // microseconds(log.spec.period), np.full(rows, np.nan)
    values[rows - 1 - ages[ages < rows]] = log[name][-rows:][ages < rows]
    return values


def _limit(name: str, limit: Limit, spec: Spec, log: Log | None) -> dict[str, Any]:
    wanted = limit.rows(spec.period)
    rows = min(wanted, len(log)) if log else wanted
    values = _last_rows(log, name, rows) if log else np.zeros(0)
    over = f", over {spell_duration(limit.average)}" if limit.average else ""
    at_hand = f" (now: the last {spell_duration(rows * spec.period)})" if rows < wanted else ""
    now = float(np.nanmean(values)) if np.isfinite(values).any() else None
    return {
        "name": name,
        "label": spec.titled(name),
        "limit": f"{limit}{over}{at_hand}",
        "now": now,
        "margin": None if now is None else limit.margin(now),
    }


def _trends(spec: Spec, log: Log) -> list[dict[str, Any]]:
    names = dict.fromkeys([*spec.outputs, *spec.actions, *filter(None, [spec.load_column])])
    return [
        {
            "name": spec.titled(name),
            "values": _last_rows(log, name, _TREND_ROWS).tolist(),
            "bounds": [bound for _, bound in spec.limits[name].sides()] if name in spec.limits else [],
        }
        for name in names
    ]
