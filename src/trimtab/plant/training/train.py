"""`train`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trimtab.files.errors import choose
from trimtab.files.settings import read_settings
from trimtab.files.stored import MODEL_FILE
from trimtab.plant.advice.drift import worst_misses
from trimtab.plant.advice.guard import promises
from trimtab.plant.logs.examination import Usable
from trimtab.plant.logs.prepare import Rows
from trimtab.plant.models.combinations import avoided_combinations
from trimtab.plant.models.dataset import Dataset
from trimtab.plant.models.dynamics import Dynamics
from trimtab.plant.models.outputs import Outputs
from trimtab.plant.models.signals import Inputs, Signals
from trimtab.plant.policies.policy import Hold
from trimtab.plant.reports.training import training_page
from trimtab.plant.results import Trained
from trimtab.plant.spec import Spec
from trimtab.plant.stored import Description, PlantModel
from trimtab.plant.training.effects import stored_effects
from trimtab.plant.training.evidence import Evidence
from trimtab.plant.training.learning import Learned, learn
from trimtab.plant.training.load_table import load_table, table_csv
from trimtab.plant.training.methods import METHODS
from trimtab.report.page import Page
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed, log

TABLE_FILE = "table.csv"


def train(
    log: Rows,
    spec: str | Path,
    out: str | Path | None = None,
    *,
    method: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
) -> Trained:
    """Learn an advisor from a log, and write it to `out` with the evidence for it."""
    budget, seed, method = Budget(time_limit), check_seed(seed), choose("method", method, list(METHODS))
    settings, output = read_settings(spec, Spec), Output(out, [MODEL_FILE, TABLE_FILE])
    run = Run.of(read_log(log, settings), method, seed, budget)
    run.write(output, run.result)
    return run.result


def read_log(rows: Rows, spec: Spec, with_sources: bool = True) -> Usable:
    log.info("Reading the log")
    return Usable.of(rows, spec, with_sources)


def dataset_of(usable: Usable, old: PlantModel | None = None) -> Dataset:
    profile = old.about.profile.widened(usable.profile) if old else usable.profile
    setpoints = usable.log.values[usable.log.newest_complete_rows(), : len(usable.log.spec.actions)]
    return Dataset.of(usable.log, profile.model_copy(update={"combinations": avoided_combinations(setpoints)}))


@dataclass(frozen=True)
class Run:
    """One training, and what it leaves to be written."""

    evidence: Evidence
    model: PlantModel
    result: Trained

    @staticmethod
    def of(usable: Usable, method: str, seed: int, budget: Budget, old: PlantModel | None = None) -> "Run":
        """With an `old` model, its scaling is kept, so that its policy can be trained on and compared."""
        data = dataset_of(usable, old)
        outputs = Outputs(data.spec, data.profile, usable.log.formulas)
        learned = learn(data, outputs, METHODS[method], seed, budget.share(0.9), old.policy if old else None)
        fields = (evidence := Evidence(data, learned)).fields()
        if not learned.advises and all(setpoint.still for setpoint in usable.inspected.setpoints):
            fields["reason"] = "No setpoint moves by itself in this log, so it cannot show what a move would do."
        result = Trained(
            **fields, table=load_table(learned, budget), dropped=usable.inspected.dropped, seconds=budget.elapsed
        )
        return Run(evidence, _model(data, outputs, learned, result, method), result)

    def page(self, result: Trained) -> Page:
        candidate = self.evidence.learned.candidate
        return training_page(result, self.model.about.spec, candidate.history if candidate else [])

    def write(self, output: Output, result: Trained) -> None:
        output.write(result, lambda: self.page(result), self.files())

    def files(self) -> dict[str, bytes | None]:
        return {
            MODEL_FILE: self.model.to_bytes(),
            TABLE_FILE: table_csv(self.result.table) if self.result.table else None,
        }


def _model(data: Dataset, outputs: Outputs, learned: Learned, result: Trained, asked: str) -> PlantModel:
    count, problem = len(data.spec.actions), learned.tested.fitted if learned.tested else None
    if problem:
        dynamics, usual, stores = problem.dynamics, problem.support.usual, problem.stores
        settling = problem.plant.settling(count)[1:]
    else:
        dynamics = Dynamics.without_effects(Inputs.of(data), Signals.plain(outputs.measured, data.values.shape[1]))
        usual, stores, settling = (
            np.zeros((1 + len(dynamics.inputs) - count, count), np.float32),
            [],
            np.zeros((0, len(outputs.measured)), bool),
        )
    about = Description(
        spec=data.spec,
        columns=outputs.formulas.columns,
        profile=data.profile,
        method=result.method,
        asked_method=asked,
        held=result.held_setpoints,
        hold_reason=None if learned.advises else result.reason,
        worst_miss=worst_misses(dynamics, data, [s for s in range(len(outputs.measured)) if s not in stores]),
        promises=promises(problem.limits[: len(data.spec.limits)], learned.evaluation)
        if problem and learned.evaluation
        else {},
        stores=stores,
    )
    policy = learned.candidate.policy if learned.advises and learned.candidate else Hold(count)
    return PlantModel(
        about, policy, dynamics, usual, settling, stored_effects(learned.tested) if learned.tested else None
    )
