"""`init`: a commented spec, drafted from a log for the user to confirm."""

import json
import math
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import numpy as np

from trimtab.files.errors import InputError, some_of
from trimtab.files.format import TableFormat
from trimtab.files.opening import Paths, open_tables
from trimtab.files.output import write_new_file
from trimtab.files.settings import check_settings, spell_duration
from trimtab.files.tables import LINE
from trimtab.plant.logs import roles
from trimtab.plant.logs.categories import MOST_CATEGORIES
from trimtab.plant.logs.readings import Readings, read_readings
from trimtab.plant.logs.roles import Behaviour, Guess, Objective
from trimtab.plant.logs.sources import TAG_NAMES, VALUE_NAMES, Source
from trimtab.plant.logs.survey import Survey, lost_decimals, lost_decimals_note, measured_columns
from trimtab.plant.logs.tally import Dropped, Tally
from trimtab.plant.spec import ROW_NUMBER, LogFormat
from trimtab.report.result import Result

_LISTED = 8


class Drafted(Result):
    """A drafted spec, and the guesses in it."""

    spec: str
    """The text of the spec."""
    path: str | None
    rows: int
    time: str
    period: str
    objective: str | None
    """None where the log cannot tell."""
    objective_evidence: str
    actions: list[str]
    disturbances: list[str]
    states: list[str]
    evidence: dict[str, str]
    """For each column, why it has its role, or has none."""
    dropped: list[Dropped]
    lost_decimals: list[str]
    """The columns in which decimal points are lost."""

    def summary(self) -> str:
        def with_evidence(names: list[str]) -> list[str]:
            more = [f"    and {len(names) - _LISTED} more"] if len(names) > _LISTED else []
            return [f"    {name}: {self.evidence[name]}" for name in names[:_LISTED]] + more

        unknown = [what for what, known in [("objective", self.objective), ("setpoints", self.actions)] if not known]
        task = f"Name the {' and the '.join(unknown)}" if unknown else "Confirm them"
        return "\n".join(
            [
                f"Read {self.rows:,} rows, {self.period} apart. These roles are guesses:",
                f"  objective: {self.objective or 'cannot tell'}, as {self.objective_evidence}",
                f"  setpoints:{'' if self.actions else ' cannot tell, as none is named like one, or steps and holds'}",
                *with_evidence(self.actions),
                f"  disturbances:{'' if self.disturbances else ' none'}",
                *with_evidence(self.disturbances),
                f"  states: {some_of(self.states) or 'none'}",
                *filter(None, [lost_decimals_note(self.lost_decimals)]),
                *(f"Dropped {entry}" for entry in self.dropped[:5]),
                f"{task} in {self.path or 'the spec'}, add your limits, and then run `trimtab plant inspect`.",
            ]
        )


def init(log: Paths, out: str | Path | None = None, *, period: str | None = None, **settings: str | None) -> Drafted:
    """Draft a spec. A log with no time column needs its `period`. `settings` are table keys, such as `date_order`."""
    given = {key: value for key, value in settings.items() if value}
    table_format = check_settings("The options", given, TableFormat)
    sources = [Source.of(table, None) for table in open_tables(log, [*TAG_NAMES, *VALUE_NAMES], table_format)]
    place, found = sources[0].table.place, _Columns.of(sources, table_format.decimal, period)
    form = check_settings("The options", given | {"time": found.time, "period": period or "1s"}, LogFormat)
    if form.period < timedelta(milliseconds=1):
        raise InputError(f'--period is {period}, but it must be at least "1ms".')
    readings = read_readings(sources, found.numeric, form, tally := Tally(), whole_log=True)
    spacing, max_gap = (spell_duration(form.period), None) if period else _spacing(readings, place)
    moving = {name: how for name, series in readings.series.items() if (how := Behaviour.of(series.values))}
    if not moving:
        raise InputError(f"{place}: no column ever changes. Export a longer period.")
    guesses = {
        name: roles.role_of(name, moving[name]) if name in moving else Guess("left out", "it never changes")
        for name in found.numeric
    } | found.labelled
    draft = _Draft(guesses, moving)
    top = {"time": found.time, "period": spacing, "max_gap": max_gap} | given | {"date_order": readings.form.date_order}
    text = draft.text(top)
    if out is not None:
        write_new_file(Path(out), text.encode())
    return Drafted(
        spec=text,
        path=None if out is None else str(out),
        rows=readings.rows,
        time=found.time,
        period=spacing,
        objective=draft.objective.name,
        objective_evidence=draft.objective.evidence,
        actions=draft.having("setpoint"),
        disturbances=draft.having("disturbance"),
        states=draft.having("state"),
        evidence={name: guess.evidence for name, guess in guesses.items()},
        dropped=tally.entries(),
        lost_decimals=found.damaged,
    )


