"""Cells as moments in time. A spelling is accepted only if it gives the one reading of the whole column."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from trimtab.files import hhmm
from trimtab.files.errors import InputError
from trimtab.files.format import TableFormat
from trimtab.files.numbers import NumberReader
from trimtab.files.zones import to_utc

SECOND = 1_000_000
DAY = 86_400 * SECOND
UNITS = {"ms": SECOND // 1000, "s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND, "d": DAY}
_EXCEL_1970, _EXCEL_2100 = 25_569, 73_051
_MOST_SHAPES = 24
_ISO = re.compile(r"(19|20)\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+][01]\d:[0-5]\d)?")
_FEW = 256
_SHAPE = re.compile(
    r"(?P<weekday>[A-Za-z]{3,9},? )??"
    r"(?:(?P<a>\d{1,4}|[A-Za-z]{3,9})(?P<ab>[-/. 年]+)(?P<b>\d{1,2}|[A-Za-z]{3,9})(?P<bc>[-/., 月]+)(?P<c>\d{1,4})"
    r"(?P<day_mark>日?)|(?P<packed>\d{8}))?"
    r"(?:(?P<join>[Tt_, ]*)(?P<clock>\d{1,2}:\d\d(?P<seconds>:\d\d)?|(?<=[T_ \d])\d{4}(?P<packed_seconds>\d\d)?)"
    r"(?P<fraction>\.\d+)?(?P<half> ?[AaPp][Mm])?(?P<zone> ?(?:[Zz]|UTC|GMT)| ?[-+][01]\d(?::?[0-5]\d)?)?)?",
    re.ASCII,
)


class AmbiguousDatesError(InputError):
    """The dates read as well with the day first as with the month first."""


@dataclass(frozen=True)
class Times:
    """Microseconds since 1970: in UTC where `zone` is known, and otherwise as the clock showed them."""

    values: pl.Series
    """Null where a cell holds no time."""
    zone: tzinfo | None = None
    date_order: str | None = None
    dated: bool = True
    """False for clock times and elapsed times."""
    elapsed: bool = False
    in_repeated_hour: bool = False
    """Whether some time is one that the clock showed twice, so that only the order of the rows could place it."""


def microseconds(duration: timedelta) -> int:
    return duration // timedelta(microseconds=1)


def moment(value: float, zone: tzinfo | None = None) -> datetime:
    utc = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(value))
    return utc.astimezone(zone) if zone else utc.replace(tzinfo=None)


def read_times(
    cells: pl.Series, lines: pl.Series, place: str, form: TableFormat, groups: pl.Series | None = None
) -> Times:
    """`groups` tells apart the series in a column that holds several, each in its own order."""
    if cells.dtype == pl.Date or isinstance(cells.dtype, pl.Datetime):
        values = (cells.cast(pl.Datetime) if cells.dtype == pl.Date else cells).dt.epoch("us")
        times = Times(values, UTC if getattr(cells.dtype, "time_zone", None) else None)
        if values.drop_nulls().lt((2 - _EXCEL_1970) * DAY).all():  # Excel puts a clock time on its day zero
            times = Times(values % DAY, dated=False)
    elif cells.dtype == pl.Time or isinstance(cells.dtype, pl.Duration):
        values = cells.cast(pl.Duration("us")).cast(pl.Int64)
        times = Times(values, dated=False, elapsed=bool(values.ge(DAY).any()))
    elif few := _few_iso(cells):
        times = few
    elif _is_hhmm(cells, form):
        times = _from_text(hhmm.with_colons(cells), lines, place, form)
    elif _holds_counts(cells):
        times = _from_counts(cells, lines, place, form)
    else:
        times = _from_text(cells.cast(pl.String), lines, place, form)
    if form.time_zone and times.dated:
        zone = ZoneInfo(form.time_zone)
        values, repeated = (times.values, False) if times.zone else to_utc(times.values, zone, groups)
        return Times(values, zone, times.date_order, in_repeated_hour=repeated)
    return times


def _is_hhmm(cells: pl.Series, form: TableFormat) -> bool:
    if form.time_unit == "hhmm":
        return hhmm.fits(cells)
    return not stated_unit(cells.name, form) and hhmm.is_certain(cells)


def _few_iso(cells: pl.Series) -> Times | None:
    """The commonest spelling needs no search, which matters to advice, as it reads a few rows again and again."""
    if cells.dtype != pl.String or not 0 < len(cells) <= _FEW:
        return None
    try:
        moments = [datetime.fromisoformat(text if text and _ISO.fullmatch(text) else "") for text in cells.to_list()]
        zone = moments[0].tzinfo
        return Times(pl.Series([microseconds(each - moment(0, zone)) for each in moments]), zone)
    except (ValueError, TypeError):  # some are spelled otherwise, or only some have a zone
        return None


def _holds_counts(cells: pl.Series) -> bool:
    sample = cells.drop_nulls().head(200).cast(pl.String).str.strip_chars()
    packed_dates = sample.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?$").all()
    counts = sample.str.contains(r"^[-+]?\d+([ ,]\d{3})*([.,]\d*)?([eE][-+]?\d+)?$")
    return not packed_dates and counts.sum() * 2 > len(sample)


def stated_unit(column: str, form: TableFormat) -> str | None:
    """The unit of a column of elapsed times, if the settings or its name give one."""
    named = re.search(r"(?:^|[\W_])(ms|min|h|d|s)(?:ec(?:ond)?|ute|(?:ou)?r|ay)?s?[\])]?$", column.lower())
    return form.time_unit if form.time_unit in UNITS else named[1] if named else None


def _from_counts(cells: pl.Series, lines: pl.Series, place: str, form: TableFormat) -> Times:
    """Elapsed time, Unix time, or Excel's days since 1900."""
    counts = NumberReader(place, form.decimal).read([cells], lines)[cells.name].values
    counts[np.abs(counts) > 1e19] = np.nan
    known = np.unique(counts[np.isfinite(counts)][:10_000])
    middle = np.median(known) if len(known) else 0
    unit, steps = stated_unit(cells.name, form), np.diff(known)
    if (
        unit in (None, "d")
        and _EXCEL_1970 < middle < _EXCEL_2100
        and (unit or (len(steps) and np.median(steps) < 0.09))
    ):
        values = np.round((counts - _EXCEL_1970) * 86_400) * SECOND
    else:
        unix_unit = next(
            size for bound, size in [(1e17, 1e-3), (1e14, 1), (1e11, 1e3), (-np.inf, SECOND)] if middle > bound
        )
        values = np.round(counts * (UNITS[unit] if unit else unix_unit))
    values[np.abs(values) > 50_000 * DAY] = np.nan
    series = pl.Series(values).cast(pl.Int64, strict=False)
    dated = bool(series.gt(7300 * DAY).any())
    return Times(series, UTC if dated and middle > _EXCEL_2100 else None, dated=dated, elapsed=not dated)


