"""The policy's setpoints as a table against load, and how much of its gain that keeps."""

from dataclasses import replace

import numpy as np

from trimtab.files.output import csv_bytes
from trimtab.plant import results
from trimtab.plant.evaluation.estimates import evaluate
from trimtab.plant.policies.constraints import Constraints
from trimtab.plant.policies.table import LoadTable
from trimtab.plant.training.learning import Learned
from trimtab.search.budget import Budget


def load_table(learned: Learned, budget: Budget) -> results.Table | None:
    """It is fitted to the advice on the earlier rows, and tested as the policy was. None if there is no time."""
    if not (learned.advises and learned.tested and learned.evaluation and learned.candidate):
        return None
    if not (advice := learned.candidate.in_training):
        return None
    problem = learned.tested.corrected
    data, spec, profile, count = problem.data, problem.data.spec, problem.data.profile, problem.setpoints
    column = spec.names.index(spec.load_column) if spec.load_column else 0
    load = data.values[:, column] * bool(spec.load_column)
    loads = LoadTable.loads_in(load)
    theirs = LoadTable.fitted(column, loads, load, data.setpoints)
    table = LoadTable.fitted(column, loads, load[advice.settled_rows], advice.setpoints)

    rows = np.tile(profile.centre, (len(loads), 1))
    rows[:, column] = profile.centre[column] + profile.spread[column] * loads
    rows[:, :count] = profile.unscaled(table.setpoints)
    values = Constraints.of(spec, profile, [], scaled=False).nearest(rows)
    try:
        found = evaluate(problem, replace(table, setpoints=profile.scaled(values)), budget, data.split)
    except TimeoutError:
        return None
    whole = learned.evaluation.gain + learned.evaluation.lowered
    return results.Table(
        load=spec.load_column,
        loads=rows[:, column].tolist() if spec.load_column else [],
        setpoints=dict(zip(spec.actions, values.T.tolist(), strict=True)),
        operators=dict(zip(spec.actions, profile.unscaled(theirs.setpoints).T.tolist(), strict=True)),
        gain_share_percent=100 * (found.gain + found.lowered) / whole if learned.verdict == "gain" else None,
        keeps_limits=found.keeps(problem.limits),
        past_limit_percent={name: 100 * found.rate(place) for place, name in enumerate(spec.limits)},
    )


def table_csv(table: results.Table) -> bytes:
    columns = ({table.load: table.loads} if table.load else {}) | table.setpoints
    return csv_bytes(list(columns), ([float(f"{v:.6g}") for v in row] for row in zip(*columns.values(), strict=True)))
