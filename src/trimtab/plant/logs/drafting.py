"""`init`: a commented spec, drafted from a log for the user to confirm."""

import json
import math
import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np

from trimtab.files.errors import InputError
from trimtab.files.format import TableFormat
from trimtab.files.output import write_new_file
from trimtab.files.settings import check_settings, spell_duration
from trimtab.files.tables import Paths, open_tables
from trimtab.plant.logs import faults
from trimtab.plant.logs.readings import Readings, read_readings
from trimtab.plant.logs.sources import TAG_NAMES, VALUE_NAMES, Source
from trimtab.plant.logs.survey import Survey, lost_decimals, lost_decimals_note, measured_columns
from trimtab.plant.logs.tally import Dropped, Tally
from trimtab.report.result import Result

_SETPOINT = (
    r"(?:^|[\W_])sp$|set.?point|soll|设定|設定|damper|bias|dos(?:e|ing|age)|valve|tilt|urea|starch|amina|reagent"
)
_DISTURBANCE = r"load|demand|ambient|barometr|outdoor|weather|quality|%.*feed|(?:^|[\W_])mw$|负荷|負荷"
_MINIMIZE = r"cost|consum|fuel|heat.?rate|energy|煤耗|loss|silica.*conc|power"
_MAXIMIZE = r"efficien|yield|recovery|profit|效率"
_MOST_ACTIONS = 8


class Drafted(Result):
    """A drafted spec, and the guesses in it."""

    spec: str
    """The text of the spec."""
    path: str | None
    rows: int
    time: str
    period: str
    objective: str
    actions: list[str]
    disturbances: list[str]
    states: list[str]
    dropped: list[Dropped]
    lost_decimals: list[str]
    """The columns in which decimal points are lost."""

    def summary(self) -> str:
        return "\n".join(
            [
                f"Read {self.rows:,} rows, {self.period} apart. These roles are guesses:",
                f"  objective: {self.objective}",
                f"  setpoints: {', '.join(self.actions)}",
                f"  disturbances: {', '.join(self.disturbances) or 'none'}",
                f"  and {len(self.states)} states",
                *filter(None, [lost_decimals_note(self.lost_decimals)]),
                *(f"Dropped {entry}" for entry in self.dropped[:5]),
                f"Confirm them in {self.path or 'the spec'}, add your limits, and then run `trimtab plant inspect`.",
            ]
        )


@dataclass(frozen=True)
class Behaviour:
    low: float
    high: float
    step: float
    """A large move from one reading to the next."""
    rests: float
    """The share of readings that equal the one before."""
    jitters: float
    """The share of moves that undo the direction of the move just before."""
    creeps: bool
    """Whether it wanders over many levels, one at a time, as a slow measurement with few digits does."""

    @property
    def stepped(self) -> bool:
        return self.rests > 0.3 and self.jitters < 0.1 and not self.creeps

    @staticmethod
    def of(values: np.ndarray) -> "Behaviour | None":
        """None for a column that never changes."""
        values = values[np.isfinite(values) & ~faults.wild(values, 10)]
        moves = np.diff(values) * ~faults.unchanged(values)[1:] if len(values) else values
        if not (moved := moves[moves != 0]).size:
            return None
        jitters = np.count_nonzero(moves[1:] * moves[:-1] < 0) / len(moved)
        sizes, ramps = np.abs(moved), np.count_nonzero(moves[1:] * moves[:-1] > 0) / len(moved)
        creeps = np.mean(sizes < 1.5 * sizes.min()) > 0.9 and np.ptp(values) > 10 * sizes.min() and ramps < 0.5
        rests = 1 - len(moved) / len(moves)
        return Behaviour(values.min(), values.max(), np.quantile(sizes, 0.95), rests, float(jitters), bool(creeps))


def init(log: Paths, out: str | Path | None = None, **settings: str | None) -> Drafted:
    """Draft a spec. `settings` are its table keys, such as `date_order`, for a log that cannot be read without."""
    form = check_settings("The options", {key: value for key, value in settings.items() if value}, TableFormat)
    sources = [Source.of(table, None) for table in open_tables(log, [*TAG_NAMES, *VALUE_NAMES], form)]
    time, columns, damaged = _surveyed(sources, form.decimal)
    tally = Tally()
    readings = read_readings(sources, time, columns, form, [], tally)
    period, max_gap = _spacing(readings, sources[0].table.place)
    moving = {name: found for name, series in readings.series.items() if (found := Behaviour.of(series.values))}
    if not moving:
        raise InputError(f"{sources[0].table.place}: no column ever changes. Export a longer period.")
    objective, actions, disturbances = _roles(moving)
    states = [name for name in moving if name not in (*actions, *disturbances)]

    def listed(names: list[str]) -> str:
        return "".join(f"\n    {_quoted(name)},  # {moving[name].low:.5g} to {moving[name].high:.5g}" for name in names)

    top = {"time": time, "period": period, "max_gap": max_gap} | readings.form.model_dump(
        exclude={"decimal"} - form.model_fields_set
    )
    still = [name for name in columns if name not in moving]
    text = _TEMPLATE.format(
        settings="\n".join(f"{key} = {_quoted(value)}" for key, value in top.items() if value),
        objective=f"{'maximize' if re.search(_MAXIMIZE, objective.lower()) else 'minimize'} = {_quoted(objective)}",
        running=_quoted(f"`{(disturbances or [objective])[0]}` > 0"),
        disturbances=listed(disturbances),
        states=listed(states),
        still=f"# Left out, as they never change: {', '.join(map(_quoted, still))}\n" if still else "",
        actions="\n".join(_action(name, moving[name]) for name in actions),
        example=_quoted((states or [objective])[0]),
        high=f"{moving[(states or [objective])[0]].high:.4g}",
    )
    if out is not None:
        write_new_file(Path(out), text.encode())
    return Drafted(
        spec=text,
        path=None if out is None else str(out),
        rows=readings.rows,
        time=time,
        period=period,
        objective=objective,
        actions=actions,
        disturbances=disturbances,
        states=states,
        dropped=tally.entries(),
        lost_decimals=damaged,
    )