def _formats(shape: re.Match[str]) -> dict[str | None, str]:
    """The strptime format of a cell, for each order that its date could be in. The key is None if there is no doubt."""
    clock = ""
    if shape["clock"]:
        hour = "%I" if shape["half"] else "%H"
        clock = (
            f"{hour}:%M{':%S' if shape['seconds'] else ''}"
            if ":" in shape["clock"]
            else f"{hour}%M{'%S' if shape['packed_seconds'] else ''}"
        )
        clock = shape["join"] + clock + ("%.f" if shape["fraction"] else "") + re.sub(r"\w+", "%p", shape["half"] or "")
        clock += re.sub(r"[-+].*", "%#z", shape["zone"] or "")
    if not shape["a"]:
        return {None: ("%Y%m%d" if shape["packed"] else "") + clock}
    a, b, c = shape["a"], shape["b"], shape["c"]
    orders = (
        ["ymd"]
        if len(a) == 4 and a.isdigit()
        else ["mdy"]
        if a.isalpha()
        else ["dmy"]
        if b.isalpha()
        else ["dmy", "mdy", "ymd"]
    )
    month = next(("%b" if len(part) == 3 else "%B" for part in (a, b) if part.isalpha()), "%m")
    weekday = re.sub(r"\w+", "%A" if len(shape["weekday"] or "") > 5 else "%a", shape["weekday"] or "")

    def spelled(order: str) -> str:
        codes = {"d": "%d", "m": month, "y": "%Y" if len(a if order == "ymd" else c) == 4 else "%y"}
        first, second, third = (codes[letter] for letter in order)
        return f"{weekday}{first}{shape['ab']}{second}{shape['bc']}{third}{shape['day_mark']}{clock}"

    if len(orders) == 1:
        return {None: spelled(orders[0])}
    return {order: spelled(order) for order in orders if order != "ymd" or len(c) <= 2}


def _parse(text: pl.Series, spelling: str) -> pl.Series:
    if "%d" not in spelling:
        text, spelling = "1970-01-01 " + text, "%Y-%m-%d " + spelling
    if "%H" not in spelling and "%I" not in spelling:
        text, spelling = text + " 00:00", spelling + " %H:%M"
    values = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False).to_physical()
    # %Y also takes a two-digit year, as the year 17.
    implausible = (values < -_EXCEL_1970 * DAY) | (values > 84_000 * DAY)
    return values.set(implausible.fill_null(False), None) if implausible.any() else values


