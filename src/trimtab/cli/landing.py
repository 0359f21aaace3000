"""`trimtab landing`."""

from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import Json, Out, Seed, TimeLimit, run

app = typer.Typer()
Flights = Annotated[Path, typer.Argument(help="An OR-Library file or, with --airport, a table of flights.")]
Runways = Annotated[int | None, typer.Option(help="How many runways. By default 1, or those of the airport file.")]
Airport = Annotated[Path | None, typer.Option(help="The airport file, in TOML.")]
Effort = Annotated[
    int | None, typer.Option(help="Stop by work done, from 1 to 30, for the same schedule on any machine.")
]


@app.command()
def solve(
    flights: Flights,
    out: Out,
    runways: Runways = None,
    airport: Airport = None,
    method: Annotated[str, typer.Option(help="auto, fcfs, pso, ddpg, dqn or dqn-pso.")] = "auto",
    policy: Annotated[
        Path | None, typer.Option(help="From `landing train`. Without it, a learned method trains first.")
    ] = None,
    prove: Annotated[bool, typer.Option("--prove", help="Tighten a lower bound until it meets the cost.")] = False,
    effort: Effort = None,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    json: Json = False,
) -> None:
    """Schedule the flights, and write schedule.csv."""
    from trimtab import landing

    run(
        lambda: landing.solve(
            flights,
            out,
            runways=runways,
            airport=airport,
            method=method,
            policy=policy,
            prove=prove,
            effort=effort,
            seed=seed,
            time_limit=time_limit,
        ),
        json,
        out,
    )


@app.command()
def compare(
    flights: Annotated[Path, typer.Argument(help="A table of flights.")],
    airport: Annotated[list[Path], typer.Option(help="An airport file. Give it once for each.")],
    out: Out,
    effort: Effort = None,
    time_limit: TimeLimit = None,
    json: Json = False,
) -> None:
    """Schedule one day under two or more airport files, side by side."""
    from trimtab import landing

    run(lambda: landing.compare(flights, airport, out, time_limit=time_limit, effort=effort), json, out)


@app.command()
def check(
    flights: Flights,
    schedule: Annotated[Path, typer.Argument(help="A table with id, runway and time.")],
    runways: Runways = None,
    airport: Airport = None,
    json: Json = False,
) -> None:
    """Check a schedule against every rule."""
    from trimtab import landing

    run(lambda: landing.check(flights, schedule, runways=runways, airport=airport), json)


@app.command()
def replay(
    flights: Annotated[Path, typer.Argument(help="A table of flights.")],
    airport: Annotated[Path, typer.Option(help="The airport file, in TOML.")],
    out: Out,
    events: Annotated[
        Path | None, typer.Option(help="A table of time, id, event and target. Simulated if left out.")
    ] = None,
    runways: Runways = None,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    json: Json = False,
) -> None:
    """Schedule the flights as they become known, beside FCFS."""
    from trimtab import landing

    run(
        lambda: landing.replay(flights, airport, out, events=events, runways=runways, seed=seed, time_limit=time_limit),
        json,
        out,
    )


@app.command()
def train(
    method: Annotated[str, typer.Option(help="ddpg or dqn.")],
    out: Annotated[Path, typer.Option(help="The folder for the policy and its report.")],
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    json: Json = False,
) -> None:
    """Train one of the paper's policies on generated traffic."""
    from trimtab import landing

    run(lambda: landing.train(method, out, seed=seed, time_limit=time_limit), json, out)
