"""The design reports."""

from itertools import combinations

import numpy as np

from trimtab.design.checks.verification import Verified
from trimtab.design.checks.winner import Winner
from trimtab.design.problem.arrays import call
from trimtab.design.problem.definition import Problem
from trimtab.design.problem.equations import Reduction
from trimtab.design.problem.frequency import frequencies_of, response
from trimtab.design.results import Compared, Fitted, Optimized, Simulated
from trimtab.design.search.evaluation import Evaluator
from trimtab.design.simulation.simulation import Run, Simulation
from trimtab.files.settings import Bounds
from trimtab.report.charts import BASELINE, COLOURS, LOG_AXIS, Chart, Trace, bars, line, training_curves
from trimtab.report.page import Grid, Page, Section, shown

_RINGS = {"marker": {"symbol": "circle-open", "size": 10}}


def _footnote(problem: Problem) -> str:
    if not (problem.model or problem.duration):
        return "The figures come from the problem's formulas and, where it has states, from their equilibrium."
    if not problem.model:
        return "The figures come from a second, far tighter simulation by another solver."
    if problem.model.fmu:
        return (
            "The figures come from a second run of the FMU, with a tighter tolerance and ten times the output points."
        )
    return "The figures come from a second call of the Python function. Their accuracy is the function's own."


def simulated_page(simulation: Simulation, result: Simulated, verified: Verified) -> Page:
    problem = simulation.problem
    sections = [
        Section("Response", _responses(simulation, {"response": verified})),
        _limits(problem, result),
        _conditions(result),
        Section("Design", [Grid(["Variable", "Value"], list(result.design.items()))] if result.design else []),
    ]
    tone, figures = (
        "neutral" if result.status == "feasible" else "bad",
        dict(zip(problem.objectives, map(shown, verified.objectives(problem)), strict=True)),
    )
    return Page(
        f"Simulation of {problem.title}",
        result.headline(),
        tone,
        figures,
        _noted(problem, sections),
        _footnote(problem),
    )


def optimized_page(found: Winner, result: Optimized, before: Verified | None) -> Page:
    evaluator, problem, after, history = found.searched, found.evaluator.problem, found.best, found.history
    titles = {"actor_value": "The actor's value", "critic_loss": "The critic's loss", "reward": "Reward per episode"}
    progress = _progress({"best": evaluator})
    sections = [
        _front(problem, result),
        Section("Response before and after", _responses(evaluator.simulation, {"before": before, "after": after})),
        _variables(problem, result),
        _limits(problem, result),
        _conditions(result),
        Section(
            "Under tolerances",
            [str(result.robustness or "None are stated. Add [tolerances] for a design that holds up across them.")]
            if result.robustness or not problem.tolerances
            else [],
        ),
        Section(
            "Search",
            []
            if result.front
            else [progress, Grid(["Why simulations failed", "Count"], list(result.failures.items()))],
        ),
        Section("Training", [training_curves(history, "episode", titles)] if history else []),
    ]
    figures = {
        f"{problem.objectives[0]} at the start": shown(result.start_objective),
        "At the knee" if result.front else "After": shown(result.objective),
        "Method": result.method,
        "Simulations": shown(result.simulations),
    }
    tone = "bad" if not result.succeeded else "good" if result.start_feasible else "neutral"
    return Page(
        f"Design of {problem.title}", result.headline(), tone, figures, _noted(problem, sections), _footnote(problem)
    )