def _from_text(cells: pl.Series, lines: pl.Series, place: str, form: TableFormat) -> Times:
    """Takes the format from the first cell not yet read, reads all that it can with it, and repeats."""
    readings: dict[str | None, pl.Series] = {}
    examples: list[tuple[int, re.Match[str]]] = []
    left = cells.is_not_null().arg_true()
    text, tidied = cells.drop_nulls(), False
    for _ in range(_MOST_SHAPES):
        shape = _SHAPE.fullmatch(text[0]) if len(text) else None
        if not (shape and (shape["clock"] or shape["a"] or shape["packed"])):
            if tidied or not len(text):
                left, text = left[1:], text[1:]
                continue
            text = text.str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars()
            text, tidied = text.str.replace(r"(:\d\d:\d\d)[,:](\d+)", "$1.$2"), True
            left, text = (part.filter(text.str.contains(r"\d")) for part in (left, text))
            continue
        read = pl.repeat(False, len(text), eager=True)
        for order, spelling in _formats(shape).items():
            values = _parse(text, spelling)
            if (found := values.is_not_null()).any():
                column = readings.setdefault(order, pl.repeat(None, len(cells), dtype=pl.Int64, eager=True))
                column.scatter(left.filter(found), values.filter(found))
                read |= found
        if read[0]:
            examples.append((lines[left[0]], shape))
        read[0] = True
        left, text = left.filter(~read), text.filter(~read)
    if not examples:
        return Times(pl.repeat(None, len(cells), dtype=pl.Int64, eager=True))
    zone, dated = _common_kind(examples, cells.name, place)
    plain = readings.pop(None, None)
    if plain is not None and not readings:
        return Times(plain, zone, dated=dated)
    order = _only_order(readings, examples, cells.name, place, form)
    return Times(readings[order] if plain is None else plain.fill_null(readings[order]), zone, order)


def _common_kind(examples: list[tuple[int, re.Match[str]]], column: str, place: str) -> tuple[tzinfo | None, bool]:
    """The zone of the first time, and whether times have dates. All must agree on having each."""
    (_, first), *others = examples
    for line, shape in others:
        for part, has in [("a time zone", lambda s: s["zone"]), ("a date", lambda s: s["a"] or s["packed"])]:
            if bool(has(shape)) != bool(has(first)):
                raise InputError(
                    f"{place}, line {line}: of {first[0]!r} and {shape[0]!r} in {column!r}, only one has {part}. "
                    "Write all times alike."
                )
    zone = None
    if first["zone"]:
        offset = re.search(r"([-+])(\d\d):?(\d\d)?", first["zone"])
        minutes = int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3] or 0)) if offset else 0
        zone = timezone(timedelta(minutes=minutes))
    return zone, bool(first["a"] or first["packed"])


def _only_order(
    readings: dict[str | None, pl.Series],
    examples: list[tuple[int, re.Match[str]]],
    column: str,
    place: str,
    form: TableFormat,
) -> str | None:
    fewest = min(values.null_count() for values in readings.values())
    fits = {order: values for order, values in readings.items() if values.null_count() == fewest}
    if form.date_order in fits:
        return form.date_order
    line, shape = next((example for example in examples if None not in _formats(example[1])), examples[0])
    if form.date_order:
        raise InputError(
            f'{place}: some dates in {column!r} fit date_order = "{next(iter(fits))}", but not "{form.date_order}", '
            "which the settings or the other dates call for. Correct the setting or the dates."
        )
    spans = {order: np.ptp(values.drop_nulls().to_numpy()) for order, values in fits.items()}
    if "ymd" in fits and len(fits) > 1 and spans["ymd"] >= min(span for order, span in spans.items() if order != "ymd"):
        del fits["ymd"]  # a leading two-digit year is rare, so it is a rival only where it keeps the dates closer
    if shape["ab"] == "." and "dmy" in fits:
        fits.pop("mdy", None)  # no country writes the month first with dots
    order, values = next(iter(fits.items()))
    rivals = [other for other in readings.values() if (other.is_not_null() & values.is_null()).sum() > 1]
    if rivals and order != "ymd" and readings.get("ymd") is not rivals[0]:
        raise InputError(
            f"{place}: {column!r} has some dates with the day first and some with the month first. Export it again."
        )
    if any(not other.equals(values) for other in fits.values()):
        choices = " or ".join(f'date_order = "{order}"' for order in fits)
        raise AmbiguousDatesError(
            f"{place}, line {line}: day and month cannot be told apart in {shape[0]!r} or in the rest of {column!r}. "
            f"Set {choices} in the TOML file or, for `plant init`, `advise` and `update`, give --date-order."
        )
    return order
