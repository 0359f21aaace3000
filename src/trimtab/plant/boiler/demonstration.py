"""The demo: log the simulated boiler, learn from the log alone, and then try the advice on the boiler."""

from pathlib import Path

from trimtab.files.output import write_folder
from trimtab.files.settings import read_settings
from trimtab.files.stored import MODEL_FILE
from trimtab.plant.advice.advisor import Advisor
from trimtab.plant.boiler.operation import SPEC_FILE, operate, trial
from trimtab.plant.results import Trained
from trimtab.plant.spec import Spec
from trimtab.plant.training.train import Run, read_log
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed, log

_MINUTES = 7 * 24 * 60


def demo(out: str | Path, *, seed: int = 0, time_limit: float | None = None) -> Trained:
    """Write a week of the boiler's log and its spec into `out`, and train an advisor there."""
    out, budget, seed = Path(out), Budget(time_limit), check_seed(seed)
    output = Output(out, [MODEL_FILE])
    rows = operate(seed, _MINUTES).write_csv(float_precision=3, datetime_format="%Y-%m-%d %H:%M:%S")
    write_folder(out, {"log.csv": rows.encode(), "plant.toml": SPEC_FILE.read_bytes()})
    run = Run.of(read_log(out / "log.csv", read_settings(out / "plant.toml", Spec)), "auto", seed, budget)

    log.info("Trying the advice on the boiler")
    advisor = Advisor(run.model)
    closed_loop = trial(lambda rows: advisor.advise(rows).setpoints)
    result = run.result.model_copy(update={"closed_loop": closed_loop})
    run.write(output, result)
    return result
