"""The design reports."""

import numpy as np

from trimtab.design.evaluation import Evaluator
from trimtab.design.problem import Problem
from trimtab.design.results import Optimized, Simulated
from trimtab.design.simulation import Response, Simulation
from trimtab.files.settings import Bounds
from trimtab.report.charts import BASELINE, COLOURS, LOG_AXIS, Chart, line, training_curves
from trimtab.report.page import Grid, Page, Section, shown

_VERIFIED = "The figures come from LSODA at a relative tolerance of 1e-10, stepping to every switching time."


def simulated_page(problem: Problem, simulation: Simulation, result: Simulated, response: Response) -> Page:
    sections = [
        Section("Response", _responses(problem, simulation, {"response": response})),
        _limits(problem, result),
        Section("Design", [Grid(["Variable", "Value"], list(result.design.items()))] if result.design else []),
    ]
    tone = "neutral" if result.status == "feasible" else "bad"
    figures = {problem.objective: shown(result.objective)}
    return Page(
        f"Simulation of {problem.title}", result.headline(), tone, figures, _noted(problem, sections), _VERIFIED
    )


def optimized_page(
    evaluator: Evaluator, result: Optimized, before: Response | None, after: Response, history: list[dict[str, float]]
) -> Page:
    problem = evaluator.problem
    rows = [[name, v.start, result.design[name], v.min, v.max] for name, v in problem.variables.items()]
    titles = {"actor_value": "The actor's value", "critic_loss": "The critic's loss", "reward": "Reward per episode"}
    sections = [
        Section(
            "Response before and after", _responses(problem, evaluator.simulation, {"before": before, "after": after})
        ),
        Section("Design", [Grid(["Variable", "Start", "Result", "Lowest allowed", "Highest allowed"], rows)]),
        _limits(problem, result),
        Section(
            "Search", [_progress(evaluator), Grid(["Why simulations failed", "Count"], list(result.failures.items()))]
        ),
        Section("Training", [training_curves(history, "episode", titles)] if history else []),
    ]
    figures = {
        f"{problem.objective} at the start": shown(result.start_objective),
        "After": shown(result.objective),
        "Method": result.method,
        "Simulations": shown(result.simulations),
    }
    tone = "good" if result.succeeded else "bad"
    return Page(f"Design of {problem.title}", result.headline(), tone, figures, _noted(problem, sections), _VERIFIED)


def _noted(problem: Problem, sections: list[Section]) -> list[Section]:
    return [Section("About this model", [problem.note] if problem.note else []), *sections]


def _limits(problem: Problem, result: Simulated) -> Section:
    rows = [[text, str(problem.limits[text]), v.value, round(v.margin_percent, 2)] for text, v in result.limits.items()]
    return Section("Limits", [Grid(["Measure", "Limit", "Value", "Margin, %"], rows)] if rows else [])


def _responses(
    problem: Problem, simulation: Simulation, responses: dict[str, Response | None]
) -> list[Chart | list[Chart]]:
    """The signal inside each measure: the objective's first, and wide."""
    charts = []
    equations = simulation.equations
    # A limit on an expression such as 2*peak(x) is not a level of the signal itself.
    limits = dict(zip(equations.bare[1:], problem.limits.values(), strict=True))
    for place, reduction in enumerate(equations.reductions):
        traces = [
            line(
                name,
                r.grid.inside.ravel(),
                r.probes[reduction.probes[0]].ravel(),
                BASELINE if name == "before" else COLOURS[0],
            )
            for name, r in responses.items()
            if r
        ]
        which = "" if place in equations.bare else f"the {reduction.kind} of "
        levels = _levels(reduction.kind, limits[place]) if place in limits else []
        charts.append(Chart(f"The signal in {which}{reduction.text}", "time", "", traces, levels))
    return [*charts[:1], charts[1:]]


def _levels(kind: str, limit: Bounds) -> list[float]:
    """The values that the signal may not cross."""
    if kind == "peak" and limit.max is not None:
        return [limit.max, -limit.max]
    level = {"highest": limit.max, "lowest": limit.min}.get(kind)
    return [] if level is None else [level]


def _progress(evaluator: Evaluator) -> Chart:
    best = np.fmin.accumulate([o.cost if o.feasible else np.nan for o in evaluator.outcomes])
    trace = line("best", np.arange(1, len(best) + 1), evaluator.problem.sign * best)
    return Chart("The best feasible objective so far", "simulations", "", [trace], layout={"xaxis": LOG_AXIS})
