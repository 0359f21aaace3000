"""From a checked log to a model and the evidence for it."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.files.stored import MODEL_FILE
from trimtab.plant.contest import NO_TIME, Contest, Entry
from trimtab.plant.drift import worst_misses
from trimtab.plant.evidence import Evidence
from trimtab.plant.inspection import Usable
from trimtab.plant.methods import METHODS
from trimtab.plant.models.selection import choose_window
from trimtab.plant.reports.training import training_page
from trimtab.plant.results import Trained
from trimtab.plant.stored import Description, PlantModel
from trimtab.plant.world import Hold
from trimtab.report.result import Output
from trimtab.search.budget import Budget, log

_STAGE_SECONDS = 8
"""A stage compiles before it learns, and that cannot be cut short, so an optional one needs this long to start."""


@dataclass(frozen=True)
class Learned:
    model: PlantModel
    result: Trained
    entries: list[Entry]

    def write(self, output: Output) -> None:
        output.write(
            self.result,
            lambda: training_page(self.result, self.model.about.spec, self.entries),
            {MODEL_FILE: self.model.to_bytes()},
        )


def learn(usable: Usable, method: str, rng: np.random.Generator, budget: Budget) -> Learned:
    data = replace(usable.data, window=choose_window(usable.data, rng))
    log.info(f"{len(data):,} complete rows. The plant's response is looked for over {data.window} rows")
    contest = Contest(data, rng, budget, ensemble=method == "ensemble" or budget.left >= 2 * _STAGE_SECONDS)
    contest.thorough = method != "auto"
    entries = _enter_all(contest) if method == "auto" else [contest.enter(method, budget.share(1 / 1.5))]
    return conclude(contest, entries, usable)


def _enter_all(contest: Contest) -> list[Entry]:
    entries: list[Entry] = []
    for place, name in enumerate(METHODS):
        if contest.obstacle:
            entries.append(Entry(name, remark="not fitted, as no model could judge it"))
        elif contest.budget.left < _STAGE_SECONDS and any(entry.trial for entry in entries):
            entries.append(Entry(name, remark=NO_TIME))
        else:
            # Half a share is kept for the winner to learn from the held-out rows.
            entries.append(contest.enter(name, contest.budget.share(1 / (len(METHODS) - place + 0.5))))
    return entries


def conclude(contest: Contest, entries: list[Entry], usable: Usable, refit: bool = True) -> Learned:
    """With `refit`, the winner also learns from the held-out rows."""
    entries, world = [*entries, contest.enter("hold", contest.budget)], contest.proving.world
    winner = contest.winner(entries)
    if refit and winner and METHODS[winner.name].refits and contest.budget.left >= _STAGE_SECONDS:
        winner, world = contest.on_all_rows(winner)
    fields = Evidence(contest).fields(entries, winner)
    if not winner and all(setpoint.still for setpoint in usable.inspected.setpoints):
        fields["reason"] = "No setpoint moves by itself in this log, so it cannot show what a move would do."
    result = Trained(**fields, dropped=usable.inspected.dropped, seconds=contest.budget.elapsed)
    about = Description(
        spec=usable.log.spec,
        columns=usable.log.formulas.columns,
        profile=contest.data.profile,
        method=result.method,
        held=contest.held,
        hold_reason=None if winner else result.reason,
        worst_miss=worst_misses(world.model, contest.data),
    )
    policy = winner.policy if winner and winner.policy else Hold(len(about.spec.actions))
    return Learned(PlantModel(about, policy, world), result, entries)
