"""`train`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from trimtab.files.errors import choose, refuse
from trimtab.files.settings import read_settings
from trimtab.files.stored import MODEL_FILE
from trimtab.plant.boiler.operation import BoilerTrial
from trimtab.plant.contest import METHODS, Contest, Entry
from trimtab.plant.dataset import Dataset
from trimtab.plant.evidence import Evidence
from trimtab.plant.inspection import Inspected, examine
from trimtab.plant.logs.prepare import Log, Rows, open_log, prepare
from trimtab.plant.models.selection import choose_window
from trimtab.plant.reports.training import training_page
from trimtab.plant.results import Trained
from trimtab.plant.spec import Spec
from trimtab.plant.stored import Description, PlantModel
from trimtab.plant.world import Hold
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed
from trimtab.search.budget import log as progress


def train(
    log: Rows,
    spec: str | Path,
    out: str | Path | None = None,
    *,
    method: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    closed_loop: Callable[[PlantModel], BoilerTrial] | None = None,
) -> Trained:
    """Learn an advisor from a log, and write it to `out` with the evidence for it."""
    budget, rng = Budget(time_limit), np.random.default_rng(check_seed(seed))
    method, settings, output = (
        choose("method", method, ["auto", *METHODS]),
        read_settings(spec, Spec),
        Output(out, [MODEL_FILE]),
    )
    prepared, inspected, data = usable(log, settings)
    data = replace(data, window=choose_window(data, rng))
    progress.info(f"{len(data):,} complete rows. The plant's response is looked for over {data.window} rows")
    contest = Contest(data, rng, budget)
    names = METHODS if method == "auto" else [method]
    entries = [
        Entry(name, remark="not fitted, as no model could judge it")
        if contest.obstacle and method == "auto"
        else contest.enter(name, budget.share(1 / (len(names) - place + 0.5)))
        for place, name in enumerate(names)
    ]
    model, result = conclude(contest, entries, prepared, inspected)
    if closed_loop:
        result = result.model_copy(update={"closed_loop": closed_loop(model)})
    output.write(result, lambda: training_page(result, settings, entries), {MODEL_FILE: model.to_bytes()})
    return result


def usable(log: Rows, spec: Spec) -> tuple[Log, Inspected, Dataset]:
    """The log, unless it cannot be learned from. Setpoints that never move by themselves get a verdict, not an error."""
    sources = open_log(log, spec)
    prepared = prepare(sources, spec)
    inspected, data = examine(prepared, sources)
    blockers = [f.message for f in inspected.findings if f.severity == "blocker" and f.kind != "no_independent_moves"]
    refuse(sources[0].table.place, blockers)
    assert data
    return prepared, inspected, data


def conclude(contest: Contest, entries: list[Entry], log: Log, inspected: Inspected) -> tuple[PlantModel, Trained]:
    entries, world = [*entries, contest.enter("hold", contest.budget)], contest.proving.world
    if winner := contest.winner(entries):
        winner, world = contest.on_all_rows(winner)
    result = Trained(
        **Evidence(contest).fields(entries, winner), dropped=inspected.dropped, seconds=contest.budget.elapsed
    )
    about = Description(
        spec=log.spec,
        columns=log.formulas.columns,
        profile=contest.data.profile,
        method=result.method,
        held=contest.held,
        hold_reason=None if winner else result.reason,
    )
    return PlantModel(about, (winner and winner.policy) or Hold(len(log.spec.actions)), world), result
