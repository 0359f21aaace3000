"""`train`."""

from pathlib import Path

import numpy as np

from trimtab.files.errors import choose
from trimtab.files.settings import read_settings
from trimtab.files.stored import MODEL_FILE
from trimtab.plant.inspection import Usable
from trimtab.plant.logs.prepare import Rows
from trimtab.plant.methods import METHODS
from trimtab.plant.results import Trained
from trimtab.plant.spec import Spec
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed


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
    budget, rng = Budget(time_limit), np.random.default_rng(check_seed(seed))
    method = choose("method", method, ["auto", *METHODS])
    settings, output = read_settings(spec, Spec), Output(out, [MODEL_FILE])
    usable = Usable.of(log, settings)

    # JAX takes seconds to load, which a refusal should not wait for.
    from trimtab.plant.learning import learn

    learned = learn(usable, method, rng, budget)
    learned.write(output)
    return learned.result
