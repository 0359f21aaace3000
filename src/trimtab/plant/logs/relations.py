"""Columns that are exact functions of other columns, and so carry no news of their own."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

_ROWS = 5_000
_EXACT = 1e-9
"""The share of a column's variance that may be left over."""
_MOST_TERMS = 3
_MOST_LOOKUP_COLUMNS = 40


@dataclass(frozen=True)
class Relation:
    columns: frozenset[str]
    statement: str


def exact_relations(columns: dict[str, np.ndarray], wanted: list[str]) -> dict[str, Relation]:
    """For each of `wanted` that is linear in up to three other columns, or is fixed by up to two."""
    names = [name for name, values in columns.items() if np.isnan(values).mean() < 0.2]
    if not names:
        return {}
    table = np.transpose([columns[name] for name in names])
    table = table[~np.isnan(table).any(axis=1)]
    table = table[:: len(table) // _ROWS + 1]
    if len(table) < 30:
        return {}
    varies = np.ptp(table, axis=0) > 1e-9 * np.abs(table).max(axis=0)
    names, table, asked = (
        [name for name, kept in zip(names, varies, strict=True) if kept],
        table[:, varies],
        set(wanted),
    )
    places = [place for place, name in enumerate(names) if name in asked]
    correlation = np.atleast_2d(np.corrcoef(table.T)) if names else np.zeros((0, 0))
    found = {
        place: _equation(names, table, sorted([place, *terms]))
        for place in places
        if (terms := _linear_terms(correlation, place))
    }
    found |= _lookups(names, table, [place for place in places if place not in found])
    return {names[place]: found[place] for place in sorted(found)}


def _linear_terms(correlation: np.ndarray, place: int) -> list[int]:
    """Adds, one at a time, the column that explains most of what is left. Empty if that is never nearly nothing."""
    shared, own, chosen, steps = correlation[place].copy(), np.ones(len(correlation)), list[int](), list[np.ndarray]()
    for _ in range(_MOST_TERMS):
        explains = np.where(own > _EXACT, shared**2 / np.maximum(own, _EXACT), 0)
        explains[place] = 0
        if not explains[best := int(explains.argmax())]:
            break
        step = (correlation[best] - sum(earlier * earlier[best] for earlier in steps)) / np.sqrt(own[best])
        shared, own = shared - step * step[place], own - step**2
        chosen, steps = [*chosen, best], [*steps, step]
        if own[place] < _EXACT:
            return chosen
    return []


def _equation(names: list[str], table: np.ndarray, places: list[int]) -> Relation:
    """Solved for the column that stands last in the log, so that it reads the same whichever was asked about."""
    *others, last = places
    centre, spread = table[:, places].mean(axis=0), table[:, places].std(axis=0)
    scaled = (table[:, places] - centre) / spread
    factors = np.linalg.lstsq(scaled[:, :-1], scaled[:, -1], rcond=None)[0] * spread[-1] / spread[:-1]
    terms = [(float(f"{factor:.5g}"), names[other]) for factor, other in zip(factors, others, strict=True)]
    if abs(offset := centre[-1] - factors @ centre[:-1]) > 1e-4 * np.abs(table[:, last]).max():
        terms.append((float(f"{offset:.5g}"), ""))
    involved = frozenset(names[place] for place in places)
    if not terms[-1][1] and all(factor == -1 for factor, _ in terms[:-1]):
        return Relation(involved, f"{' and '.join(names[place] for place in places)} sum to {terms[-1][0]:g}")
    right = " ".join(_term(*term) for term in sorted(terms, key=lambda term: term[0] < 0))
    return Relation(involved, f"{names[last]} = {right.removeprefix('+ ')}")


def _term(factor: float, name: str) -> str:
    size = "" if abs(factor) == 1 and name else f"{abs(factor):g}"
    return ("- " if factor < 0 else "+ ") + " * ".join(filter(None, [size, name]))


def _lookups(names: list[str], table: np.ndarray, places: list[int]) -> dict[int, Relation]:
    """Columns that repeat their values whenever one or two others do, at distant times."""
    codes, count = np.array([np.unique(values, return_inverse=True)[1] for values in table.T]), len(table)
    coarse = [place for place, code in enumerate(codes) if code.max() < count / 4][:_MOST_LOOKUP_COLUMNS]
    found: dict[int, Relation] = {}
    for keys in [*combinations(coarse, 1), *combinations(coarse, 2)] if places else []:
        order = np.argsort(key := codes[keys[0]] * count + codes[keys[-1]], kind="stable")
        again = (np.diff(key[order]) == 0) & (np.diff(order) > 1)
        if again.sum() <= count / 10:
            continue
        first, second = order[:-1][again], order[1:][again]
        some = slice(None, None, len(first) // 16 + 1)
        likely = (codes[np.ix_(places, first[some])] == codes[np.ix_(places, second[some])]).all(axis=1)
        for place in np.compress(likely, places).tolist():
            own = codes[place]
            if place not in (*keys, *found) and (own[first] == own[second]).all() and len(set(own[second])) > 5:
                given = [names[key] for key in keys]
                statement = f"{names[place]} is a function of {' and '.join(given)}"
                found[place] = Relation(frozenset([names[place], *given]), statement)
    return found
