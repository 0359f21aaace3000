"""`update`: training on a newer log, and saying whether the result is better."""

from pathlib import Path

from trimtab.files.errors import InputError
from trimtab.files.stored import MODEL_FILE, model_file
from trimtab.plant.logs.prepare import Rows
from trimtab.plant.reports.updating import update_page
from trimtab.plant.results import Updated
from trimtab.plant.stored import PlantModel
from trimtab.plant.training.comparison import compare
from trimtab.plant.training.train import TABLE_FILE, Run, read_log
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed


def update(
    model: str | Path,
    log: Rows,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    **settings: str | None,
) -> Updated:
    """Learn from a newer log with `model`'s spec and method, and write the new model to `out`. The old is only read."""
    budget, seed = Budget(time_limit), check_seed(seed)
    if out and Path(out).resolve() in (model_file(model).parent.resolve(), model_file(model).resolve().parent):
        raise InputError(f"{out}: this holds the old model, which is never changed. Choose another --out.")
    old, output = PlantModel.load(model), Output(out, [MODEL_FILE, TABLE_FILE])
    run = Run.of(
        read_log(log, old.about.spec.with_options(settings), with_sources=False),
        old.about.asked_method,
        seed,
        budget.share(0.85),
        old,
    )
    result = Updated(**dict(run.result), comparison=compare(old, run.evidence, budget))
    output.write(result, lambda: update_page(result, run.page(result)), run.files())
    return result
