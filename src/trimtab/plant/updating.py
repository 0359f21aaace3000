"""`update`: training on from a model's weights, and saying whether the result is better."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from trimtab.files.errors import InputError
from trimtab.files.stored import MODEL_FILE, model_file
from trimtab.plant.comparison import compare
from trimtab.plant.contest import Contest, Entry
from trimtab.plant.dataset import Dataset
from trimtab.plant.inspection import Usable
from trimtab.plant.learning import conclude
from trimtab.plant.logs.prepare import Rows
from trimtab.plant.models.ensemble import Ensemble
from trimtab.plant.reports.training import training_page
from trimtab.plant.reports.updating import update_page
from trimtab.plant.results import Updated
from trimtab.plant.stored import PlantModel
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed

_FEWEST_WINDOWS = 20
"""The new log must be this many times as long as the model's window."""


def update(
    model: str | Path, log: Rows, out: str | Path | None = None, *, seed: int = 0, time_limit: float | None = None
) -> Updated:
    """Train on from `model` with a newer log, and write the new model to `out`. The old one is only read."""
    budget, rng = Budget(time_limit), np.random.default_rng(check_seed(seed))
    if out and Path(out).resolve() in (model_file(model).parent.resolve(), model_file(model).resolve().parent):
        raise InputError(f"{out}: this holds the old model, which is never changed. Choose another --out.")
    old, output = PlantModel.load(model), Output(out, [MODEL_FILE])
    usable = Usable.of(log, old.about.spec)
    models = getattr(old.policy, "model", None), old.world.model
    ensemble = next((each for each in models if isinstance(each, Ensemble)), None)
    contest = Contest(_in_old_units(usable, old), rng, budget, start=ensemble, ensemble=ensemble is not None)
    entries = _enter(contest, old)
    learned = conclude(contest, entries, usable, refit=False)
    result = Updated(**dict(learned.result), comparison=compare(old, contest, contest.winner(entries)))
    output.write(
        result,
        lambda: update_page(result, training_page(result, old.about.spec, learned.entries)),
        {MODEL_FILE: learned.model.to_bytes()},
    )
    return result


def _in_old_units(usable: Usable, old: PlantModel) -> Dataset:
    """Weights mean something only with the scaling and the window that they were trained with."""
    window = old.world.model.edges[-1]
    data = replace(Dataset.of(usable.log, old.about.profile.widened(usable.data.profile)), window=window)
    if len(data.ends) < _FEWEST_WINDOWS * window:
        raise InputError(
            f"The new log has {len(data.ends):,} rows with {window} complete rows behind them, and an update needs "
            f"{_FEWEST_WINDOWS * window:,}. Give a longer log."
        )
    return data


def _enter(contest: Contest, old: PlantModel) -> list[Entry]:
    """The old policy trains on. A step-response schedule is fitted beside it, as it is quick and needs least data."""
    if contest.obstacle:
        return []
    first = contest.referee.name if old.about.method == "hold" else old.about.method
    starts = {"response": None} | {first: old.policy if first == old.about.method else None}
    with ThreadPoolExecutor() as threads:
        entries = [
            threads.submit(contest.apart().enter, method, contest.budget.share(0.8), start)
            for method, start in starts.items()
        ]
    return [entry.result() for entry in entries]
