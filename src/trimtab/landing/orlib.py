"""The OR-Library format: a count and a freeze time, then six numbers and a row of separations for each aircraft."""

import re
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

from trimtab.files import limits
from trimtab.files.errors import InputError, refuse
from trimtab.files.text import check_file, open_text
from trimtab.landing.traffic import Traffic

_BYTES_PER_NUMBER = 16


def read_orlib(path: Path, runways: int) -> Traffic:
    check_file(path, _BYTES_PER_NUMBER * limits.MATRIX_FLIGHTS**2)
    with open_text(path) as file:
        text = file.read(100)
        if not (first := re.match(r"\s*([0-9]{1,18})(\.0*)?\s", text)) or not (count := int(first[1])):
            raise InputError(
                f"{path}: an OR-Library file starts with the number of aircraft, but this starts with "
                f"{text[:20]!r}. If it is a table of flights, describe it with --airport airport.toml."
            )
        limits.check_limit(path, "aircraft", count, limits.MATRIX_FLIGHTS, "Use a table with an airport file.")
        text += file.read()
    numbers = _numbers(path, text)
    if len(numbers) != 2 + count * (6 + count):
        raise InputError(
            f"{path}: {count} aircraft need {2 + count * (6 + count):,} numbers, but there are {len(numbers):,}. "
            "Check the count, and that the file is whole."
        )
    table = numbers[2:].reshape(count, 6 + count)
    earliest, target, latest, early_cost, late_cost = table[:, 1:6].T.copy()
    np.fill_diagonal(gaps := table[:, 6:], 0)
    negative = np.flatnonzero(table[:, 4:].min(axis=1) < 0)
    reversed_windows = np.flatnonzero(earliest > latest)
    refuse(
        path,
        [f"aircraft {i + 1} has a negative cost or separation. Correct it." for i in negative]
        + [f"aircraft {i + 1} has its earliest time after its latest. Correct them." for i in reversed_windows],
    )
    kind, separation = _kinds(gaps)
    return Traffic(
        ids=np.arange(1, count + 1).astype(str),
        earliest=earliest,
        target=target,
        latest=latest,
        early_cost=early_cost,
        late_costs=late_cost[:, None],
        kind=kind,
        allowed=np.ones((count, runways), bool),
        lines=np.arange(1, count + 1),
        tie_rank=np.arange(count),
        observed=np.full(count, np.nan),
        separation=separation,
        runways=[str(number) for number in range(1, runways + 1)],
        runway_gaps=np.zeros((runways, runways)),
    )


def _numbers(path: Path, text: str) -> np.ndarray:
    def number(word: str) -> float:
        try:
            return float(word)
        except ValueError:
            return np.nan

    numbers = np.fromiter(map(number, text.split()), float)
    if len(bad := np.flatnonzero(~(np.abs(numbers) < 1e15))):
        word = next(islice(re.finditer(r"\S+", text), int(bad[0]), None))
        line = text.count("\n", 0, word.start()) + 1
        raise InputError(f"{path}, line {line}: {word[0][:30]!r} is not a finite number below 1e15. Correct it.")
    return numbers


def _kinds(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Groups the aircraft whose separations are interchangeable. Returns their kinds, and the kinds' separations."""
    kind = np.zeros(len(gaps), np.int64)
    firsts: list[int] = []
    within: dict[int, float] = {}
    alike: dict[int, list[int]] = defaultdict(list)
    for i in range(len(gaps)):
        candidates = alike[hash((np.sort(gaps[i]).tobytes(), np.sort(gaps[:, i]).tobytes()))]
        for j in candidates[:50]:
            differ = (gaps[i] != gaps[j]) | (gaps[:, i] != gaps[:, j])
            differ[[i, j]] = False
            if gaps[i, j] == gaps[j, i] and not differ.any():
                kind[i], within[kind[j]] = kind[j], gaps[i, j]
                break
        else:
            kind[i] = len(firsts)
            firsts.append(i)
            candidates.append(i)
    separation = gaps[np.ix_(firsts, firsts)]
    separation[list(within), list(within)] = list(within.values())
    return kind, separation
