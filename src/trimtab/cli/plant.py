"""`trimtab plant`."""

from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import Json, Out, Seed, TimeLimit, assigned, run

app = typer.Typer()
Log = Annotated[list[Path], typer.Argument(help="CSV, TSV, Excel or Parquet files, or folders of them.")]
Spec = Annotated[Path, typer.Option(help="The spec, in TOML.")]
Model = Annotated[Path, typer.Argument(help="The folder that `plant train` wrote.")]
Port = Annotated[int, typer.Option(help="The page's port. 0 takes any that is free.")]
ModelOut = Annotated[Path, typer.Option(help="The folder for the model and its report.")]
DateOrder = Annotated[str | None, typer.Option(help="dmy, mdy or ymd, if the dates leave it open.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, if the numbers leave it open.")]
TimeZone = Annotated[str | None, typer.Option(help="Such as Europe/Paris, for a log in local time.")]
Encoding = Annotated[str | None, typer.Option(help="Such as cp1251, if the text is not UTF-8.")]
Sheet = Annotated[str | None, typer.Option(help="The workbook's sheet.")]


@app.command()
def init(
    log: Log,
    out: Annotated[Path, typer.Option(help="The spec to write.")] = Path("plant.toml"),
    period: Annotated[str | None, typer.Option(help="Such as 10min. A log with no time column needs it.")] = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    time_zone: TimeZone = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Draft a spec from a log, for you to confirm."""
    from trimtab import plant

    run(
        lambda: plant.init(
            log,
            out,
            period=period,
            date_order=date_order,
            decimal=decimal,
            time_zone=time_zone,
            encoding=encoding,
            sheet=sheet,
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
def advise(
    model: Model,
    recent_rows: Log,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    time_zone: TimeZone = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Advise the setpoints for the row after the newest."""
    from trimtab import plant

    run(
        lambda: plant.advise(
            model,
            recent_rows,
            date_order=date_order,
            decimal=decimal,
            time_zone=time_zone,
            encoding=encoding,
            sheet=sheet,
        ),
        json,
    )


@app.command()
def whatif(
    model: Model,
    recent_rows: Log,
    changes: Annotated[list[str], typer.Option("--set", metavar="NAME=VALUE", help="A setpoint's new value.")],
    out: Annotated[Path | None, typer.Option(help="A folder for a report with charts.")] = None,
    json: Json = False,
) -> None:
    """Say what a change of setpoints would do."""
    from trimtab import plant

    run(lambda: plant.whatif(model, recent_rows, assigned(changes), out), json, out)


@app.command()
def experiment(
    log: Log,
    spec: Spec,
    start: Annotated[str, typer.Option(metavar="TIME", help="When the test starts, such as 2027-03-01T06:00.")],
    out: Out,
    trial: Annotated[bool, typer.Option("--trial", help="Plan a trial with advice on and off instead.")] = False,
    setpoint: Annotated[list[str] | None, typer.Option(help="Step this one. By default, those not yet known.")] = None,
    precision: Annotated[float | None, typer.Option(metavar="PERCENT", help="Of the objective, at 95%.")] = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Plan a step test for what the log cannot tell, and write plan.csv."""
    from trimtab import plant

    run(
        lambda: plant.experiment(
            log, spec, start, out, trial=trial, setpoints=setpoint or (), precision=precision, seed=seed
        ),
        json,
        out,
    )


@app.command()
def verify(
    log: Annotated[list[Path], typer.Argument(help="The trial's log, or the record that `plant serve` wrote.")],
    out: Out,
    spec: Annotated[Path | None, typer.Option(help="The spec, for a log.")] = None,
    advised: Annotated[str | None, typer.Option(metavar="COLUMN", help="1 while advice was in force, else 0.")] = None,
    json: Json = False,
) -> None:
    """Measure the gain of a trial with advice on and off."""
    from trimtab import plant

    run(lambda: plant.verify(log[0] if len(log) == 1 else log, spec, out, advised=advised), json, out)


@app.command()
def update(
    model: Model,
    new_log: Log,
    out: ModelOut,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    time_zone: TimeZone = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Train again with a newer log, and say whether the new one is better."""
    from trimtab import plant

    run(
        lambda: plant.update(
            model,
            new_log,
            out,
            seed=seed,
            time_limit=time_limit,
            date_order=date_order,
            decimal=decimal,
            time_zone=time_zone,
            encoding=encoding,
            sheet=sheet,
        ),
        json,
        out,
    )


@app.command()
def serve(
    model: Model,
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs TRIMTAB_TOKEN to be set.")] = "127.0.0.1",
    record: Annotated[Path | None, typer.Option(help="The SQLite file. By default, MODEL.record.sqlite.")] = None,
    opcua: Annotated[Path | None, typer.Option(help="Read rows from the OPC UA server in this TOML file.")] = None,
    replay: Annotated[Path | None, typer.Option(help="Play this log as if it were live.")] = None,
    speed: Annotated[float | None, typer.Option(help="The replay's pace, in times real time.")] = None,
    stale_after: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Withdraw advice after this long with no row.")
    ] = None,
    rehearsal: Annotated[
        bool, typer.Option("--rehearsal", help="Take rows whose times are not the present, as from a simulator.")
    ] = False,
    plan: Annotated[
        Path | None, typer.Option(help="A trial's plan.csv, in whose periods off advice is withheld.")
    ] = None,
    json: Json = False,
) -> None:
    """Serve live advice and the operator's page, and keep a record."""
    from trimtab import plant

    run(
        lambda: plant.serve(
            model,
            port=port,
            host=host,
            record=record,
            opcua=opcua,
            replay=replay,
            speed=speed,
            stale_after=stale_after,
            rehearsal=rehearsal,
            plan=plan,
        ),
        json,
    )


@app.command()
def review(
    record: Annotated[Path, typer.Argument(help="The SQLite file that `plant serve` wrote.")],
    out: Out,
    json: Json = False,
) -> None:
    """Export a record as a log, and report predicted against realised effects."""
    from trimtab import plant

    run(lambda: plant.review(record, out), json, out)
