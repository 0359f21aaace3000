"""`fit`: a model's parameters from measurements."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from trimtab.design import report
from trimtab.design.checks.identifiability import Uncertainty
from trimtab.design.checks.verification import Verified
from trimtab.design.problem.source import Given, read_source
from trimtab.design.results import Fitted
from trimtab.design.search.evaluation import Evaluator
from trimtab.design.search.journal import Journal
from trimtab.design.search.least_squares import Readings, best_fit
from trimtab.design.simulation.simulation import Simulation, joined
from trimtab.files.errors import InputError, NoAnswerError
from trimtab.files.output import csv_bytes
from trimtab.report.result import Output
from trimtab.search.budget import Budget, check_seed


def fit(
    problem: Given,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    simulations: int | None = None,
    values: Mapping[str, float] | None = None,
) -> Fitted:
    """Find the variables with which the model matches `[measured]` best. A run that was killed resumes from `out`."""
    budget, rng = Budget(time_limit), np.random.default_rng(check_seed(seed))
    source, output = read_source(problem, values, fitting=True), Output(out, ["residuals.csv"])
    simulation, names, runs = Simulation(source), list(source.problem.variables), len(source.measurements)
    readings, cap = Readings.of(source, simulation.sample_times), 5_000 * runs if simulations is None else simulations
    _check(simulation, readings, cap)
    with Journal(output.folder, source.fingerprint) as journal:
        evaluator = Evaluator(simulation, budget, cap, journal=journal)
        evaluator.share = cap - runs * (len(names) + 3)
        best = best_fit(evaluator, readings, rng)
        if best.failure or not (verified := Verified.if_possible(evaluator, best.design)):
            reason = best.failure or "the second simulation failed"
            raise NoAnswerError(
                f"{source.path}: nothing could be fitted, because {reason}. Check the model and the bounds."
            )
        evaluator.share, evaluator.budget = np.inf, Budget()
        position, free = source.problem.position_of(best.design), np.ones(len(names), bool)
        slopes = evaluator.each(lambda at: evaluator.slopes(at, best, free), [position])[0][:, readings.places].T
    residuals, count = readings.residuals(joined(verified.runs)[0]), len(readings.values)
    noise, correlation = readings.noise(residuals), min(readings.correlation(residuals), 1 - 1 / count)
    # Residuals that follow each other are worth fewer independent readings.
    variance = count / (count - len(names)) * (1 + correlation) / (1 - correlation)
    uncertainty, steps = Uncertainty.of(slopes / noise[:, None], variance), np.where(position > 0.5, -1e-6, 1e-6)
    errors = uncertainty.errors * (source.problem.design_at(position + steps) - best.design) / steps
    signals = source.problem.measured_signals
    table = {
        "run": (readings.runs + 1).tolist(),
        "signal": [signals[signal] for signal in readings.signals],
        "time": readings.times.tolist(),
        "measured": readings.values.tolist(),
        "fitted": (readings.values + residuals).tolist(),
        "residual": (-residuals).tolist(),
    }
    result = Fitted(
        design=dict(zip(names, best.design.tolist(), strict=True)),
        standard_errors={name: None if np.isnan(error) else error for name, error in zip(names, errors, strict=True)},
        indistinguishable=[[names[place] for place in group] for group in uncertainty.groups],
        on_bound=[name for name, at in zip(names, position, strict=True) if abs(at - 0.5) > 0.4999],
        residual_rms={name: noise[readings.signals == place][0] for place, name in enumerate(signals)},
        residual_correlation=correlation,
        readings=count,
        simulations=evaluator.count,
        seconds=budget.elapsed,
        tables={"residuals": table},
    )
    rows = list(zip(*table.values(), strict=True))
    output.write(
        result, lambda: report.fitted_page(simulation, result), {"residuals.csv": csv_bytes(list(table), rows)}
    )
    journal.finish()
    return result


def _check(simulation: Simulation, readings: Readings, cap: int) -> None:
    problem, path = simulation.problem, simulation.source.path
    if not problem.variables or any(problem.options):
        raise InputError(
            f"{path}: list what to fit under [variables], each with a range, and none as an integer or a choice."
        )
    if len(readings.values) <= len(problem.variables):
        raise InputError(
            f"{path}: {len(readings.values)} readings cannot fit {len(problem.variables)} parameters. "
            "Measure more, or move some parameters to [constants]."
        )
    if cap < (fewest := len(problem.measured) * (len(problem.variables) + 6)):
        raise InputError(f"{cap} simulations are too few for this fit. Allow {fewest} or more.")
