"""What each column of a log probably is, from its name, its unit and its behaviour, with the evidence."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trimtab.plant.logs import faults

Role = Literal["setpoint", "disturbance", "state", "left out"]

# Each pattern must match whole words of a name, in lower case and one space apart.
_SETPOINT = r"sp|set ?points?|stpt|setpt|soll\w*|sv|target|cmd|command|bias|consigne|\w*(设定|設定)\w*"
_ACTUATOR = (
    r"dampers?|valves?|vanes?|tilt|opening|hz|freq\w*|vfd|vsd|speed|rpm|ventil\w*|klappe|drehzahl|\w*(开度|阀|频率)\w*"
)
_REAGENT = r"dos(e|ing|age)|urea|starch|amin[ae]|reagent|collector|frother|flocculant|coagulant|polymer"
_MEASURED = r"pv|actual|meas\w*|feedback|fb|ist\w*|status|alarm|vibration|bearing|current"
_WEATHER = (
    r"ambient|amb|outdoor|outside|outdoors|oat|oa|weather|wbt|dbt|wb|twb|tdb|(wet|dry) ?bulb|dew ?(point)?|wind\w*|"
    r"solar|irradian\w*|irradiation|radiation|rain\w*|precipitation|barometr\w*|baro|atmospheric|au(ss|ß)en\w*|"
    r"\w*(环境|室外|湿球)\w*"
)
_LOAD = r"load|demand|rt|tons?|tonnage|throughput|occupancy|influent|inflow|(gross|net) mw|mw|last|\w*(负荷|負荷)\w*"
_CONDITION = r"price|tariff|grade|mode|recipe|product|feed quality|% .*feed|feed .*%"
_COST = r"costs?|bill|kosten|\w*成本\w*"
_CONSUMED = r"consum\w*|fuel|heat ?rate|energy|loss(es)?|scrap|waste|\w*verbrauch|silica conc\w*|\w*(煤耗|能耗|电耗)\w*"
_POWER = r"power|kwh?|mwh|leistung|\w*功率\w*"
_GAINED = r"efficien\w*|yield|recovery|profit|cop|wirkungsgrad|\w*效率\w*"
_NO_OBJECTIVE = (
    r"share|ratio|fraction|factor|theoretical|predicted|rated|reactive|limit|max|min|temp\w*|press\w*|level|price|curve"
)
_GENERATION = r"wind|turbine|generat\w*|solar|irradian\w*|irradiation|gross|net|export|output|theoretical"
_TOTAL = r"tot|total|overall|plant|system|gesamt\w*|\w*总\w*"
_FEWEST_MOVES, _HOLD_ROWS = 3, 8


@dataclass(frozen=True)
class Behaviour:
    low: float
    high: float
    step: float
    """A large move from one reading to the next."""
    moves: int
    rests: float
    """The share of readings that equal the one before."""
    holds: float
    """The share of readings that are in a long hold. A historian's compression makes only short ones."""
    jitters: float
    """The share of moves that undo the direction of the move just before."""
    creeps: bool
    """Whether it wanders over many levels, one at a time, as a slow measurement with few digits does."""
    refresh: int | None
    """Every how many rows it changes, if it does so by the clock, as a sampled measurement does."""
    wanders: bool
    """Whether each of its levels is near the one before, as weather's are."""
    counts: bool
    """Whether it only rises, as a row number or a meter's total does."""

    @property
    def stepped(self) -> bool:
        return self.rests > 0.3 and self.holds > 0.25 and self.jitters < 0.1 and not self.creeps

    def __str__(self) -> str:
        if self.refresh and self.wanders:
            return f"it is refreshed every {self.refresh} rows"
        if self.stepped:
            return f"it steps and holds, with {self.moves:,} change{'s' * (self.moves > 1)}"
        return "it creeps one level at a time" if self.creeps else "it varies all the time"

    @staticmethod
    def of(values: np.ndarray) -> "Behaviour | None":
        """None for a column that never changes."""
        values = values[np.isfinite(values) & ~faults.wild(values, 10)]
        moves = np.diff(values) * ~faults.unchanged(values)[1:] if len(values) else values
        if not (moved := moves[moves != 0]).size:
            return None
        sizes, ramps = np.abs(moved), np.count_nonzero(moves[1:] * moves[:-1] > 0) / len(moved)
        holds = faults.rows_between_changes(values)
        one_level = np.mean(sizes < 1.5 * sizes.min()) > 0.9
        return Behaviour(
            low=values.min(),
            high=values.max(),
            step=np.quantile(sizes, 0.95),
            moves=len(moved),
            rests=1 - len(moved) / len(moves),
            holds=float((holds[holds >= _HOLD_ROWS].sum() + len(moves) - holds.sum()) / len(moves)),
            jitters=np.count_nonzero(moves[1:] * moves[:-1] < 0) / len(moved),
            creeps=bool(one_level and np.ptp(values) > 10 * sizes.min() and ramps < 0.5),
            refresh=_refresh_rows(holds),
            wanders=bool(np.mean(moved**2) < values.var()),
            counts=bool(len(moved) > 20 and (moved > 0).all()),
        )


