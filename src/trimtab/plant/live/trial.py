"""A trial with advice on and off: following its plan, and reading it back from the record."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trimtab.files import limits
from trimtab.files.errors import InputError, refuse
from trimtab.files.format import TableFormat
from trimtab.files.opening import open_tables
from trimtab.files.tables import LINE, whole_table
from trimtab.files.times import microseconds, moment, read_times
from trimtab.plant.live.deployment import versions
from trimtab.plant.live.record import Record
from trimtab.plant.logs.prepare import Log, even_rows
from trimtab.plant.logs.readings import Readings, Series
from trimtab.plant.logs.tally import Tally
from trimtab.plant.stored import PlantModel

ADVISED = "(advised)"
"""The name under which the record holds, with each row, whether the plan had advice on."""
_LASTS_ROWS = 32
"""With no plan, how long an acceptance counts as advice being in force."""


@dataclass(frozen=True)
class Plan:
    """Each row holds until the next, and the last marks the end."""

    times: np.ndarray
    advised: np.ndarray
    zoned: bool

    @staticmethod
    def read(path: str | Path, form: TableFormat) -> "Plan":
        names, form = ["time", "advised"], TableFormat(date_order=form.date_order, time_zone=form.time_zone)
        rows = whole_table(tables := open_tables(path, names), names, limits.FLIGHTS, "rows")
        times = read_times(rows["time"], rows[LINE], str(path), form)
        advised = tables[0].number_reader(None).read([rows["advised"]], rows[LINE])["advised"].values
        bad = rows[LINE].filter(times.values.is_null().to_numpy() | ~np.isin(advised, [0, 1]) | (not times.dated))
        refuse(path, [f"line {line}: each row needs a date and time, and 1 or 0. Correct it." for line in bad])
        order = np.argsort(stamps := times.values.to_numpy())
        return Plan(stamps[order], advised[order], bool(times.zone))

    def marked(self, readings: Readings) -> Readings:
        """With the plan's state, for the rows that it covers."""
        if not readings.dated or bool(readings.zone) != self.zoned:
            raise InputError("The plan's times and the rows' must both have a zone, or both lack it. Plan it again.")
        stamps = readings.stamps[(readings.stamps >= self.times[0]) & (readings.stamps < self.times[-1])]
        states = self.advised[np.searchsorted(self.times, stamps, "right") - 1]
        return replace(readings, series=readings.series | {ADVISED: Series(stamps, states)})

    def pause(self, readings: Readings) -> str | None:
        """Why no advice is given after the newest of `readings`, if the plan has it off."""
        place = int(np.searchsorted(self.times, readings.stamps[-1], "right"))
        if not 0 < place < len(self.times) or self.advised[place - 1]:
            return None
        until = self.times[place + np.argmax(np.r_[self.advised[place:-1], 1])]
        return f"Advice is off for the trial until {moment(until, readings.zone)}. Run the plant as you usually would."


def is_record(log: object) -> bool:
    if not (isinstance(log, str | Path) and Path(log).is_file()):
        return False
    with Path(log).open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def recorded_trial(path: Path) -> tuple[Log, np.ndarray, list[str]]:
    """The record's rows, whether advice was in force at each, and any notes on that."""
    with closing(Record(path, write=False)) as record, record.faults():
        used = versions(record)
        model = PlantModel.from_bytes(record.model(used[-1]), path) if used else None
        if not model or not (readings := record.readings(model.about.spec, [*model.about.columns, ADVISED])):
            raise InputError(f"{path}: there are no rows in it yet. Run the trial first.")
        responses = record.responses()[::-1]
    spec, (stamps, states) = model.about.spec, readings.series.pop(ADVISED)
    rows, period = (
        even_rows(readings, spec, model.about.formulas, Tally(), end_at_newest=True),
        microseconds(spec.period),
    )
    notes, lasts = list[str](), period
    if not len(stamps):
        notes.append("Advice counts as on after an acceptance. Operators chose those times, so prefer a planned trial.")
        stamps, states = np.reshape([(r.issued.time + 1, r.accepted) for r in responses], (-1, 2)).T
        lasts = period * max(_LASTS_ROWS, 2 * spec.pace)
    last = np.searchsorted(stamps, rows.times, "right")
    fresh = rows.times - np.r_[-np.inf, stamps][last] < lasts
    return rows, np.where(fresh, np.r_[np.nan, states][last], 0 if notes else np.nan), notes
