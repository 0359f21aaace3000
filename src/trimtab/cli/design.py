"""`trimtab design`."""

from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import Json, Out, Seed, TimeLimit, run
from trimtab.files.errors import InputError

app = typer.Typer()
Problem = Annotated[Path, typer.Argument(help="The problem file, in TOML.")]


def _values(assignments: list[str]) -> dict[str, float]:
    try:
        return {name.strip(): float(value) for name, value in (text.split("=") for text in assignments)}
    except ValueError:
        raise InputError(f"--set takes NAME=NUMBER, such as --set k=0.5, but got {' '.join(assignments)}.") from None


@app.command()
def simulate(
    problem: Problem,
    out: Out,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Replace a variable or constant.")
    ] = None,
    json: Json = False,
) -> None:
    """Simulate one design."""
    from trimtab import design

    run(lambda: design.simulate(problem, out, values=_values(assignments or [])), json, out)


@app.command()
def optimize(
    problem: Problem,
    out: Out,
    method: Annotated[str, typer.Option(help="auto, ddpg or pso.")] = "auto",
    simulations: Annotated[int, typer.Option(help="The most simulations to run.")] = 2_000,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    json: Json = False,
) -> None:
    """Find the best design that keeps the limits."""
    from trimtab import design

    run(
        lambda: design.optimize(problem, out, method=method, simulations=simulations, seed=seed, time_limit=time_limit),
        json,
        out,
    )