def _refresh_rows(holds: np.ndarray) -> int | None:
    """The longest interval that nearly every hold is a multiple of."""
    intervals = range(min(int(np.median(holds)), 1_440), 1, -1) if len(holds) >= 20 else []
    return next((every for every in intervals if np.mean(holds[:1000] % every == 0) > 0.9), None)


@dataclass(frozen=True)
class Guess:
    role: Role
    evidence: str


@dataclass(frozen=True)
class Objective:
    name: str | None
    """None where the log cannot tell."""
    maximize: bool
    evidence: str


def _word(name: str, pattern: str) -> str | None:
    """The first words of `name` that match. `kW_Tot` and `ActivePower` have two each."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Za-z]{2})(?=\d)|(?<=\d)(?=[A-Za-z]{2})", " ", name)
    found = re.search(rf"(?<!\S)({pattern})(?!\S)", " ".join(re.findall(r"[^\W_]+|%", spaced.lower())))
    return found[0] if found else None


def role_of(name: str, column: Behaviour) -> Guess:
    """A name can rule a setpoint out. Behaviour alone can suggest one only if it steps and holds."""
    if column.counts:
        return Guess("left out", "it only rises, as a counter or a total does")
    # In the middle of a tag, a short word may stand for anything, such as "spray".
    if (word := _word(name, _SETPOINT)) and (column.stepped or len(word) > 2 or not _word(name, r"s[pv] [^\W\d]\w*")):
        return Guess("setpoint", f"its name has {word!r}, and {column}")
    if word := _word(name, _WEATHER):
        return Guess("disturbance", f"{word!r} is weather")
    if word := _word(name, _MEASURED):
        return Guess("state", f"{word!r} marks a measurement")
    if word := _word(name, _ACTUATOR) or _word(name, _REAGENT):
        if not (column.stepped or _word(name, _REAGENT)):
            return Guess("state", f"cannot tell: operators may set a {word!r}, but {column}")
        return Guess("setpoint", f"{word!r} is something that operators set, and {column}")
    if word := _word(name, f"{_LOAD}|{_CONDITION}"):
        return Guess("disturbance", f"{word!r} is usually given, not chosen")
    if _word(name, f"{_COST}|{_CONSUMED}|{_POWER}|{_GAINED}|assay|lab|analy\\w*|humidity|rh") or not column.stepped:
        return Guess("state", str(column))
    if (column.refresh and column.wanders) or column.moves < _FEWEST_MOVES:
        return Guess("state", f"cannot tell: {column}, which a sampled measurement may also do")
    return Guess("setpoint", str(column))


def is_condition(name: str) -> bool:
    """For a column of text: whether its name says that it is a grade or a mode."""
    return bool(_word(name, _CONDITION))


def is_load(name: str) -> bool:
    return bool(_word(name, _LOAD))


def objective_among(states: list[str], names: list[str]) -> Objective:
    """The one measurement that its name marks as a cost or a benefit, or the one total among several."""
    possible = [name for name in states if not _word(name, _NO_OBJECTIVE)]
    generates = any(_word(name, _GENERATION) for name in names)
    for pattern in (_COST, f"{_GAINED}|{_CONSUMED}" + ("" if generates else f"|{_POWER}")):
        if named := [name for name in possible if _word(name, pattern)]:
            totals = [name for name in named if _word(name, _TOTAL)]
            if len(named) > 1 and len(totals) != 1:
                return Objective(None, False, f"it may be any of {', '.join(named[:6])}")
            name = (totals or named)[0]
            return Objective(name, bool(_word(name, _GAINED)), f"its name has {_word(name, pattern)!r}")
    if powers := [name for name in possible if _word(name, _POWER)]:
        return Objective(None, False, f"{powers[0]} may be made here or used here")
    return Objective(None, False, "no measurement is named like a cost, a consumption or a yield")
