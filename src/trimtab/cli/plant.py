"""`trimtab plant`."""

from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import Json, Seed, TimeLimit, run

app = typer.Typer()
Log = Annotated[list[Path], typer.Argument(help="CSV, TSV, Excel or Parquet files, or folders of them.")]
Spec = Annotated[Path, typer.Option(help="The spec, in TOML.")]
Model = Annotated[Path, typer.Argument(help="The folder that `plant train` wrote.")]
ModelOut = Annotated[Path, typer.Option(help="The folder for the model and its report.")]


@app.command()
def train(
    log: Log,
    spec: Spec,
    out: ModelOut,
    method: Annotated[str, typer.Option(help="auto or bcq.")] = "auto",
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    json: Json = False,
) -> None:
    """Learn an advisor from a log."""
    from trimtab import plant

    run(lambda: plant.train(log, spec, out, method=method, seed=seed, time_limit=time_limit), json, out)


@app.command()
def advise(model: Model, recent_rows: Log, json: Json = False) -> None:
    """Advise the setpoints for the row after the newest."""
    from trimtab import plant

    run(lambda: plant.advise(model, recent_rows), json)
