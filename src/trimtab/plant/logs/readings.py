"""Each column's readings from all of a log's tables, in time order, one for each time stamp."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from trimtab.files.errors import InputError, refuse, suggest
from trimtab.files.text import match_name
from trimtab.plant.logs import quality
from trimtab.plant.logs.categories import Labels
from trimtab.plant.logs.sources import Source
from trimtab.plant.logs.stamps import read_stamps, repeated_hours
from trimtab.plant.logs.survey import Survey
from trimtab.plant.logs.tally import Tally
from trimtab.plant.spec import ROW_NUMBER, LogFormat

SHARED_STAMP = "shares its time stamp with an earlier, different reading"


class Series(NamedTuple):
    times: np.ndarray
    values: np.ndarray


NO_READINGS = Series(np.zeros(0, np.int64), np.zeros(0))


@dataclass
class Readings:
    series: dict[str, Series]
    stamps: np.ndarray
    """Every distinct time at which something was recorded."""
    rows: int
    zone: tzinfo | None
    dated: bool
    form: LogFormat
    """The settings, with what the log settled by itself filled in."""
    labels: Labels = field(default_factory=dict)


def read_readings(
    sources: list[Source],
    columns: list[str],
    form: LogFormat,
    tally: Tally,
    text: Collection[str] = (),
    whole_log: bool = False,
) -> Readings:
    """`text` are the columns that hold labels. Only a `whole_log` can settle what its quality codes mean."""
    place = ", ".join(source.table.place for source in sources[:3])
    absent = [name for name in columns if not any(match_name(name, source.names) for source in sources)]
    first = sources[0]
    refuse(
        place,
        [
            f"there is no tag {name!r}. {suggest(name, first.names)}" if first.layout else first.table.missing(name)
            for name in absent
        ],
    )
    useful = [source for source in sources if any(match_name(name, source.names) for name in columns)]
    timed = zip(useful, _time_columns(useful, form), strict=True)
    tables = [cells for source, time in timed if (cells := source.read(time, columns, form.decimal, tally, text))]
    if not tables:
        raise InputError(f"{place}: there is a header, but no rows. Export the log again.")
    if whole_log and not (form.good_quality or form.quality_coding):
        codes = [codes for cells in tables for _, codes in cells.unchecked.values() if codes is not None]
        form = form.model_copy(update={"quality_coding": quality.coding_of(codes, place)})
    for cells in tables:
        cells.keep_good(columns, form, tally)
    times, order = read_stamps(tables, form)
    if len({(bool(read.zone), read.dated) for read in times}) > 1:
        raise InputError(
            f"{place}: some files' times have a date or a time zone that others lack. "
            "Set time_zone, or export them alike."
        )

    parts: dict[str, list[Series]] = defaultdict(list)
    stamps = []
    for cells, read in zip(tables, times, strict=True):
        when, known = read.values.fill_null(0).to_numpy(), read.values.is_not_null().to_numpy()
        tally.rows(len(known) - known.sum(), f"no time in {form.time!r}")
        if read.dated and not read.zone and cells.groups is None:
            known = known & ~repeated_hours(when, known, tally)
        stamps.append(when if (every := known.all()) else when[known])
        for name in list(cells.values):
            rows, values = cells.rows.pop(name), cells.values.pop(name)
            kept = slice(None) if every else known if rows is None else known[rows]
            parts[name].append(Series(stamps[-1] if rows is None else when[rows][kept], values[kept]))
    all_stamps = stamps[0] if len(stamps) == 1 else np.concatenate(stamps)
    series = {name: in_order(name, parts.pop(name, []), tally) for name in columns}
    settled = {"date_order": form.date_order or order, "decimal": form.decimal or tables[0].decimal}
    distinct = all_stamps if _rising(all_stamps) else _distinct(np.sort(all_stamps))
    if not len(distinct):
        raise InputError(f"{place}: every row is in an hour that the clock showed twice. Set time_zone.")
    return Readings(
        series,
        distinct,
        sum(len(t.lines) for t in tables),
        times[0].zone,
        times[0].dated,
        form.model_copy(update=settled),
        {code: label for cells in reversed(tables) for code, label in cells.labels.items()},
    )


def _time_columns(sources: list[Source], form: LogFormat) -> list[str]:
    """Among several tables, one that names its time column otherwise uses its only column of dates and times."""
    if form.time == ROW_NUMBER and (len(sources) > 1 or sources[0].layout):
        raise InputError(
            f"{sources[0].table.place}: a log with no time column must be one table, with a column for each tag. "
            "Join it into one, or add times."
        )
    named = [source.table.has(form.time) for source in sources]
    if all(named) or not any(named):
        return [form.time] * len(sources)
    return [
        form.time if has else Survey.of(source.table).only_time_column() or form.time
        for source, has in zip(sources, named, strict=True)
    ]


def _distinct(ordered: np.ndarray) -> np.ndarray:
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)]]


def _rising(times: np.ndarray) -> bool:
    return bool((times[1:] > times[:-1]).all())


def in_order(name: str, parts: list[Series], tally: Tally) -> Series:
    """A repeated stamp keeps its first reading. Where repeats are rare, readings that disagree are all distrusted."""
    times, values = parts[0] if len(parts) == 1 else map(np.concatenate, zip(NO_READINGS, *parts, strict=True))
    if _rising(times):
        return Series(times, values)
    order = np.argsort(times, kind="stable")
    times, values = times[order], values[order]
    first = np.r_[True, times[1:] != times[:-1]]
    stamp, kept = np.cumsum(first) - 1, values[first]
    differs = ~first & ~np.isclose(values, kept[stamp], rtol=1e-9, atol=0, equal_nan=True)
    tally.cells((~first & ~differs).sum(), name, "repeats a reading")
    tally.cells(differs.sum(), name, SHARED_STAMP)
    if len(disputed := np.unique(stamp[differs])) * 20 < len(kept):
        tally.cells(np.isfinite(kept[disputed]).sum(), name, "another reading with its time stamp disagrees")
        kept[disputed] = np.nan
    return Series(times[first], kept)
