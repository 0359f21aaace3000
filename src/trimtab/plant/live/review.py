"""`review`: a record as a log to train on, with what became of the advice."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from trimtab.files.errors import InputError
from trimtab.files.output import as_text, csv_bytes
from trimtab.files.times import UNITS, stated_unit
from trimtab.plant.advice.drift import drift
from trimtab.plant.live.deployment import versions
from trimtab.plant.live.effects import episodes
from trimtab.plant.live.record import Record, Response
from trimtab.plant.live.report import review_page
from trimtab.plant.live.results import Reviewed
from trimtab.plant.logs.prepare import Log, even_rows
from trimtab.plant.logs.readings import Readings
from trimtab.plant.logs.tally import Tally
from trimtab.plant.spec import Spec
from trimtab.plant.stored import PlantModel
from trimtab.report.result import Output


def review(record: str | Path, out: str | Path | None = None) -> Reviewed:
    """Report on a record, which may be in use, and write `log.csv` and `responses.csv` to `out`."""
    output = Output(out, ["log.csv", "responses.csv"])
    with closing(Record(Path(record), write=False)) as stored, stored.faults():
        used = list(dict.fromkeys(version for _, version, _ in stored.deployments()))
        models = {version: PlantModel.from_bytes(stored.model(version), record) for version in used}
        current = models[versions(stored)[-1]] if used else None
        if not current or not (readings := stored.readings(current.about.spec, current.about.columns)):
            raise InputError(f"{record}: there are no rows in it yet. Review it once the service has had some.")
        responses, advice = stored.responses()[::-1], stored.count("advice")
    spec, found = current.about.spec, []
    exports = {"log.csv": _log_csv(readings, spec), "responses.csv": _responses_csv(responses, spec)} if out else {}

    def rows_for(model: PlantModel) -> Log:
        own = replace(readings, series=dict(readings.series))
        return even_rows(own, model.about.spec, model.about.formulas, Tally(), end_at_newest=True)

    log = rows_for(current)
    for version, model in models.items():
        if accepted := [r for r in responses if r.accepted and r.issued.version == version]:
            found += episodes(log if model is current else rows_for(model), model, accepted)
    result = Reviewed(
        objective=spec.label(spec.objective),
        start=log.when(0),
        end=log.when(-1),
        rows=readings.rows,
        advice=advice,
        accepted=sum(response.accepted for response in responses),
        dismissed=dict(Counter(r.reason for r in responses if not r.accepted).most_common()),
        models=used,
        episodes=found,
        drift=drift(current, log),
    )
    output.write(result, lambda: review_page(result, log), exports)
    return result


def _log_csv(readings: Readings, spec: Spec) -> bytes:
    """Spelled so that the same spec reads it. A failed reading is NaN, and where there was none the cell is empty."""
    if readings.dated:
        spelling = "%Y-%m-%dT%H:%M:%S%.f" + "Z" * bool(readings.zone)
        times = pl.Series(readings.stamps).cast(pl.Datetime("us")).dt.to_string(spelling)
    else:
        times = pl.Series(readings.stamps / UNITS[stated_unit(spec.time, spec) or "s"])
    labels = {code: as_text(label) for code, label in readings.labels.items()}
    blank = pl.repeat(None, len(times), dtype=pl.Float64, eager=True)
    columns = [blank.clone().scatter(np.searchsorted(readings.stamps, t), v) for t, v in readings.series.values()]
    columns = [
        column.replace_strict(labels, default=None, return_dtype=pl.String) if name in spec.text_columns else column
        for name, column in zip(readings.series, columns, strict=True)
    ]
    table = pl.DataFrame({str(place): column for place, column in enumerate([times, *columns])})
    header = csv_bytes([spec.time, *readings.series], [])
    body = table.write_csv(include_header=False, decimal_comma=spec.decimal == ",", line_terminator="\r\n")
    return (header.decode("utf-8-sig") + body).encode(spec.encoding) if spec.encoding else header + body.encode()


def _responses_csv(responses: list[Response], spec: Spec) -> bytes:
    header = ["advice_id", "row_time", "answered_at", "model", "response", "reason"]
    rows = [
        [
            r.issued.id,
            r.issued.advice.time,
            datetime.fromtimestamp(r.at, UTC).isoformat(timespec="seconds"),
            r.issued.version,
            "accepted" if r.accepted else "dismissed",
            r.reason,
            *(
                values.get(name)
                for name in spec.actions
                for values in (r.issued.advice.current, r.issued.advice.setpoints)
            ),
        ]
        for r in responses
    ]
    return csv_bytes([*header, *(f"{name} {side}" for name in spec.actions for side in ("was", "advised"))], rows)
