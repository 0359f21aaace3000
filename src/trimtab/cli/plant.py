"""`trimtab plant`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import Json, Out, Seed, TimeLimit, run

app = typer.Typer()
Log = Annotated[list[Path], typer.Argument(help="CSV, TSV, Excel or Parquet files, or folders of them.")]
Spec = Annotated[Path, typer.Option(help="The spec, in TOML.")]
Model = Annotated[Path, typer.Argument(help="The folder that `plant train` wrote.")]
ModelOut = Annotated[Path, typer.Option(help="The folder for the model and its report.")]


@app.callback()
def use_one_blas_thread() -> None:
    """Training solves many small systems. On a busy machine, OpenBLAS's threads wait on each other for most of it.

    This takes effect only before NumPy is imported.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@app.command()
def init(
    log: Log,
    out: Annotated[Path, typer.Option(help="The spec to write.")] = Path("plant.toml"),
    date_order: Annotated[str | None, typer.Option(help="dmy, mdy or ymd, if the dates leave it open.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, if the numbers leave it open.")] = None,
    time_zone: Annotated[str | None, typer.Option(help="Such as Europe/Paris, for a log in local time.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1250, if names come out garbled.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet.")] = None,
    json: Json = False,
) -> None:
    """Draft a spec from a log, for you to confirm."""
    from trimtab import plant

    run(
        lambda: plant.init(
            log, out, date_order=date_order, decimal=decimal, time_zone=time_zone, encoding=encoding, sheet=sheet
        ),
        json,
    )


@app.command()
def inspect(log: Log, spec: Spec, out: Out, json: Json = False) -> None:
    """Say whether a log can support advice."""
    from trimtab import plant

    run(lambda: plant.inspect(log, spec, out), json, out)


@app.command()
def train(
    log: Log,
    spec: Spec,
    out: ModelOut,
    method: Annotated[str, typer.Option(help="auto, response, ensemble or bcq.")] = "auto",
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
