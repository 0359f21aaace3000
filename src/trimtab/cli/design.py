"""`trimtab design`."""

from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import Json, Out, Seed, TimeLimit, assigned, run

app = typer.Typer()
Problem = Annotated[Path, typer.Argument(help="The problem file, in TOML.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Replace a constant, or a variable's start.")
]
Simulations = Annotated[int | None, typer.Option(help="The most runs of the model, with those for checks.")]


@app.command()
def simulate(
    problem: Problem,
    out: Out,
    assignments: Assignments = None,
    json: Json = False,
) -> None:
    """Simulate one design."""
    from trimtab import design

    run(lambda: design.simulate(problem, out, values=assigned(assignments or [])), json, out)


@app.command()
def optimize(
    problem: Problem,
    out: Out,
    method: Annotated[str, typer.Option(help="auto, ddpg, pso or cmaes.")] = "auto",
    simulations: Simulations = None,
    assignments: Assignments = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Simulate on this Dask cluster.")] = None,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    json: Json = False,
) -> None:
    """Find the best design that keeps the limits. Run it again to resume, if it was stopped."""
    from trimtab import design

    run(
        lambda: design.optimize(
            problem,
            out,
            method=method,
            simulations=simulations,
            scheduler=scheduler,
            seed=seed,
            time_limit=time_limit,
            values=assigned(assignments or []),
        ),
        json,
        out,
    )


@app.command()
def fit(
    problem: Problem,
    out: Out,
    simulations: Simulations = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    json: Json = False,
) -> None:
    """Find the parameters with which the model matches measurements."""
    from trimtab import design

    run(
        lambda: design.fit(
            problem, out, simulations=simulations, values=assigned(assignments or []), seed=seed, time_limit=time_limit
        ),
        json,
        out,
    )


@app.command()
def compare(
    problem: Problem,
    out: Out,
    simulations: Annotated[int, typer.Option(help="The most that each method may run.")] = 600,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    json: Json = False,
) -> None:
    """Run the default, DDPG, PSO and CMA-ES on one budget."""
    from trimtab import design

    run(lambda: design.compare(problem, out, simulations=simulations, seed=seed, time_limit=time_limit), json, out)
