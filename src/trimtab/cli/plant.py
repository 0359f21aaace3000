"""`trimtab plant`."""

from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import Json, Out, Seed, TimeLimit, run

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