@dataclass(frozen=True)
class _Columns:
    time: str
    numeric: list[str]
    labelled: dict[str, Guess]
    damaged: list[str]
    """Those that have lost decimal points."""

    @staticmethod
    def of(sources: list[Source], decimal: str | None, period: str | None) -> "_Columns":
        times, columns, labelled, damaged = [], [], {}, set[str]()
        for source in sources:
            survey = Survey.of(source.table)
            numbers = survey.numbers(decimal)
            if not (time := survey.time_column(list(numbers))) and not period:
                raise InputError(
                    f"{source.table.place}: no column holds dates or times. If the rows are evenly spaced, say how "
                    "far apart, as in --period 10min."
                )
            times.append(time or ROW_NUMBER)
            columns += measured_columns(source, list(numbers), times[-1])
            damaged.update(lost_decimals(numbers))
            for name in measured_columns(source, survey.rows.drop(LINE, *numbers).columns, times[-1]):
                if not source.layout and (count := survey.rows[name].drop_nulls().n_unique()) > 1:
                    role: roles.Role = (
                        "disturbance" if count <= MOST_CATEGORIES and roles.is_condition(name) else "left out"
                    )
                    labelled[name] = Guess(role, f"it is text, with {count:,} labels")
        if not (columns := list(dict.fromkeys(columns))):
            raise InputError(
                f"{sources[0].table.place}: no column beside {times[0]!r} holds numbers. Check the export."
            )
        return _Columns(times[0], columns, labelled, [name for name in columns if name in damaged])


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
    spelled = (
        spell_duration(timedelta(microseconds=int(span))) for span in (period, math.ceil(silence / period) * period)
    )
    return next(spelled), next(spelled) if uneven else None


@dataclass(frozen=True)
class _Draft:
    guesses: dict[str, Guess]
    moving: dict[str, Behaviour]

    def having(self, role: roles.Role) -> list[str]:
        names = [name for name, guess in self.guesses.items() if guess.role == role]
        return sorted(names, key=lambda name: role == "disturbance" and not roles.is_load(name))

    @cached_property
    def objective(self) -> Objective:
        return roles.objective_among(self.having("state"), list(self.guesses))

    def text(self, settings: dict[str, str | None]) -> str:
        def listed(role: roles.Role, start: str = "    ") -> str:
            return "".join(f"\n{start}{_quoted(name)},  # {self._about(name)}" for name in self.having(role))

        example, objective = (self.having("state") or list(self.moving))[0], self.objective
        goal = f"{'maximize' if objective.maximize else 'minimize'} = {_quoted(objective.name or '')}"
        actions = [f"{_action(n, self.moving[n])}  # {self.guesses[n].evidence}" for n in self.having("setpoint")]
        return _TEMPLATE.format(
            settings="\n".join(f"{key} = {_quoted(value)}" for key, value in settings.items() if value),
            objective=f"{goal}  # {objective.evidence}"
            if objective.name
            else f"# The log cannot tell, as {_quoted(objective.evidence)[1:-1]}. Name it here.\n# {goal}",
            running=_quoted(f"`{next((n for n in self.having('disturbance') if n in self.moving), example)}` > 0"),
            disturbances=listed("disturbance"),
            states=listed("state"),
            left_out=f"# Left out:{listed('left out', '#   ')}\n" if self.having("left out") else "",
            actions="\n".join(actions) or f"# The log cannot tell. Add each like this:\n# {_ACTION_EXAMPLE}",
            example=_quoted(example),
            high=f"{self.moving[example].high:.4g}",
        )

    def _about(self, name: str) -> str:
        column = self.moving.get(name)
        return (f"{column.low:.5g} to {column.high:.5g}; " if column else "") + self.guesses[name].evidence


def _action(name: str, column: Behaviour) -> str:
    digits = 2 - math.floor(math.log10(column.high - column.low))
    low, high = math.floor(column.low * 10**digits) / 10**digits, math.ceil(column.high * 10**digits) / 10**digits
    return f"{_quoted(name)} = {{ min = {low:.12g}, max = {high:.12g}, max_step = {float(f'{column.step:.2g}'):g} }}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


_ACTION_EXAMPLE = '"fan speed" = { min = 30, max = 50, max_step = 1 }'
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
{left_out}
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
