"""Which rows of a table are flights to schedule, and their wake classes. No flight is left out unasked."""

import re

import numpy as np

from trimtab.files.errors import refuse
from trimtab.files.text import fold, match_name
from trimtab.landing.aircraft import TYPES
from trimtab.landing.airport import SKIP, Airport
from trimtab.landing.cells import Cells
from trimtab.landing.wake import CLASS_WORDS

_TOTAL = re.compile(r"\b(totale?s?|subtotal|sum|summe|count|average|mean)\b|合计|总计", re.IGNORECASE)
NOTE = "it is a heading, a total or a note"
_OR_SKIP = "Fill it in or, to leave out all such flights, set skip_incomplete = true."


def classes_and_skips(cells: Cells, airport: Airport, timed: np.ndarray) -> tuple[np.ndarray, dict[int, str]]:
    """Each row's class, and the reason for each row that is left out. `timed` rows have a readable target."""
    classes, columns = list(airport.seconds), airport.columns
    codes, by_type = _codes(cells, airport)
    written, ids = cells.text(columns.target), cells.text(columns.id)
    known = {name: name for name in classes} | airport.wake_codes
    known = {w: name for w, name in CLASS_WORDS.items() if name in classes and not match_name(w, known)} | known
    meaning = {
        code: known[found] if (found := match_name(code, known)) is not None else "" for code in set(codes[~by_type])
    }
    meaning |= {code: _class_of_type(code, airport) for code in set(codes[by_type])}
    named = {code: match_name(name, classes) for code, name in meaning.items()}
    blank, longest_id = (cells.text(columns.wake) == "") & (cells.text(columns.type) == ""), max(map(len, ids[timed]))
    reasons: dict[int, str] = {}
    faults: dict[str, str] = {}
    for row, code in enumerate(codes):
        if named[code] and timed[row]:
            continue
        if meaning[code].lower() == SKIP:
            reasons[row] = f"{'types' if by_type[row] else 'wake_codes'} skips {code!r}"
        elif not (named[code] or timed[row]) and _is_note(ids[row], written[row], row, airport, longest_id):
            reasons[row] = NOTE
        elif timed[row] and not blank[row] and by_type[row]:
            remedy = f'Under [types], give it one of the classes {", ".join(classes)}, or "{SKIP}".'
            faults.setdefault(code, f"{cells.at(row)}: the aircraft type {code!r} has no known class here. {remedy}")
        elif timed[row] and not blank[row]:
            remedy = f'Under [wake_codes], map it to one of {", ".join(classes)}, or to "{SKIP}".'
            faults.setdefault(code, f"{cells.at(row)}: {code!r} is not a wake class. {remedy}")
        else:
            unread = f"its target {written[row]!r} is not a time" if written[row] else "it has no target time"
            reasons[row] = "it has no wake class" if timed[row] else unread
            if not airport.skip_incomplete:
                flight = ids[row] or "this flight"
                faults[f"\0{row}"] = f"{cells.at(row)}: {flight} cannot be scheduled, as {reasons[row]}. {_OR_SKIP}"
    refuse(cells.place, list(faults.values()))
    return np.array([classes.index(named[code] or classes[0]) for code in codes], np.int64), reasons


def _codes(cells: Cells, airport: Airport) -> tuple[np.ndarray, np.ndarray]:
    """Each row's wake code or, where it has none, its aircraft type, and which of the two that is."""
    wake, designator = airport.columns.wake, airport.columns.type
    by_type = (cells.text(wake) == "") & bool(designator)
    return np.where(by_type, *(cells.written(name) if name else "" for name in (designator, wake))).astype(
        object
    ), by_type


def _class_of_type(designator: str, airport: Airport) -> str:
    """Empty if it is unknown. The airport's classes are RECAT-EU's if they are among A to F, and otherwise ICAO's."""
    if (own := match_name(designator, airport.types)) and (wake := airport.types[own].wake):
        return wake
    if not (aircraft := TYPES.get(designator.upper())):
        return ""
    return aircraft.recat_eu if {name.upper() for name in airport.seconds} <= set("ABCDEF") else aircraft.icao


def _is_note(name: str, target: str, row: int, airport: Airport, longest_id: int) -> bool:
    """For a row with neither a time nor a class: whether it repeats the header, or holds units, a total or prose."""
    if fold(target) == fold(airport.columns.target) or _TOTAL.search(f"{name} {target}"):
        return True
    if row == 0 and not re.search(r"\d", name + target):
        return not name.isalnum() or name.islower()
    return not target and (not re.search(r"\w|^$", name) or (" " in name and len(name) > longest_id))