def _front(problem: Problem, result: Optimized) -> Section:
    if not result.front:
        return Section("The front", [])
    values, knee = np.array([point.objectives for point in result.front]).T, [point.knee for point in result.front]
    charts = [
        Chart(
            f"{problem.objectives[b]} against {problem.objectives[a]}",
            problem.objectives[a],
            problem.objectives[b],
            [
                line("front", values[a], values[b]) | {"mode": "markers"},
                line("knee", values[a, knee], values[b, knee])
                | {"mode": "markers", "marker": {"size": 14, "symbol": "diamond"}},
            ],
        )
        for a, b in combinations(range(len(values)), 2)
    ]
    rows = [[*point.objectives, *point.design.values(), "knee" if point.knee else ""] for point in result.front]
    table = Grid([*problem.objectives, *problem.variables, ""], rows)
    return Section(
        "The front",
        [
            "No design found beats one of these in every objective. The rest of this report shows the knee.",
            charts,
            table,
        ],
    )


def fitted_page(simulation: Simulation, result: Fitted) -> Page:
    problem, table, charts = simulation.problem, {k: np.array(v) for k, v in result.tables["residuals"].items()}, []
    for run, signal in dict.fromkeys(zip(table["run"], table["signal"], strict=True)):
        own = {name: values[(table["run"] == run) & (table["signal"] == signal)] for name, values in table.items()}
        title, dots = f"{signal}, run {run}" if len(problem.measured) > 1 else signal, {"mode": "markers"}
        both = [
            line("measured", own["time"], own["measured"], BASELINE) | dots | _RINGS,
            line("fitted", own["time"], own["fitted"], COLOURS[0]),
        ]
        left = line("residual", own["time"], own["residual"]) | dots
        charts.append([Chart(title, "time", "", both), Chart(f"Measured less fitted {title}", "time", "", [left])])
    rows = [
        [name, v.start, result.design[name], result.standard_errors[name], v.min, v.max]
        for name, v in problem.variables.items()
    ]
    header = ["Parameter", "Start", "Fitted", "Standard error", "Lowest allowed", "Highest allowed"]
    sections = _noted(problem, [Section("Parameters", [Grid(header, rows)]), Section("Fit and residuals", charts)])
    return Page(
        f"Fit of {problem.title}",
        result.headline(),
        "bad" if result.doubts() else "good",
        {},
        sections,
        _footnote(problem),
    )


def compared_page(evaluators: dict[str, Evaluator], result: Compared) -> Page:
    problem, most = evaluators["auto"].problem, evaluators["auto"].cap
    rows = [[c.method, c.objective, c.status, c.simulations, round(c.seconds, 1)] for c in result.methods]
    parts: list[Grid | Chart] = [
        Grid(["Method", "Objective", "Status", "Simulations", "Seconds"], rows),
        _progress(evaluators, height=380),
    ]
    verdict = (
        f"Each method was allowed {most:,.0f} simulations. "
        "The default counts a run for slopes as one, and stops when it is done."
    )
    return Page(
        f"Methods compared on {problem.title}", verdict, "neutral", {}, [Section("Results", parts)], _footnote(problem)
    )


def _variables(problem: Problem, result: Optimized) -> Section:
    influence = result.variables
    if not influence or any(each.objective_percent is None for each in influence.values()):
        known = [[name, v.start, result.design[name], v.min, v.max] for name, v in problem.variables.items()]
        return Section("Design", [Grid(["Variable", "Start", "Result", "Lowest allowed", "Highest allowed"], known)])
    rows = [
        [
            name,
            v.start,
            result.design[name],
            v.min,
            v.max,
            f"at its {influence[name].on_bound}" * bool(influence[name].on_bound),
            influence[name].breaks_a_limit,
        ]
        for name, v in problem.variables.items()
    ]
    names = sorted(influence, key=lambda name: -(influence[name].objective_percent or 0))
    effects = bars("change", names, [influence[name].objective_percent for name in names])
    return Section(
        "Design",
        [
            "A variable that sits on a bound might do better beyond it. "
            "A nudge is a twentieth of the range, or the next choice.",
            Grid(
                [
                    "Variable",
                    "Start",
                    "Result",
                    "Lowest allowed",
                    "Highest allowed",
                    "On a bound",
                    "A nudge breaks a limit",
                ],
                rows,
            ),
            Chart(
                "Which variables matter: what a nudge does to the objective", "", "%", [effects], layout={"height": 240}
            ),
        ],
    )


