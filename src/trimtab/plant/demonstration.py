"""The demo: log the simulated boiler, learn from the log alone, and then try the advice on the boiler."""

from pathlib import Path

from trimtab.files.output import write_folder
from trimtab.plant.advisor import Advisor
from trimtab.plant.boiler.operation import SPEC_FILE, BoilerTrial, operate, trial
from trimtab.plant.results import Trained
from trimtab.plant.stored import PlantModel
from trimtab.plant.training import train
from trimtab.search.budget import check_seed, log

_MINUTES = 14 * 24 * 60


def demo(out: str | Path, *, seed: int = 0, time_limit: float | None = None) -> Trained:
    """Write two weeks of the boiler's log and its spec into `out`, and train an advisor there."""
    out, rows = (
        Path(out),
        operate(check_seed(seed), _MINUTES).write_csv(float_precision=3, datetime_format="%Y-%m-%d %H:%M:%S"),
    )
    write_folder(out, {"log.csv": rows.encode(), "plant.toml": SPEC_FILE.read_bytes()})
    return train(out / "log.csv", out / "plant.toml", out, seed=seed, time_limit=time_limit, closed_loop=_closed_loop)


def _closed_loop(model: PlantModel) -> BoilerTrial:
    log.info("Trying the advice on the boiler")
    advisor = Advisor(model)
    return trial(lambda rows: advisor.advise(rows).setpoints)
