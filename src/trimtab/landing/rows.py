"""Which rows of a table are flights to schedule, and their wake classes. No flight is left out unasked."""

import re

import numpy as np

from trimtab.files.errors import refuse
from trimtab.files.text import fold, match_name
from trimtab.landing.airport import SKIP, Airport
from trimtab.landing.cells import Cells
from trimtab.landing.wake import CLASS_WORDS

_TOTAL = re.compile(r"\b(totale?s?|subtotal|sum|summe|count|average|mean)\b|合计|总计", re.IGNORECASE)
_OR_SKIP = "Fill it in or, to leave out all such flights, set skip_incomplete = true."


def classes_and_skips(cells: Cells, airport: Airport, timed: np.ndarray) -> tuple[np.ndarray, dict[int, str]]:
    """Each row's class, and the reason for each row that is left out. `timed` rows have a readable target."""
    classes, columns = list(airport.seconds), airport.columns
    codes, written, ids = cells.written(columns.wake), cells.text(columns.target), cells.text(columns.id)
    known = {name: name for name in classes} | airport.wake_codes
    known = {w: name for w, name in CLASS_WORDS.items() if name in classes and not match_name(w, known)} | known
    meaning = {code: known[found] if (found := match_name(code, known)) is not None else "" for code in set(codes)}
    named = {code: match_name(name, classes) for code, name in meaning.items()}
    blank, longest_id = cells.text(columns.wake) == "", max(map(len, ids[timed]))
    reasons: dict[int, str] = {}
    faults: dict[str, str] = {}
    for row, code in enumerate(codes):
        if named[code] and timed[row]:
            continue
        if meaning[code].lower() == SKIP:
            reasons[row] = f"wake_codes skips {code!r}"
        elif not (named[code] or timed[row]) and _is_note(ids[row], written[row], row, airport, longest_id):
            reasons[row] = "it is a heading, a total or a note"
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


def _is_note(name: str, target: str, row: int, airport: Airport, longest_id: int) -> bool:
    """For a row with neither a time nor a class: whether it repeats the header, or holds units, a total or prose."""
    if fold(target) == fold(airport.columns.target) or _TOTAL.search(f"{name} {target}"):
        return True
    if row == 0 and not re.search(r"\d", name + target):
        return not name.isalnum() or name.islower()
    return not target and (not re.search(r"\w|^$", name) or (" " in name and len(name) > longest_id))
