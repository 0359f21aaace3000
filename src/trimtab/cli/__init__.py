"""The command line. Each command calls one function, which it imports only when it runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli import design, landing, plant
from trimtab.cli.common import Json, Seed, TimeLimit, run
from trimtab.cli.libraries import set_up_libraries

app = typer.Typer(
    help="Turn an engineer's own file into a better decision, and show the evidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(plant.app, name="plant", no_args_is_help=True, help="Learn setpoint advice from a plant's log.")
app.add_typer(design.app, name="design", no_args_is_help=True, help="Tune a machine against its equations of motion.")
app.add_typer(landing.app, name="landing", no_args_is_help=True, help="Schedule aircraft onto runways.")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"trimtab {version('trimtab')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


class Job(StrEnum):
    plant = "plant"
    design = "design"
    landing = "landing"


@app.command()
def demo(
    job: Annotated[Job | None, typer.Argument(help="One job, or all three if left out.", case_sensitive=False)] = None,
    out: Annotated[Path, typer.Option(help="The folder for the examples and their reports.")] = Path("trimtab-demo"),
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Then advise the boiler live, with the operator's page.")
    ] = False,
    port: plant.Port = 8000,
    json: Json = False,
) -> None:
    """Run the jobs on generated examples."""
    from trimtab.cli.demo import run_demos, serve_demo

    if serve:
        run(lambda: serve_demo(job and job.value, out, port, seed, time_limit), json)
    run(lambda: run_demos(job and job.value, out, seed, time_limit), json, out)


def main() -> None:
    set_up_libraries()
    app()