def _conditions(result: Simulated) -> Section:
    rows = list(result.conditions.items())
    return Section(
        "Operating conditions",
        ["The charts show the one with the worst objective.", Grid(["Condition", "Objective"], rows)] if rows else [],
    )


def _noted(problem: Problem, sections: list[Section]) -> list[Section]:
    return [Section("About this model", [problem.note] if problem.note else []), *sections]


def _limits(problem: Problem, result: Simulated) -> Section:
    rows = [[text, str(problem.limits[text]), v.value, round(v.margin_percent, 2)] for text, v in result.limits.items()]
    return Section("Limits", [Grid(["Measure", "Limit", "Value", "Margin, %"], rows)] if rows else [])


def _responses(simulation: Simulation, designs: dict[str, Verified | None]) -> list[Chart | list[Chart]]:
    """The signal inside each measure, in the objective's worst condition: the objective's first, and wide."""
    charts, problem, equations = [], simulation.problem, simulation.equations
    responses: dict[str, Run] = {name: d.worst_run for name, d in designs.items() if d}
    # A limit on an expression such as 2*peak(x) is not a level of the signal itself.
    limits = dict(zip(equations.bare[len(problem.objectives) :], problem.limits.values(), strict=True))
    for place, reduction in enumerate(equations.reductions):
        if reduction.kind == "peak_gain":
            charts += _bode(reduction, responses)
        if reduction.loop is not None or not problem.duration:
            continue
        traces = [
            line(
                name,
                r.grid.inside.ravel(),
                r.probes[reduction.probes[0]].ravel(),
                BASELINE if name == "before" else COLOURS[0],
            )
            for name, r in responses.items()
        ]
        which = "" if place in equations.bare else f"the {reduction.kind} of "
        levels = _levels(reduction.kind, limits[place]) if place in limits else []
        charts.append(Chart(f"The signal in {which}{reduction.text}", "time", "", traces, levels))
    return [charts[0], charts[1:]] if charts else []


def _bode(reduction: Reduction, runs: dict[str, Run]) -> list[Chart]:
    assert reduction.loop is not None
    gains, phases = [], []
    for name, run in runs.items():
        system = call(reduction.loop, run.grid.inside[-1, -1:], run.final_state, run.values).T
        grid, colour = (
            frequencies_of(np.linalg.eigvals(system[:-1, :-1]), 10, 600),
            BASELINE if name == "before" else COLOURS[0],
        )
        found = response(system, grid)
        gains.append(line(name, grid, np.abs(found), colour))
        phases.append(line(name, grid, np.degrees(np.unwrap(np.angle(found))), colour))
    axis = "radians per unit of time"
    return [
        Chart(f"The gain in {reduction.text}", axis, "", gains, layout={"xaxis": LOG_AXIS, "yaxis": LOG_AXIS}),
        Chart(f"The phase in {reduction.text}", axis, "degrees", phases, layout={"xaxis": LOG_AXIS}),
    ]


def _levels(kind: str, limit: Bounds) -> list[float]:
    """The values that the signal may not cross."""
    if kind == "peak" and limit.max is not None:
        return [limit.max, -limit.max]
    level = {"highest": limit.max, "lowest": limit.min}.get(kind)
    return [] if level is None else [level]


def _progress(evaluators: dict[str, Evaluator], **layout: int) -> Chart:
    traces = [_best_so_far(name, evaluator) for name, evaluator in evaluators.items()]
    return Chart("The best feasible objective so far", "simulations", "", traces, layout={"xaxis": LOG_AXIS, **layout})


def _best_so_far(name: str, evaluator: Evaluator) -> Trace:
    best = np.fmin.accumulate([o.cost if o.feasible else np.nan for o in evaluator.outcomes])
    return line(name, np.linspace(1, evaluator.count, len(best)).round(), evaluator.problem.sign * best)