def _surveyed(sources: list[Source], decimal: str | None) -> tuple[str, list[str], list[str]]:
    """The time column, the measured columns, and those of them that have lost decimal points."""
    times, columns, damaged = [], [], set[str]()
    for source in sources:
        survey = Survey.of(source.table)
        numbers = survey.numbers(decimal)
        times.append(survey.time_column(list(numbers)))
        columns += measured_columns(source, list(numbers), times[-1])
        damaged.update(lost_decimals(numbers))
    if not (columns := list(dict.fromkeys(columns))):
        raise InputError(f"{sources[0].table.place}: no column beside {times[0]!r} holds numbers. Check the export.")
    return times[0], columns, [name for name in columns if name in damaged]


def _spacing(readings: Readings, place: str) -> tuple[str, str | None]:
    """The period and, where most readings come at odd intervals, the longest silence that is still normal."""
    densest = max((series.times for series in readings.series.values()), key=len)
    steps = np.diff(densest)
    if not len(steps):
        raise InputError(f"{place}: there is only one time in the log. Export a longer period.")
    usual = np.median(steps)
    if (
        np.mean(np.abs(steps - usual) < 0.1 * usual) < 0.5
    ):  # a regular log with many gaps shows its period best in its short steps
        shorter = np.quantile(steps, 0.1, method="lower")
        usual = shorter if np.mean(steps % shorter == 0) > 0.95 else usual
    rounds = 1e3 * np.array(
        [
            *(unit * size for unit in (1, 10, 100) for size in (1, 2, 5)),
            *(unit * size for unit in (1e3, 6e4) for size in (1, 2, 5, 10, 15, 20, 30)),
            36e5,
        ]
    )
    regular = np.mean(steps % usual == 0) > 0.9 or usual > rounds[-1]
    period = usual if regular else rounds[np.abs(np.log(rounds / usual)).argmin()]
    silence = 2 * np.quantile(np.diff(readings.stamps), 0.99)
    uneven = not regular and silence > 3 * period
    spelled = (spell_duration(timedelta(microseconds=span)) for span in (period, math.ceil(silence / period) * period))
    return next(spelled), next(spelled) if uneven else None


def _roles(columns: dict[str, Behaviour]) -> tuple[str, list[str], list[str]]:
    """Names say most. Failing that, a setpoint is a column that rests between moves, and does not jitter."""

    def named(pattern: str) -> list[str]:
        return [name for name in columns if re.search(pattern, name.lower())]

    disturbances = [name for name in named(_DISTURBANCE) if name not in named(_SETPOINT)]
    noisy = [name for name, column in columns.items() if column.jitters > 0.3]
    goals = [name for name in named(_MAXIMIZE) + named(_MINIMIZE) if name not in disturbances]
    objective = (goals or noisy[::-1] or list(columns)[::-1])[0]
    free = sorted(
        (name for name in columns if name not in (objective, *disturbances)), key=lambda name: columns[name].jitters
    )
    stepped = [name for name in free if columns[name].stepped]
    likely = [name for name in free if name in named(_SETPOINT)]
    actions = (
        (likely + [name for name in stepped if name not in likely and (not likely or len(stepped) < _MOST_ACTIONS)])
        or free[:1]
        or [objective]
    )
    return (
        objective,
        [name for name in columns if name in actions[:_MOST_ACTIONS]],
        [name for name in disturbances if name not in (objective, *actions)],
    )


def _action(name: str, column: Behaviour) -> str:
    digits = 2 - math.floor(math.log10(column.high - column.low))
    low, high = math.floor(column.low * 10**digits) / 10**digits, math.ceil(column.high * 10**digits) / 10**digits
    return f"{_quoted(name)} = {{ min = {low:.12g}, max = {high:.12g}, max_step = {float(f'{column.step:.2g}'):g} }}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


_TEMPLATE = """\
# Drafted by `trimtab plant init`. The roles below are guesses from names and behaviour: confirm each one.

# The time column, and how far apart the rows of advice are.
{settings}

# What to improve: `minimize` or `maximize` a column, or an expression such as "`coal flow` / `net MW`".
{objective}

# If the log has shutdowns, say when the plant is running.
# running = {running}

# What acts on the plant and nobody here chooses, such as load, weather or feed quality. Put the load first.
disturbances = [{disturbances}
]

# Other measurements. Remove those that do not matter: a row is lost wherever one of them is missing.
states = [{states}
]
{still}
# The setpoints that advice may move. The ranges and the largest steps for one period are those in the log.
[actions]
{actions}

# What advice must respect, in the columns' own units. No limit can be guessed, so add your own.
[limits]
# {example} = {{ max = {high} }}

# For a laboratory result, say how late it arrives and how long it stands.
# [columns]
# {example} = {{ delay = "2h", hold = "8h" }}
"""
